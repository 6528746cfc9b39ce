"""The embedded index survives kills, damage and company."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from synapse.errors import StoreError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.index import guarded
from synapse.settings import Settings
from synapse.trials import Trial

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
QUERY = [Trial(stimulus="new", latent=np.array([1.0, 0.0]))]


def start_writer(name, steps):
    command = [sys.executable, "-c", WRITER, name, str(steps)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def copy_files(home):
    (version,) = home.glob("exemplars/version-*")
    return [version / "entries.json", version / "latents.npy"]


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
    for path in copy_files(home):  # what follows is read from the Qdrant shard
        path.unlink()
    assert ExemplarIndex(Settings.load()).summary()["count"] == stored + 1


def test_readers_and_two_writers_at_once(embedded):
    def read_while(writers):
        counts = [0]
        while any(writer.poll() is None for writer in writers):
            if catalog := embedded.catalog():
                counts.append(len(catalog.entries))
                assert catalog.lookup(guarded(catalog, QUERY), 1)[0][0]["score"] == 1.0
            time.sleep(0.005)
        return counts

    with start_writer("a", 5) as a, start_writer("b", 5) as b, ThreadPoolExecutor(2) as threads:
        for counts in threads.map(read_while, [(a, b)] * 2):
            assert counts == sorted(counts)
            assert all(count % BATCH == 0 for count in counts)
    assert (a.returncode, b.returncode) == (0, 0)
    assert embedded.summary()["count"] == 10 * BATCH


@pytest.mark.parametrize("kept", [0, 20, 140])
def test_a_copy_cut_short_is_restored_from_the_shard(embedded, home, kept):
    embedded.add([Trial("a", reference="A."), Trial("b", latent=np.array([3, 4]), reference="B.")])
    expected = embedded.summary(), embedded.lookup(QUERY, 2)
    embedded.close()
    for path in copy_files(home):
        path.write_bytes(path.read_bytes()[:kept])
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
