import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from llm_stub import SERVED_MODEL
from synapse import Pipeline, read_run
from synapse.runs import decode_to_file, read_manifest
from synapse.sample.simulated import simulated_trials
from synapse.trial_files import write_trials

AS_IT_WAS = "are as they were"
MANIFEST = Path("runs/run.jsonl.manifest.json")


def save_trials(count=4, path="trials.npz"):
    latents = np.random.default_rng(0).normal(size=(count, 3))
    np.savez(path, latent=latents, id=range(count), stimulus=np.arange(count) // 2)


def save_words(*words):
    np.savez("words.npz", word=words, vector=np.eye(3))


@pytest.fixture
def decode(cli, trials):
    save_trials(), save_words("dog", "cat", "piano")
    Path("past.csv").write_text("reference\nA dog.\nA cat.\nA piano.\nA boat.\nA lake.\nA tree.")
    cli("index", "past.csv")
    command = "decode", "trials.npz", "--vocabulary", "words.npz", "-o", "runs/run.jsonl"
    return lambda *flags: cli(*command, *flags)


def test_a_run_is_the_same_from_anywhere_and_under_any_environment(cli, decode, monkeypatch):
    decode("-k", 2, "-m", 1, "--without", "facts", "--pool-by", "stimulus")
    Path("moved").mkdir()
    for name in ("runs", "trials.npz", "words.npz"):
        shutil.move(name, "moved")
    monkeypatch.setenv("SYNAPSE_TOP_K", "1")
    monkeypatch.setenv("SYNAPSE_FRONTEND", "another")
    monkeypatch.setenv("SYNAPSE_DECODER", "openai:stub")
    out = cli("repeat", "moved" / MANIFEST, "-o", "again.jsonl").out
    assert AS_IT_WAS in out and "All 2 records are the same" in out
    assert Path("again.jsonl").read_bytes() == Path("moved/runs/run.jsonl").read_bytes()
    assert AS_IT_WAS in cli("repeat", "again.jsonl").out


def more_edges(cli):
    Path("more.csv").write_text("relation,start,end\nUsedFor,piano,dog\n")
    cli("ingest", "more.csv")


def indexed(cli):
    Path("past.csv").write_text("reference\nA\nB\nC\nD\nE\nF")
    cli("index", "past.csv", "--replace")


def older_numpy(_):
    manifest = json.loads(MANIFEST.read_text())
    manifest["versions"]["numpy"] = "1.0"
    MANIFEST.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda _: save_trials(6), "trials: 4 then, 6 now"),
        (lambda _: np.savez("trials.npz", latent=np.ones((4, 3))), "trials: as many, with other"),
        (lambda _: save_words("dog", "cat", "boat"), "vocabulary sha256: "),
        (more_edges, "graph sources more: none then, present now"),
        (indexed, "index fingerprint: "),
        (older_numpy, f"version of numpy: 1.0 then, {np.__version__} now"),
    ],
)
def test_each_difference_is_named_and_no_other(cli, decode, change, named):
    decode()
    change(cli)
    _, difference = cli("repeat", "runs/run.jsonl", status=1).out.splitlines()
    assert named in difference


def test_a_changed_run_is_made_all_the_same_and_its_changes_counted(cli, decode):
    decode()
    save_words("boat", "lake", "tree"), save_trials(6)
    out = cli("repeat", "runs/run.jsonl", "-o", "again.jsonl").out
    assert "Of 4 trials in both runs, 4 have another caption" in out
    assert "keywords (4)" in out and "0 are gone, and 2 are new" in out
    assert len(read_run("again.jsonl")) == 6


def test_a_model_is_asked_as_it_was_and_only_at_the_users_server(cli, decode, stub, monkeypatch):
    decode("--decoder", "openai:stub", "--temperature", 0.7, "--max-tokens", 50, "--samples", 2)
    asked = sorted(json.dumps(request.body) for request in stub.requests)
    stub.requests.clear()
    assert AS_IT_WAS in cli("repeat", "runs/run.jsonl").out and not stub.requests

    elsewhere = f"{stub.url}/elsewhere"
    text = MANIFEST.read_text().replace(f"{stub.url}/v1", elsewhere).replace(SERVED_MODEL, "old")
    MANIFEST.write_text(text)
    out = cli("repeat", "runs/run.jsonl", "-o", "again.jsonl").out
    assert f"decoder base_url: {elsewhere} then" in out
    assert f"Served by old then, {SERVED_MODEL} now" in out
    assert sorted(json.dumps(request.body) for request in stub.requests) == asked
    assert {request.path for request in stub.requests} == {"/v1/chat/completions"}

    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "Set SYNAPSE_LLM_BASE_URL" in cli("repeat", "runs/run.jsonl", status=1).err


def test_a_manifest_cannot_choose_the_stores(cli, decode):
    decode()
    manifest = json.loads(MANIFEST.read_text())
    manifest["settings"]["home"] = "elsewhere"
    MANIFEST.write_text(json.dumps(manifest))
    assert AS_IT_WAS in cli("repeat", "runs/run.jsonl").out


def test_what_is_missing_is_asked_for(cli, decode):
    decode()
    assert "could replace" in cli("repeat", MANIFEST, "-o", "runs/run.jsonl", status=1).err
    assert "There is no" in cli("repeat", "trials.npz", status=1).err
    shutil.move("words.npz", "renamed.npz")
    assert "is gone. Give --vocabulary" in cli("repeat", MANIFEST, status=1).err
    assert AS_IT_WAS in cli("repeat", MANIFEST, "--vocabulary", "renamed.npz").out

    with Pipeline() as pipeline:
        decode_to_file(pipeline, [{"id": "a", "keywords": "dog"}], "python.jsonl")
    assert read_manifest("python.jsonl")["inputs"] == {}
    assert "Give --trials" in cli("repeat", "python.jsonl", status=1).err
    Path("a.csv").write_text("id,keywords\na,dog\n")
    assert AS_IT_WAS in cli("repeat", "python.jsonl", "--trials", "a.csv").out


def test_another_calibration_is_named(sample, cli):
    def calibrate(seed):
        write_trials(simulated_trials(200, seed), "known.jsonl")
        cli("calibrate", "known.jsonl", "-o", "cal.json")

    cli("ingest", sample.KINDS), calibrate(1)
    write_trials(simulated_trials(3), "new.jsonl")
    cli("decode", "new.jsonl", "--calibration", "cal.json", "-o", "run.jsonl")
    assert AS_IT_WAS in cli("repeat", "run.jsonl").out
    calibrate(2)
    assert "calibration fingerprint: " in cli("repeat", "run.jsonl", status=1).out
