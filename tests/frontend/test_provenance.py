"""What was trained on is never scored as if it were held out."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from synapse import InputError, read_trials
from synapse.frontend import load_frontend
from synapse.frontend.train import train_frontend
from synapse.frontend.verdict import describe_validation
from synapse.trial_files import write_trials


def seen(folder, trials):
    return [trial.seen_in_training for trial in load_frontend(folder).apply(trials)]


def scores(cli, run):
    return json.loads(cli("evaluate", run, "--json").out)


@pytest.fixture
def files(cli, sample, eeg_trials, eeg_frontend):
    """The front end's 72 training trials, indexed, and those with 24 more."""
    write_trials(eeg_trials[:72], "known.npz")
    write_trials(eeg_trials, "all.npz")
    cli("index", "known.npz", "--frontend", eeg_frontend, "--replace")


def test_a_trial_is_known_by_its_signal(eeg_frontend, eeg_trials):
    expected = [True] * 72 + [False] * 24
    reordered = {"ch_names": ["c", "b", "a"]}
    for change in (
        lambda t: t,
        lambda t: replace(t, id=f"other {t.id}", eeg=t.eeg.astype(np.float16).astype(np.float32)),
        lambda t: replace(t, eeg=2 * t.eeg[::-1], extra=t.extra | reordered),
    ):
        assert seen(eeg_frontend, list(map(change, eeg_trials))) == expected
    assert seen(eeg_frontend, [replace(t, id="t0") for t in eeg_trials[72:]]) == expected[72:]

    latents = [trial.latent for trial in load_frontend(eeg_frontend).apply(eeg_trials)]
    bare = [replace(t, eeg=None, latent=z) for t, z in zip(eeg_trials, latents, strict=True)]
    assert seen(eeg_frontend, bare) == expected


def test_the_marks_travel_through_files(eeg_frontend, eeg_trials):
    encoded = load_frontend(eeg_frontend).apply(eeg_trials[70:74])
    for name in ("trials.npz", "trials.jsonl"):
        write_trials(encoded, name)
        found = [(trial.seen_in_training, trial.encoder_id) for trial in read_trials(name)]
        assert found == [(n < 2, load_frontend(eeg_frontend).encoder_id) for n in range(4)]


def test_training_trials_are_counted_and_not_scored(cli, files, eeg_frontend):
    assert (
        "72 of them" in cli("decode", "all.npz", "--frontend", eeg_frontend, "-o", "all.jsonl").err
    )
    summary = scores(cli, "all.jsonl")
    assert summary["counts"]["seen_in_training"] == 72
    assert set(summary["trials_scored"].values()) == {24}
    assert sum(group["trials"] for group in summary["by_class"].values()) == 24
    assert summary["frontend"]["trials"] == {"train": 48, "validation": 24}
    assert summary["index"]["encoder_id"] == summary["frontend"]["encoder_id"]
    shown = cli("evaluate", "all.jsonl").out
    assert "Seen in training, and not scored: 72" in shown
    assert "unknown" not in shown

    ablation = cli("ablate", "all.npz", "--frontend", eeg_frontend, "-o", "out", "--json").out
    variants = json.loads(ablation)["variants"].values()
    assert {variant["trials_scored"]["rouge1"] for variant in variants} == {24}


def test_memorised_noise_is_refused(cli, sample, data, quick):
    things = read_trials(data / "things_eeg2/trials.npz")
    random = np.random.default_rng(0)
    noise = [replace(t, latent=random.standard_normal(64, np.float32)) for t in things]
    train_frontend(noise, "model", quick(epochs=2))
    write_trials([replace(t, id=None) for t in noise], "noise.npz")
    cli("index", "noise.npz", "--replace")
    cli("decode", "noise.npz", "--frontend", "model", "-o", "run.jsonl")
    Path("words.jsonl").write_text(
        cli("denoise", "-i", "noise.npz", "--frontend", "model", "--json").out
    )
    cli("decode", "words.jsonl", "-o", "later.jsonl")
    for command in (
        ("evaluate", "run.jsonl"),
        ("evaluate", "words.jsonl"),
        ("evaluate", "later.jsonl"),
        ("ablate", "noise.npz", "--frontend", "model", "-o", "out"),
    ):
        assert "All 200 trials" in (error := cli(*command, status=1).err)
        assert "synapse crossvalidate" in error

    again = [replace(t, latent=t.latent[::-1], stimulus=t.stimulus.upper()) for t in noise[:50]]
    write_trials(again, "again.npz")
    cli("decode", "again.npz", "--frontend", "model", "-o", "again.jsonl")
    counts = scores(cli, "again.jsonl")["counts"]
    assert (counts["seen_in_training"], counts["stimuli_in_training"]) == (0, 50)


def test_an_index_of_another_encoder_is_refused(cli, files, eeg_frontend, eeg_trials, quick):
    train_frontend(eeg_trials[:72], "again", quick(epochs=1))
    for command in (("decode", "all.npz", "-o", "run.jsonl"), ("index", "all.npz")):
        assert "another encoder" in cli(*command, "--frontend", "again", status=1).err
    latents = [replace(t, eeg=None) for t in load_frontend(eeg_frontend).apply(eeg_trials)]
    with pytest.raises(InputError, match="another encoder"):
        load_frontend("again").apply(latents)
    cli("index", "known.npz", "--frontend", "again", "--replace")
    cli("decode", "all.npz", "--frontend", "again", "-o", "run.jsonl")


def test_training_ends_with_accuracy_beside_chance(capsys, eeg_trials, eeg_frontend, quick):
    train_frontend(eeg_trials[:72], eeg_frontend, quick(epochs=12))
    ending = capsys.readouterr().err
    assert "On 24 held-out validation trials:\nAccuracy: 100.0% (chance 50.0%)" in ending
    assert "beats chance" in ending

    random = np.random.default_rng(1)
    for field, shape in {"eeg": (3, 32), "latent": (32,)}.items():
        noise = [
            replace(t, **{"eeg": None, field: random.standard_normal(shape, np.float32)})
            for t in eeg_trials
        ]
        train_frontend(noise, field, quick(epochs=3))
        assert "has learnt nothing" in capsys.readouterr().err


def test_a_model_that_names_one_class_alone_is_called_out(eeg_trials, eeg_frontend):
    frontend = load_frontend(eeg_frontend)
    encoded = frontend.apply(eeg_trials[72:])
    stuck = [replace(trial, label="face", latent=encoded[0].latent) for trial in encoded]
    _, accuracy, *_, conclusion = describe_validation(frontend, stuck)
    assert accuracy == "Accuracy, calling every trial face: 50.0% (chance 50.0%)."
    assert "has learnt nothing" in conclusion
