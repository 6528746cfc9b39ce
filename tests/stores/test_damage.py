"""Damage to a store or a model is named, and the way out that is named works."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from synapse import Pipeline, StoreError
from synapse.learning.checkpoints import load_checkpoint, save_checkpoint
from synapse_common import checksums
from synapse_common.checksums import is_damaged, seal, seal_path

DENOISE = "denoise", "--json", "dog", "park", "face", "n170"


def zeroed(path):
    """Up to 1 MB, from a byte in the middle that is not zero already."""
    content = np.fromfile(path, np.uint8)
    used = np.flatnonzero(content)
    with path.open("r+b") as file:
        file.seek(start := used[len(used) // 2])
        file.write(bytes(min(1 << 20, len(content) - start)))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-1])


harms = pytest.mark.parametrize("harm", [zeroed, cut_short, Path.unlink])

pytestmark = pytest.mark.slow  # each test builds stores several times


@pytest.fixture
def graph(sample, cli, home):
    """The files of a graph of two sources, and what it answers."""
    Path("lab.csv").write_text("relation,start,end\nPartOf,n170,face\n")
    cli("ingest", "lab.csv")
    with Pipeline() as pipeline:
        loads = {name: source.load for name, source in pipeline.graph.sources().items()}
    files = {name: home / f"graph/data/{load}.parquet" for name, load in loads.items()}
    return files | {"database": next(home.glob("graph/data/*.lbug"))}, cli(*DENOISE).out


@pytest.fixture
def hashed(monkeypatch):
    """The paths that are hashed from now on."""
    paths, checksum = [], checksums._checksum
    monkeypatch.setattr(checksums, "_checksum", lambda path: paths.append(path) or checksum(path))
    return paths


@harms
def test_a_damaged_database_is_refused_and_repaired(graph, cli, harm):
    files, answer = graph
    harm(files["database"])
    assert "`synapse ingest --repair`" in cli(*DENOISE, status=1).err
    assert "`synapse ingest --repair`" in cli("status", status=1).out
    cli("ingest", "--repair")
    cli("status")
    assert cli(*DENOISE).out == answer


@harms
def test_damaged_parquet_is_restored_from_the_database(graph, cli, harm, home):
    files, answer = graph
    for name in ("edges", "lab"):
        harm(files[name])
    assert "`synapse ingest --repair`" in cli("status", status=1).out
    cli("ingest", "--repair")
    cli("status")
    next(home.glob("graph/data/*.lbug")).unlink()
    cli("ingest", "--repair")  # from the restored Parquet
    assert cli(*DENOISE).out == answer


def test_a_source_with_no_sound_copy_is_dropped_only_by_a_repair(graph, cli, sample):
    files, answer = graph
    zeroed(files["database"])
    zeroed(files["lab"])
    assert "edges of lab cannot be read" in cli("ingest", sample.EDGES, status=1).err
    assert f"lab (from {Path.cwd() / 'lab.csv'})" in cli("ingest", "--repair", status=1).err
    cli("ingest", "lab.csv")
    assert cli(*DENOISE).out == answer


def test_a_damaged_manifest_names_a_way_out(graph, cli, home, sample):
    zeroed(manifest := home / "graph/manifest.json")
    assert "manifest.json is damaged. Delete it" in cli("status", status=1).out
    manifest.unlink()
    cli("ingest", sample.EDGES, "lab.csv")
    assert cli(*DENOISE).out == graph[1]


def test_an_open_pipeline_notices_damage(graph):
    with Pipeline() as pipeline:
        pipeline.denoise([["dog", "park"]])
        zeroed(graph[0]["database"])
        with pytest.raises(StoreError, match="is damaged"):
            pipeline.denoise([["dog", "park"]])


def captions(cli, sample):
    cli("decode", sample.TRIALS, "-o", "run.jsonl")
    Path("run.jsonl.manifest.json").unlink()
    return Path("run.jsonl").rename("old.jsonl").read_text()


@harms
def test_damaged_entries_are_restored_from_the_shard(sample, cli, home, harm):
    before = captions(cli, sample)
    harm(next(home.glob("exemplars/*/entries.json")))
    assert "damaged (entries.json" in cli("status", status=1).out
    assert captions(cli, sample) == before
    cli("status")


@harms
def test_a_damaged_shard_is_neither_read_nor_built_on(sample, cli, home, harm):
    before = captions(cli, sample)
    harm(next(home.glob("exemplars/*/shard/**/page_0.dat")))
    way_out = "Delete that folder and run `synapse index`"
    assert way_out in cli("status", status=1).out
    Path("new.jsonl").write_text('{"id": "new", "reference": "New."}')
    assert way_out in cli("index", "new.jsonl", status=1).err
    assert way_out in cli("decode", sample.TRIALS, "-o", "run.jsonl", status=1).err
    shutil.rmtree(home / "exemplars")
    cli("index", sample.PAST_TRIALS)
    assert captions(cli, sample) == before


def test_stores_with_no_checksums_open_and_can_get_them(sample, cli, home):
    before = captions(cli, sample)
    for checksum in list(home.rglob("*.checksum")):
        checksum.unlink()
    assert cli("status").out.count("no checksums") == 2
    zeroed(next(home.glob("graph/data/*.parquet")))  # which a repair must not take on trust
    assert captions(cli, sample) == before
    cli("ingest", "--repair")
    cli("index", sample.PAST_TRIALS, "--replace")
    assert "no checksums" not in cli("status").out
    assert captions(cli, sample) == before


def test_a_store_is_hashed_once_after_a_move_and_then_not_at_all(sample, cli, home, hashed):
    shutil.copytree(home.rename("elsewhere"), home)
    for expected in ({".lbug", "", ".json"}, set()):
        hashed.clear()
        checksums._differs_once.cache_clear()  # as in a new process
        captions(cli, sample)
        assert {path.suffix for path in hashed} == expected


def test_rot_that_keeps_the_stamp_is_found_by_a_thorough_check_and_remembered(monkeypatch):
    (file := Path("file")).write_bytes(b"sound")
    stamp = checksums._stamp(file)._replace(changed_ns=0)
    monkeypatch.setattr(checksums, "_stamp", lambda _: stamp)
    seal(file)
    file.write_bytes(b"round")
    assert not is_damaged(file)
    assert is_damaged(file, thorough=True)
    assert is_damaged(file)


def test_a_damaged_checksum_counts_as_damage():
    (file := Path("file")).write_bytes(b"sound")
    seal(file)
    seal_path(file).write_bytes(b"\xff\0")
    assert is_damaged(file)


def test_weights_must_have_the_hash_in_their_name(tmp_path):
    save_checkpoint(tmp_path, "model", {}, {"w": np.ones(1000)})
    assert load_checkpoint(tmp_path, "model")[1]["w"].sum() == 1000
    zeroed(next(tmp_path.glob("weights-*")))
    with pytest.raises(StoreError, match=r"damaged .*hash.* --overwrite"):
        load_checkpoint(tmp_path, "model")
