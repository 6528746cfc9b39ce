"""No reader holds more of a gzip bomb than its limit."""

import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from synapse import InputError, read_run, read_trials
from synapse.keywords.vocabulary import Vocabulary
from synapse.recordings.formats.headsets import read_headset
from synapse.symbol.data.sources import holds_trials
from synapse_common import limits
from synapse_ingest.captions.formats import read_caption_file
from synapse_ingest.conceptnet.edges import read_file

LONG = "over the limit of 33,554,432 characters"
LARGE = "unzips to more than 128 MiB"
MEGABYTE = gzip.compress(b"a" * (1 << 20))
DUMP_LINE = b'/a/[]\t/r/IsA\t/c/en/a\t/c/en/b\t{"weight": 2.0}\n'


def word_vectors(path):
    from synapse.symbol.data.tokens import read_word_vectors

    return read_word_vectors(path, {"dog"})


def peak_of_refusal(read, path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{path}.*{message}"):
            read(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module", autouse=True)
def _imported():
    """Importing is slow while memory is traced."""
    import mne  # noqa: F401

    import synapse.symbol.data.tokens  # noqa: F401


@pytest.mark.parametrize(
    ("read", "name", "start", "message"),
    [
        (read_trials, "a.gz", b"", f"line 1: .*{LONG}"),
        (read_trials, "a.gz", b'{"label": "a"}\n{"label": "', f"line 2: .*{LONG}"),
        (read_trials, "a.gz", b"label\n" + b"a\n" * 99, f"line 101: .*{LONG}"),
        (read_trials, "a.gz", b"PK\x03\x04", LARGE),
        (read_trials, "a.gz", b"PAR1", LARGE),
        (read_run, "a.gz", b"{", LONG),
        (read_run, "a.gz", b"caption\n", LONG),
        (Vocabulary.load, "a.gz", b"PK\x03\x04", LARGE),
        (read_file, "a.gz", b"relation,start,end\n", LONG),
        (read_file, "a.gz", DUMP_LINE, LONG),
        (read_file, "a.gz", b"PAR1", LARGE),
        (read_caption_file, "a.txt.gz", b"", LONG),
        (read_caption_file, "a.csv.gz", b"", LONG),
        (read_caption_file, "a.jsonl.gz", b"", LONG),
        (read_caption_file, "a.json.gz", b"", LARGE),
        (holds_trials, "a.csv.gz", b"", LONG),
        (lambda path: read_headset(path, None, None), "a.gz", b"TP9,Marker0\n", LONG),
        (word_vectors, "a.gz", b"", LONG),
    ],
)
def test_a_gigabyte_in_one_line_is_refused(read, name, start, message):
    (path := Path(name)).write_bytes(gzip.compress(start) + MEGABYTE * 1024)
    assert peak_of_refusal(read, path, message) < 200e6


def test_the_search_for_a_header_does_not_hold_many_long_lines():
    (path := Path("a.gz")).write_bytes((MEGABYTE * 31 + gzip.compress(b"\n")) * 40)
    assert peak_of_refusal(read_trials, path, "no header") < 200e6


def test_a_line_holds_long_raw_eeg():
    eeg = np.random.default_rng(0).normal(0, 1e-5, (128, 10_000))
    Path("a.jsonl").write_text(json.dumps({"eeg": eeg.tolist()}))
    assert np.array_equal(read_trials("a.jsonl")[0].eeg, eeg.astype(np.float32))


def test_a_dump_line_may_be_as_long_as_any_other():
    long = DUMP_LINE.replace(b"{", b'{"note": "' + b"a" * (9 << 20) + b'", ').replace(b"/b", b"/c")
    Path("dump").write_bytes(DUMP_LINE + long + DUMP_LINE)
    assert sorted(read_file(Path("dump")).rows["end"]) == ["b", "b", "c"]


def test_real_data_may_pass_the_limit_on_whole_files_and_json_has_no_lines(data, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNZIPPED_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_LINE_LENGTH", 1000)
    plain = data / "caption_formats/captions_val2017.json"
    Path("a.json.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert len(read_caption_file(Path("a.json.gz"))) == len(read_caption_file(plain)) == 25_014
