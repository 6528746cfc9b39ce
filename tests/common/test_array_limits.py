"""Small files that would unpack to a great deal are refused before they do."""

import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synapse.errors import InputError
from synapse.keywords.vocabulary import Vocabulary
from synapse.recordings.pickles import read_pickle
from synapse.trial_files import read_trials
from synapse_common import arrays

MEGABYTE = 1 << 20


def claiming(shape, dtype="<f4", megabytes=0, name="latent.npy"):
    """An NPZ whose one array claims `shape`, and holds this many megabytes of zeros."""
    content = io.BytesIO()
    with (
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as file,
    ):
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines([bytes(MEGABYTE)] * megabytes)
    return content.getvalue()


def parquet(column):
    content = io.BytesIO()
    pq.write_table(pa.table({"keywords": column}), content, compression="zstd", store_schema=False)
    return content.getvalue()


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int8), [text])


HUGE = {
    "shape": (lambda: claiming((10**6, 10**6)), "the limit is 32 GiB"),
    "large shape": (lambda: claiming((1000, 10**6)), "limit is 100 times"),
    "gzipped": (lambda: gzip.compress(claiming((10**6, 10**6))), "the limit is 32 GiB"),
    "empty text": (lambda: claiming((10**9,), "<U0", name="label.npy"), "the limit is 32 GiB"),
    "rows": (lambda: claiming((10**7,), "|u1", 10, "label.npy"), "limit is 100 times"),
    "zeros": (lambda: claiming((600, MEGABYTE // 4), megabytes=600), "limit is 100 times"),
    "cut short": (lambda: claiming((1000, 1000)), "truncated"),
    "parquet rows": (lambda: parquet(repeated("dog", 10**7)), "limit is 100 times"),
    "parquet text": (lambda: parquet(repeated("x" * MEGABYTE, 2000)), "limit is 100 times"),
    "parquet numbers": (
        lambda: parquet(pa.ListArray.from_arrays([0, 40_000_000], np.zeros(40_000_000, np.int8))),
        "limit is 100 times",
    ),
    "parquet lists": (
        lambda: parquet(pa.ListArray.from_arrays([0, 2000], repeated("x" * MEGABYTE, 2000))),
        "limit is 100 times",
    ),
}


@pytest.mark.parametrize(("make", "cause"), HUGE.values(), ids=HUGE)
def test_a_huge_array_is_refused_in_one_line_and_little_memory(make, cause):
    Path("trials").write_bytes(make())
    script = """import atexit, pathlib, re
from synapse.cli import main
status = pathlib.Path("/proc/self/status")  # unlike getrusage, it forgets the parent's peak
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1]))
main(["denoise", "--input", "trials"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[0]
    if sys.platform == "linux":
        assert int(done.stdout) < 300_000 and done.stderr.count("\n") == 1


def test_vocabularies_and_torch_archives_have_the_same_limit():
    Path("words.npz").write_bytes(claiming((10**6, 10**6), name="vector.npy"))
    with pytest.raises(InputError, match=r"words\.npz unpacks to 3,725\.5 GiB"):
        Vocabulary.load("words.npz")
    Path("train.pt").write_bytes(claiming((1,), megabytes=300, name="train/data.pkl"))
    with pytest.raises(InputError, match=r"^train\.pt unpacks from"):
        read_pickle(Path("train.pt"))


def test_real_files_are_within_the_limit_on_compression(data, monkeypatch):
    monkeypatch.setattr(arrays, "ANY_COMPRESSION_BYTES", 0)
    assert len(read_trials(data / "things_eeg2/trials.npz")) == 200
    trials = read_trials(data / "things_eeg2/keyword_trials.jsonl.gz")
    columns = {name: [getattr(t, name) for t in trials] for name in ("id", "keywords", "reference")}
    np.savez_compressed("text.npz", **columns)
    pq.write_table(pa.table(columns), "text.parquet", compression="zstd")
    for name in ("text.npz", "text.parquet"):
        assert [trial.keywords for trial in read_trials(name)] == columns["keywords"]
