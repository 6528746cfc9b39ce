from pathlib import Path

import pytest

from synapse.errors import InputError, StoreError, SynapseError
from synapse.runs import Journal

PATH = Path("work.journal")


def complete(asked, identity=None, fail=(), **options):
    def work(numbers):
        for position, number in enumerate(numbers):
            asked.append(number)
            yield position, {"error": "no"} if number in fail else {"value": f"猫{number}"}

    with Journal(PATH, identity or {"model": "a"}, **options) as journal:
        return journal.complete(range(4), work, "Working")


def test_a_journal_cut_at_any_byte_resumes_and_repeats_only_what_was_cut():
    expected = complete([])
    whole = PATH.read_bytes().rstrip()
    for length in range(len(whole) + 1):
        PATH.write_bytes(whole[:length] + b"\n" * (length % 3))
        asked = []
        assert complete(asked) == expected
        assert len(asked) == 4 - whole[:length].count(b"}]")
        assert complete(asked := []) == expected and not asked


def test_failures_are_tried_again():
    assert complete([], fail={1})[1] == {"error": "no"}
    assert complete(asked := [])[1] == {"value": "猫1"}
    assert asked == [1]


def test_another_identity_is_refused_unless_overwriting():
    complete([])
    before = PATH.read_bytes()
    with pytest.raises(InputError, match="model 'a', not 'b'"):
        complete([], {"model": "b"})
    assert PATH.read_bytes() == before
    complete(asked := [], {"model": "b"}, overwrite=True)
    assert asked == [0, 1, 2, 3]


def test_a_journal_of_failures_alone_is_in_nobodys_way():
    complete([], fail=range(4))
    assert complete([], {"model": "b"})[0] == {"value": "猫0"}


def test_one_writer_at_a_time():
    with Journal(PATH, {}), pytest.raises(SynapseError, match="Another command is writing"):
        complete([])


def test_a_newer_format_is_refused():
    complete([])
    PATH.write_bytes(PATH.read_bytes().replace(b'"synapse_journal":1', b'"synapse_journal":9'))
    with pytest.raises(StoreError, match="format version 9"):
        complete([])
