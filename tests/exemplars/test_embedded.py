"""The embedded index survives kills, damage and company."""

import json
import multiprocessing
import random
import shutil
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support import unavailable
from synapse.errors import StoreError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.entries import fingerprint
from synapse.settings import Settings
from synapse.trials import Trial, as_trial

BATCH = 50
WRITER = f"""
import sys
from synapse.exemplars import ExemplarIndex
from synapse.settings import Settings

index = ExemplarIndex(Settings.load())
for step in range(int(sys.argv[2])):
    names = [f"{{sys.argv[1]}}-{{step}}-{{n}}" for n in range({BATCH})]
    index.add(dict(id=s, stimulus=s, reference=s, latent=[1, n]) for n, s in enumerate(names))
    print(step, flush=True)
"""
ADD_ONE = """
from synapse import Settings, Trial
from synapse.exemplars import ExemplarIndex

index = ExemplarIndex(Settings.load())
index.add([Trial("new", reference="New.")])
"""
QUERY = [Trial(stimulus="new", latent=np.array([1.0, 0.0]))]


def start_writer(name, steps, script=WRITER):
    command = [sys.executable, "-c", script, name, str(steps)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def entries_file(home):
    (file,) = home.glob("exemplars/version-*/entries.json")
    return file


def stamps(folder):
    stats = {path: path.stat() for path in folder.rglob("*")}
    return {path: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()}


def simulated(count):
    latents = np.random.default_rng(0).normal(size=(count, 512))
    return [Trial(f"t{n}", latent=latent, reference=f"{n}.") for n, latent in enumerate(latents)]


@pytest.fixture
def released(home):
    """An index that 0.1.0 wrote in three steps, from simulated latents. Checks its answers."""
    with tarfile.open(Path(__file__).with_name("index-0.1.0.tar.xz")) as archive:
        archive.extractall(home, filter="data")
    then = json.loads((home / "answers.json").read_text())

    def assert_whole():
        index = ExemplarIndex(Settings.load())
        found = index.lookup(list(map(as_trial, then["trials"])), 3)
        for exemplars, expected in zip(found, then["exemplars"], strict=True):
            assert exemplars == [pytest.approx(exemplar, abs=1.5e-6) for exemplar in expected]
        old = [entry for entry in index.catalog().entries if entry.id != "new"]
        assert fingerprint(old) == then["fingerprint"]

    return assert_whole


@pytest.mark.slow
def test_a_kill_leaves_whole_additions_only(embedded, home):
    delays, stored = random.Random(0), 0
    for attempt in range(5):
        with start_writer(f"w{attempt}", 1000) as writer:
            finished = [writer.stdout.readline()]
            time.sleep(delays.uniform(0, 0.2))
            writer.kill()
            finished += writer.stdout.readlines()
        added = embedded.summary()["count"] - stored
        assert added in (len(finished) * BATCH, (len(finished) + 1) * BATCH)
        stored += added
        assert [exemplar["score"] for exemplar in embedded.lookup(QUERY, 1)[0]] == [1.0]

    embedded.add([{"id": "last", "reference": "Last."}])
    assert len(list(home.glob("exemplars/version-*"))) == 1
    entries_file(home).unlink()  # what follows is read from the Qdrant shard
    assert ExemplarIndex(Settings.load()).summary()["count"] == stored + 1


@pytest.mark.slow
def test_readers_and_two_writers_at_once(embedded):
    def read_while(writers):
        counts = [0]
        while any(writer.poll() is None for writer in writers):
            if catalog := embedded.catalog():
                counts.append(len(catalog.entries))
                assert catalog.search(catalog.queries(QUERY), 1)[0].exemplars[0]["score"] == 1.0
            time.sleep(0.005)
        return counts

    with start_writer("a", 5) as a, start_writer("b", 5) as b, ThreadPoolExecutor(2) as threads:
        for counts in threads.map(read_while, [(a, b)] * 2):
            assert counts == sorted(counts)
            assert all(count % BATCH == 0 for count in counts)
    assert (a.returncode, b.returncode) == (0, 0)
    assert embedded.summary()["count"] == 10 * BATCH


@pytest.mark.parametrize("kept", [0, 20])
def test_entries_cut_short_are_restored_from_the_shard(embedded, home, kept):
    embedded.add([Trial("a", reference="A."), Trial("b", latent=np.array([3, 4]), reference="B.")])
    expected = embedded.summary(), embedded.lookup(QUERY, 2)
    embedded.close()
    entries_file(home).write_bytes(entries_file(home).read_bytes()[:kept])
    assert (embedded.summary(), embedded.lookup(QUERY, 2)) == expected


def test_a_newer_format_is_refused_by_name(embedded, home):
    trials = [Trial("a", reference="A.")]
    embedded.add(trials)
    pointer = home / "exemplars/current.json"
    pointer.write_text(json.dumps({"format": 99}))
    for use in (embedded.summary, lambda: embedded.add(trials, replace=True)):
        with pytest.raises(StoreError, match=r"exemplar index.*format version 99"):
            use()


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}'])
def test_damage_names_the_way_out(embedded, home, content):
    embedded.add([Trial("a", reference="A.")])
    (home / "exemplars/current.json").write_text(content)
    with pytest.raises(StoreError, match=r"damaged.*synapse index"):
        embedded.summary()


def test_without_the_shard_nothing_is_decoded(sample, cli, home, embedded):
    embedded.summary()
    shutil.rmtree(next(home.glob("exemplars/*/shard")))
    assert "Qdrant shard" in cli("decode", sample.TRIALS, "-o", "run.jsonl", status=1).err
    with pytest.raises(StoreError, match="Qdrant shard"):  # nor by a reader that had it open
        embedded.lookup([Trial(label="dog")], 2)


@pytest.mark.parametrize("count", [5, 1000])  # as it was written, and quantised
def test_reading_writes_nothing(embedded, home, count, monkeypatch, tmp_path):
    embedded.add(trials := simulated(count))
    before = stamps(home)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    assert len(embedded.lookup(trials[:1], 2)[0]) == 2
    embedded.close()
    assert not list(scratch.iterdir())
    assert stamps(home) == before


@pytest.mark.parametrize("count", [5, 1000])
def test_a_run_keeps_its_index_through_a_replacement(embedded, count, capfd):
    embedded.add(trials := simulated(count))
    expected = ExemplarIndex(Settings.load()).lookup(trials[:5], 2)
    with embedded.pinned():
        ExemplarIndex(Settings.load()).add([Trial("a", reference="A.")], replace=True)
        assert embedded.lookup(trials[:5], 2) == expected
    assert embedded.summary()["count"] == 1
    assert "panic" not in capfd.readouterr().err


def test_the_released_index_opens_unchanged_and_an_addition_migrates_it(released, embedded, home):
    before = stamps(home)
    released()
    assert stamps(home) == before
    embedded.add([Trial("new", reference="New.")])
    released()
    assert json.loads((home / "exemplars/current.json").read_text())["format"] == 3
    assert embedded.verify() and not list(home.rglob("*.npy"))


def test_a_killed_migration_loses_nothing(released, home):
    with start_writer("", 0, ADD_ONE) as writer:
        while len(list(home.glob("exemplars/version-*"))) < 2 and writer.poll() is None:
            time.sleep(0.001)
        writer.kill()
    released()
    with start_writer("", 0, ADD_ONE) as writer:
        assert writer.wait() == 0
    released()
    assert len(list(home.glob("exemplars/version-*"))) == 1


@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_read_only_index_is_read_and_refuses_additions(released, embedded, home, is_migrated):
    if is_migrated:
        embedded.add([Trial("new", reference="New.")])
    mount = 'mount --bind -o ro "$SYNAPSE_HOME" "$SYNAPSE_HOME" && exec "$@"'
    read_only = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        unavailable("A read-only folder is made with Linux's unshare.")
    look_up = "print(index.lookup([Trial(latent=[1] * 8)], 2))"
    script = ADD_ONE.replace("index.add", f"{look_up}\nindex.add")
    done = subprocess.run(
        [*read_only, sys.executable, "-c", script], capture_output=True, text=True
    )
    assert done.stdout == f"{embedded.lookup([Trial(latent=[1] * 8)], 2)}\n"
    assert done.stderr.endswith(f"Cannot write {home}: Read-only file system.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not fork.")
def test_a_forked_worker_can_use_the_index_that_its_parent_opened(embedded):
    embedded.add(trials := simulated(5))
    expected = embedded.lookup(trials, 2)
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(embedded.lookup(trials, 2) != expected), daemon=True
    )
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0


def test_damage_that_no_checksum_covers_is_named_if_edge_meets_it(released, home):
    next(home.rglob("chunk_0.mmap")).unlink()
    with pytest.raises(StoreError, match=r"damaged.*synapse index"):
        released()
