"""A what-if is just what `decode` writes with those settings, or says what it lacks."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from synapse import InputError, Pipeline, read_run, read_trials
from synapse.explain.explanation import explain
from synapse.explain.origin import Inputs, Manifest
from synapse.explain.typed import read_typed
from synapse.runs import read_manifest
from synapse.sample import EDGES
from synapse.trial_files import write_trials

SAID = ("keywords", "kept", "facts", "claim", "exemplars", "prompt", "caption")
CHANGES = [
    *({}, {"protected": 0}, {"min_weight": 2}, {"max_exemplars": 4}, {"top_k": 3}),
    *({"without": [stream]} for stream in ("exemplars", "label", "keywords", "claim")),
]


def said(record):
    return [record.get(name) for name in SAID]


@pytest.fixture
def latents(sample, cli):
    """A run of bare latents. Gives its input, and the settings that name its files."""
    words = ["mushroom", "forest", "moss", "dog", "park", "piano", "room", "clock"]
    np.savez("words.npz", word=words, vector=np.random.default_rng(0).random((len(words), 4)))
    write_trials([replace(t, keywords=None) for t in read_trials(sample.TRIALS)], "latents.npz")
    cli("decode", "latents.npz", "--vocabulary", "words.npz", "-o", "run.jsonl")
    return read_trials("latents.npz"), {"vocabulary": "words.npz"}


@pytest.fixture
def labels(claimed_run, cli):
    write_trials(read_trials("labels.jsonl")[:4], "few.jsonl")
    cli("decode", "few.jsonl", "--calibration", "cal.json", "-o", "run.jsonl")
    return read_trials("few.jsonl"), {"calibration": "cal.json"}


@pytest.fixture
def keywords(sample, cli):
    trials = [replace(t, latent=None, label=None) for t in read_trials(sample.TRIALS)]
    write_trials(trials, "lists.jsonl")
    cli("decode", "lists.jsonl", "--without", "exemplars", "-o", "run.jsonl")
    return trials, {}


@pytest.mark.parametrize("kind", ["latents", "labels", "keywords"])
def test_what_is_not_marked_is_exact(request, kind):
    trials, files = request.getfixturevalue(kind)
    records, manifest = read_run("run.jsonl"), Manifest.model_validate(read_manifest("run.jsonl"))
    whole = {"manifest": manifest, "inputs": Inputs(trials)}
    with Pipeline() as plain:
        for change in CHANGES:
            bare, equipped = plain.replace(**change), plain.replace(**change, **files)
            for record, real in zip(records, equipped.decode(trials), strict=True):
                found = explain(equipped, record, plain.decoder, **whole)
                assert (said(found["record"]), found["lacks"]) == (said(real), [])
                assert found["notes"] == []
                for origin in ({}, {"manifest": manifest}, whole):
                    found = explain(bare, record, plain.decoder, **origin)
                    assert found["lacks"] or said(found["record"]) == said(real), change


def test_the_command_marks_a_missing_latent_and_takes_it_from_the_trials(run_file, sample, cli):
    asked = "explain", "--run", run_file, "--trial", 2, "-m", 9
    shown = cli(*asked).out
    assert shown.startswith("Not what `decode` would write. It lacks the trial's latent")
    assert "Caption, by consensus, not exact:" in shown
    assert "Not what" not in cli("explain", "--run", run_file).out  # the run's own caption stands

    cli("decode", sample.TRIALS, "-m", 9, "-o", "real.jsonl")
    found = json.loads(cli(*asked, "--trials", sample.TRIALS, "--json").out)
    assert (found["record"], found["lacks"]) == (read_run("real.jsonl")[1], [])

    write_trials([replace(t, stimulus="other") for t in read_trials(sample.TRIALS)], "other.jsonl")
    shown = cli(*asked, "--trials", "other.jsonl").out
    assert ("not exact" in shown, "--trials has no such trial" in shown) == (True, True)


def test_a_model_needs_no_latent_while_the_recorded_exemplars_suffice(run_file, cli, stub):
    def lacks(*flags):
        asked = "explain", "--run", run_file, "--decoder", "openai:stub", "--json"
        return json.loads(cli(*asked, *flags).out)["lacks"]

    assert lacks("-m", 9) == []
    assert "latent" in lacks("--max-exemplars", 3)[0]


def test_a_recorded_claim_stands_only_while_its_evidence_does(claimed_run):
    record = next(record for record in read_run(claimed_run) if record["claim"])
    with Pipeline() as pipeline:
        assert explain(pipeline.replace(protected=1), record)["record"]["claim"] == record["claim"]
        edited = explain(pipeline, record, edits={"label": "zebra"})
    assert "claim" not in edited["record"]
    assert "--calibration" in edited["lacks"][0]


def test_a_pool_needs_its_trials(claimed_run, cli):
    calibrated = "--calibration", "cal.json"
    cli("decode", "labels.jsonl", *calibrated, "--pool-by", "stimulus", "-o", "pools.jsonl")
    pool = max(read_run("pools.jsonl"), key=lambda record: record["pooled"])
    asked = "explain", "--run", "pools.jsonl", "--trial", pool["id"], *calibrated, "--json"
    bare = json.loads(cli(*asked).out)
    assert ("pooled" in bare["lacks"][0], bare["record"]["claim"]) == (True, pool["claim"])
    whole = json.loads(cli(*asked, "--trials", "labels.jsonl", "--decoder", "consensus").out)
    assert (whole["record"], whole["lacks"]) == (pool, [])


def test_raw_eeg_is_encoded_again(eeg_frontend, eeg_trials, cli):
    cli("ingest", EDGES)
    write_trials(eeg_trials[:8], "old.npz"), write_trials(eeg_trials[72:75], "new.npz")
    model = "--frontend", eeg_frontend
    cli("index", "old.npz", *model)
    cli("decode", "new.npz", *model, "-o", "run.jsonl")
    cli("decode", "new.npz", *model, "--max-exemplars", 1, "-o", "real.jsonl")
    asked = "explain", "--run", "run.jsonl", "--max-exemplars", 1, "--trials", "new.npz"
    assert "its raw EEG needs --frontend" in cli(*asked).out
    found = json.loads(cli(*asked, *model, "--json").out)
    assert (said(found["record"]), found["lacks"]) == (said(read_run("real.jsonl")[0]), [])


def test_other_stores_than_the_runs_are_named(run_file, cli):
    Path("more.csv").write_text("relation,start,end\nIsA,moss,plant\n")
    cli("ingest", "more.csv")
    assert cli("explain", "--run", run_file).out.startswith("The run was made with another graph.")


def test_striking_a_word_out_keeps_the_others_scores(sample):
    trial = {"keywords": ["dog", "cat", "park"], "scores": [0.5, 0.3, 0.1]}
    with Pipeline() as pipeline:
        for words, scores in [(["dog", "park"], [0.5, 0.1]), (["park", "dog"], None)]:
            record = explain(pipeline, trial, edits={"keywords": words})["record"]
            assert (record["keywords"], record.get("scores")) == (words, scores)


def test_pasted_keywords(sample):
    words, scores = ["dog", "ice cream", "park"], [0.9, 0.5, 0.25]
    cases = [
        ("dog, ice cream, park", words, None, None),
        ("dog\r\nice cream\r\npark\r\n", words, None, None),
        ("dog\tice cream\tpark", words, None, None),
        ("ice cream", ["ice cream"], None, None),
        ('"dog cat bone"', ["dog cat bone"], None, None),
        ("dog cat bone", ["dog", "cat", "bone"], None, "3 keywords"),
        ("- dog\n- ice cream\n- park", words, None, "Bullets"),
        ("•\tdog\n•\tice cream\n•\tpark", words, None, "Bullets"),
        ("1. dog\n2. ice cream\n3) park", words, None, "numbering"),
        ("dog\t0.9\nice cream\t0.5\npark\t0.25", words, scores, "as scores"),
        ("Keyword\tScore\ndog\t0,9\nice cream\t0,5\npark\t0,25", words, scores, "as scores"),
        ("1\tdog\t0.9\n2\tice cream\t0.5\n3\tpark\t0.25", words, scores, "as scores"),
        ("dog (0.9)\nice cream: 0.5\npark,0.25", words, scores, "as scores"),
        ("dog 0,9\nice cream 0,5\npark 0,25", words, scores, "as scores"),
        ("dog 0.9\npark", ["dog 0.9", "park"], None, "dog 0.9 was read as a keyword"),
        ("dog\t1\nice cream\t2\npark\t3", words, None, "as ranks"),
        ("dog, 0.9, park, 0.5", ["dog", "0.9", "park", "0.5"], None, "0.9 was read as a keyword"),
    ]
    with Pipeline() as pipeline:
        for text, keywords, values, note in cases:
            typed = read_typed(pipeline, text)
            assert typed[:2] == (keywords, values), text
            assert note in " ".join(typed.notes) if note else not typed.notes, text
        with pytest.raises(InputError, match="one column"):
            read_typed(pipeline, "dog\tanimal\npark\tplace")
