import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from synapse import Pipeline, read_run, read_trials
from synapse.evaluation.crossvalidation.folds import deal_folds
from synapse.frontend import train
from synapse.runs import read_manifest
from synapse.trial_files import write_trials
from synapse.trials import Trial


@pytest.fixture
def crossvalidate(cli, sample, clip):
    def run(*arguments, status=0):
        quickly = "--text-model", clip, "--epochs", 5, "--batch-size", 16
        return cli("crossvalidate", *arguments, *quickly, "-o", "out", "--json", status=status)

    return run


def test_every_trial_is_scored_once_by_a_model_that_never_saw_it(cli, crossvalidate, eeg_trials):
    write_trials(eeg_trials[:72], "trials.npz")
    before = Pipeline().index.summary()
    summary = json.loads(crossvalidate("trials.npz", "--by", "recording").out)
    assert Pipeline().index.summary() == before
    run = read_run("out/run.jsonl")
    assert [(r["id"], r["fold"], r["seen_in_training"]) for r in run] == [
        (f"t{n}", str(n // 24 + 1), False) for n in range(72)
    ]
    fold_of = {record["id"]: record["fold"] for record in run}
    assert all(fold_of[e["id"]] != r["fold"] for r in run for e in r["exemplars"])
    assert [fold["held_out"] for fold in summary["crossvalidation"]["folds"]] == [
        [f"run{n}"] for n in range(3)
    ]
    assert summary["metrics"]["auc"] > 90
    assert summary["controls"]["shuffled"]["auc"]["interval"][0] > 0
    assert json.loads(cli("evaluate", "out/run.jsonl", "--json").out) == summary
    assert "Cross-validated by recording" in Path("out/report.html").read_text()


def test_it_resumes_and_refuses_other_work(crossvalidate, latent_trials, monkeypatch):
    write_trials([replace(t, subject=str(n // 48)) for n, t in enumerate(latent_trials)], "t.npz")
    real = train.train_frontend

    def stop_at_the_second(trials, folder, *rest, **named):
        if folder.parent.name == "2":
            raise KeyboardInterrupt
        real(trials, folder, *rest, **named)

    with monkeypatch.context() as patch:
        patch.setattr(train, "train_frontend", stop_at_the_second)
        crossvalidate("t.npz", "--by", "subject", status=130)
    assert not Path("out/run.jsonl").exists()
    assert crossvalidate("t.npz", "--by", "subject").err.count("already trained") == 1
    assert len(read_run("out/run.jsonl")) == 96
    assert "--overwrite" in crossvalidate("t.npz", "--by", "subject", "--seed", 1, status=1).err


def test_noise_shows_no_gain(crossvalidate, data):
    random = np.random.default_rng(0)
    things = read_trials(data / "things_eeg2/trials.npz")
    noise = [
        replace(t, stimulus=None, latent=random.standard_normal(64, np.float32)) for t in things
    ]
    write_trials(noise, "noise.npz")
    summary = json.loads(crossvalidate("noise.npz", "--by", "stimulus", "--folds", 2).out)
    assert summary["counts"]["seen_in_training"] == summary["counts"]["stimuli_in_training"] == 0
    for control in ("shuffled", "no_signal"):
        assert all(entry["interval"][0] <= 0 for entry in summary["controls"][control].values())


def test_folds_keep_a_stimulus_whole_and_spread_each_class():
    trials = [
        Trial(stimulus=spell(n), true_label=str(n % 4))
        for n in range(40)
        for spell in ("Image_{}.JPG".format, "image_{}".format)
    ]
    folds = deal_folds(trials, "stimulus", None, seed=0)
    assert folds[::2] == folds[1::2]
    assert set(Counter(zip(folds, (t.true_label for t in trials), strict=True)).values()) == {4}
    assert deal_folds(trials[::-1], "stimulus", None, seed=0) == folds[::-1]


def test_mistakes_are_refused_before_any_training(crossvalidate, eeg_trials):
    write_trials(eeg_trials, "trials.npz")
    write_trials([Trial(keywords=["dog"], reference="A dog.")], "words.jsonl")
    for arguments, message in [
        (("trials.npz", "--by", "session"), "stimulus, recording or subject"),
        (("trials.npz", "--by", "subject"), "96 of 96 trials have no subject"),
        (("trials.npz", "--by", "stimulus"), "--by recording"),
        (("trials.npz", "--by", "recording", "--folds", 5), "the trials have 4"),
        (("trials.npz", "--by", "recording", "--decoder", "nobody:x"), "nobody"),
        (("words.jsonl", "--by", "stimulus"), "no eeg or latent"),
    ]:
        assert message in crossvalidate(*arguments, status=1).err
        assert not Path("out").exists()


def test_every_fold_uses_your_prompt(crossvalidate, latent_trials, stub):
    write_trials([replace(t, subject=str(n // 48)) for n, t in enumerate(latent_trials)], "t.npz")
    crossvalidate(
        "t.npz", "--by", "subject", "--decoder", "openai:stub", "--prompt", "A {keywords}"
    )
    assert set(stub.attempts) == {f"A {', '.join(r['kept'])}" for r in read_run("out/run.jsonl")}
    assert read_manifest("out/run.jsonl")["settings"]["prompt"] == "A {keywords}"
