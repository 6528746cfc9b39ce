"""What every back end of the index must do."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from synapse.errors import InputError
from synapse.trials import Trial, as_trial
from synapse.trials.stimuli import CLASS_TRIALS

pytestmark = pytest.mark.filterwarnings("ignore:Local mode performs exact")


def trial(id, latent=None, reference=None, **fields):
    return as_trial({"id": id, "latent": latent, "reference": reference or f"Of {id}.", **fields})


def ids(index, count=2, **query):
    return [exemplar["id"] for exemplar in index.lookup([as_trial(query)], count)[0]]


def plain_lookup(indexed, query, count):
    """Equation 5 with the guard, distinct captions and ties by id."""

    def cosine(other):
        a, b = np.float64(query.latent), np.float64(other.latent)
        return round(a @ b / np.linalg.norm(a) / np.linalg.norm(b), 5)

    def is_own(other):
        return any(
            other is own
            or (own.stimulus and other.stimulus == own.stimulus)
            or (other.reference == own.reference and not (own.stimulus and other.stimulus))
            for own in pictures
        )

    copies = [t for t in indexed if cosine(t) == 1 and not (query.stimulus and t.stimulus)]
    names = {t.stimulus for t in (query, *copies)} - {None}
    pictures = [query, *copies, *(t for t in indexed if t.stimulus in names)]
    best = {}
    for other in sorted(indexed, key=lambda other: (-cosine(other), other.id)):
        if not is_own(other):
            best.setdefault(other.reference, (other.id, pytest.approx(cosine(other), abs=1e-5)))
    return list(best.values())[:count]


ROWS = st.tuples(
    st.sampled_from([(1, 0), (2, 0), (0, 1), (3, 4), (-3, 4), (12, 5), (-1, 0)]),
    st.sampled_from("ABCDEFGH"),
    st.sampled_from([None, "s1", "s2", "s3"]),
)


@pytest.mark.slow
@settings(max_examples=15)
@given(rows=st.lists(ROWS, min_size=1, max_size=60), count=st.integers(0, 6))
def test_lookup_is_equation_5(open_index, rows, count):
    indexed = [trial(f"t{n}", v, text, stimulus=s) for n, (v, text, s) in enumerate(rows)]
    index = open_index(uuid4().hex)
    # No caption may pass for a class's, which the guard leaves in view.
    assume(max(Counter(t.reference for t in indexed).values()) < CLASS_TRIALS)
    index.add([*indexed, *map(trial, "xyz")])
    for query, found in zip(indexed, index.lookup(indexed, count), strict=True):
        assert [(e["id"], e["score"]) for e in found] == plain_lookup(indexed, query, count)


def test_a_bare_latent_that_is_indexed_meets_neither_itself_nor_its_stimulus(index):
    shown = [("a", [1, 0], "s"), ("b", [9, 1], "s"), ("c", [1, 1], "t")]
    index.add(trial(id, latent, stimulus=stimulus) for id, latent, stimulus in shown)
    assert ids(index, latent=[1, 0]) == ids(index, latent=[1, 0], id="renamed") == ["c"]
    assert ids(index, latent=[1, 0.001]) == ["a", "b"]


def test_a_pinned_index_shows_no_additions_until_it_is_let_go(index):
    index.add([trial("a", [1, 0])])
    with index.pinned():
        with ThreadPoolExecutor() as other:
            other.submit(index.add, [trial("b", [1, 1])]).result()
            assert other.submit(ids, index, latent=[1, 2]).result() == ["b", "a"]
        with index.pinned():
            assert index.summary()["count"] == 1
        assert ids(index, latent=[1, 2]) == ["a"]
    assert ids(index, latent=[1, 2]) == ["b", "a"]


def test_empty_index(index):
    assert index.lookup([trial("q", [1, 0])], 2) == [[]]
    assert index.summary() is None


def test_ties_and_guard_reach_past_the_shortlist(index):
    own = [trial(f"a{n}", [1, 0], stimulus="own") for n in range(200)]
    tied = [trial(f"b{n:03}", [1, 1]) for n in reversed(range(200))]
    index.add(own + tied)
    assert ids(index, latent=[1, 0], stimulus="own") == ["b000", "b001"]


@pytest.mark.slow
def test_batching_changes_nothing(index):
    random = np.random.default_rng(0)
    trials = [trial(f"t{n}", random.normal(size=96)) for n in range(150)]
    index.add(trials)
    assert index.lookup(trials, 3) == [index.lookup([one], 3)[0] for one in trials]


def test_one_caption_can_fill_many_shortlists(index):
    crowd = [trial(f"a{n:03}", [100, n / 10], "Same.") for n in range(300)]
    index.add([*crowd, *(trial(f"b{n:03}", [-n, 1]) for n in range(300))])
    assert ids(index, latent=[1, -1]) == ["a000", "b000"]


def test_a_label_draws_on_true_labels(index):
    index.add(
        [
            trial("d", true_label="Ice cream"),
            trial("a", true_label="ice cream", stimulus="own"),
            trial("b", reference="Same.", true_label="ice cream"),
            trial("c", reference="Same.", true_label="ice cream"),
            trial("0", true_label="dog", label="ice cream"),
        ]
    )
    assert ids(index, label="Ice_Cream", stimulus="own") == ["b", "d"]
    assert ids(index, label="dog", latent=[1, 2, 3]) == ["0"]
    assert ids(index, label="cat") == ids(index, keywords="dog") == []


def test_the_truth_of_a_query_is_not_read(index):
    index.add([trial("a", [1, 0], true_label="dog"), trial("b", [0, 1], true_label="cat")])
    for query in (trial("q", [1, 0.1]), trial("q", label="dog"), trial("q", keywords="dog")):
        told = replace(query, reference="Of b.", true_label="cat")
        assert index.lookup([told], 1) == index.lookup([query], 1)


def test_adding_more_adds_and_adding_again_changes_nothing(open_index):
    first, second = [trial("a", [1, 0])], [trial("b", [0, 1]), as_trial({"latent": [1, 1]})]
    index, other = open_index(), open_index("other")
    index.add(first)
    assert index.add(second) == (1, 0, 0, 1)
    before = index.catalog()
    assert index.add(first + first) == (0, 0, 2, 0)
    assert index.catalog() is before
    other.add(second + first)
    assert other.summary() | {"location": ""} == index.summary() | {"location": ""}
    assert (index.summary()["count"], index.summary()["dimension"]) == (2, 2)


def test_trials_without_ids_are_told_apart_by_content(index):
    index.add([{"latent": [1, 0], "reference": "A."}])
    assert index.add([{"latent": [1, 0], "reference": text} for text in ("A.", "B.")]).added == 1


def test_a_reused_id_loses_nothing(index):
    index.add([trial("1", [1, 0], "A dog.", stimulus="dog")])
    index.add([trial("1", [0, 1], "A cat.", stimulus="cat")])
    corrected = [trial("2", [1, 1]), trial("1", [1, 0], "A puppy.", stimulus="dog")]
    with pytest.raises(InputError, match=r"Trial 1 is already indexed.*--update"):
        index.add(corrected)
    assert [entry.caption for entry in index.catalog().entries] == ["A cat.", "A dog."]
    assert index.add(corrected, update=True) == (1, 1, 0, 0)
    [found] = index.lookup([trial("q", [9, 1])], 5)
    assert [exemplar["caption"] for exemplar in found] == ["A puppy.", "Of 2.", "A cat."]


def test_replace_starts_again_at_any_size(index):
    index.add([trial("a", [1, 0])])
    index.add([trial("b", [0, 1])])
    index.add([trial("a", [1, 0])], replace=True)
    assert ids(index, latent=[0, 1]) == ["a"]
    index.add([trial("c", [1, 0, 0])], replace=True)
    assert ids(index, latent=[0, 1, 1]) == ["c"]


def test_trials_with_and_without_latents_mix(index):
    index.add([trial("a", true_label="dog")])
    assert index.summary()["dimension"] is None
    index.add([trial("b", [-1, 0])])
    index.add([trial("c", true_label="dog")])
    assert ids(index, latent=[1, 0]) == ["b"]
    assert ids(index, label="dog") == ["a", "c"]
    index.add([trial("b")], update=True)
    assert ids(index, latent=[1, 0]) == []


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([Trial("b", latent=np.ones(3), reference="B.")], "size 3.*size 2"),
        ([Trial("b", latent=np.zeros(2), reference="B.")], "zero"),
        ([Trial("b", latent=np.array([1, np.nan]), reference="B.")], "NaN"),
        ([Trial("b", eeg=np.eye(2), reference="B.")], "--frontend"),
        ([Trial("b", reference="long " * 500)], "limit"),
        ([Trial("b", reference="B."), Trial("b", reference="C.")], "Two different trials"),
    ],
)
def test_bad_trials_leave_the_index_as_it_was(index, bad, message):
    index.add([trial("a", [1, 0])])
    before = index.summary()
    with pytest.raises(InputError, match=message):
        index.add([trial("fine", [0, 1]), *bad])
    assert index.summary() == before


def test_bad_queries_are_named(index):
    index.add([trial("a", [1, 0])])
    with pytest.raises(InputError, match=r"Trial q.*size 3.*size 2"):
        index.lookup([trial("q", [1, 2, 3])], 2)
    with pytest.raises(InputError, match="zeros"):
        index.lookup([Trial(latent=np.zeros(2))], 2)


def test_text_stays_text(index):
    odd = trial("007", [1, 0], 'Un café, "猫" {x}.', stimulus="é/1")
    index.add([odd])
    assert index.lookup([trial("7", [1, 0], stimulus="e/1")], 1) == [
        [{"id": "007", "stimulus": "é/1", "caption": odd.reference, "score": 1.0}]
    ]


def test_an_open_reader_sees_additions_and_updates(open_index):
    reader, writer = open_index(), open_index()
    assert ids(reader, latent=[1, 0]) == []
    writer.add([trial("a", [1, 0])])
    assert ids(reader, latent=[9, 1]) == ["a"]
    writer.add([trial("a", [1, 0], "New.")], update=True)
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda _: reader.lookup([trial("q", [9, 1])], 1), range(8))
    assert {exemplar["caption"] for [[exemplar]] in found} == {"New."}
