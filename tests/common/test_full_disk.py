"""On a really full file system, a command gives one line and leaves things as they were."""

import json
from pathlib import Path

import numpy as np
import pytest

from small_disk import small_disk
from synapse import sample

KB, MB = 1 << 10, 1 << 20


@pytest.fixture
def disk():
    with small_disk() as mounted:
        yield mounted


def fails_in_one_line(disk, levels, *command):
    for free in levels:
        assert disk.fails_cleanly(free, *command).count("\n") == 1
    disk.leave_free(1000 * MB)
    disk.run(*command)


def test_ingest(disk):
    edges = "".join(f"IsA,word{n},kind{n % 999}\n" for n in range(30_000))
    Path("many.csv").write_text("relation,start,end\n" + edges)
    disk.run("ingest", sample.EDGES)
    # It fails at the kept Parquet, at the scratch files, and in Ladybug, which may abort.
    fails_in_one_line(disk, [0, 400 * KB, 2 * MB, 6000 * KB], "ingest", "many.csv")
    contents = json.loads(disk.run("status", "--json").stdout)["graph"]["contents"]
    assert [source["edges"] for source in contents.values()] == [35, 30_000]


def test_index(disk):
    latents = np.random.default_rng(0).normal(size=(1000, 1024))
    np.savez("many.npz", latent=latents, reference=[f"Thing {n}." for n in range(1000)])
    disk.run("index", sample.PAST_TRIALS)
    # It fails at the shard's start, in its memory maps, and as it is quantised.
    fails_in_one_line(disk, [0, 40 * KB, 2 * MB, 6 * MB], "index", "many.npz", "--replace")
    np.savez("more.npz", latent=latents[:1] + 1, reference=["Another thing."])
    fails_in_one_line(disk, [10 * MB], "index", "more.npz")  # an addition writes it all again
    assert "1,001 trials" in disk.run("status").stdout


def test_decode_and_evaluate(disk):
    disk.run("ingest", sample.EDGES)
    disk.run("index", sample.PAST_TRIALS)
    decode = "decode", sample.TRIALS, "-o", "disk/run.jsonl", "--overwrite"
    disk.run(*decode)
    disk.run("evaluate", "disk/run.jsonl", "-o", "disk/report")
    run = (disk.path / "run.jsonl").read_bytes()

    disk.fails_cleanly(0, *decode, "-m", 1)
    disk.leave_free(8 * KB)  # room for the replies, which are kept, but not for the run
    said = disk.run(*decode, "-m", 1, status=1).stderr
    assert said.count("\n") == 1 and "No space" in said and "the same command resumes" in said
    assert (disk.path / "run.jsonl").read_bytes() == run
    fails_in_one_line(disk, [], *decode, "-m", 1)
    assert {name for name in disk.files() if "/" not in name} == {
        "run.jsonl",
        "run.jsonl.manifest.json",
    }

    report = sum(-(-size // 4096) * 4096 for n, (size, _) in disk.files().items() if "report" in n)
    evaluate = "evaluate", "disk/run.jsonl", "-o", "disk/report", "--seed", 1
    fails_in_one_line(disk, [0, report - 8 * KB], *evaluate)


def test_epochs(disk, data):
    recording = min((data / "muse_n170").rglob("*.csv*"), key=lambda path: -path.stat().st_size)
    Path("events.csv").write_text("code,label\n1,house\n2,face\n")
    (disk.path / "trials.npz").write_text("An earlier file.")
    epochs = "epochs", recording, "--events", "events.csv", "-o", "disk/trials.npz", "--overwrite"
    disk.fails_cleanly(40 * KB, *epochs)
