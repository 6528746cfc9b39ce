"""The default encoder for a few classes. All EEG here is simulated, but for the Muse's."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.fft import dct
from scipy.signal import resample
from sklearn.metrics import roc_auc_score

from synapse import InputError, Pipeline, read_run
from synapse.frontend import load_frontend
from synapse.frontend.estimator import FrontendClassifier
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.splits import reclaim
from synapse.frontend.templates.algebra import cosines
from synapse.frontend.train import train_frontend
from synapse.trial_files import write_trials

EVENTS = Path(__file__).parents[2] / "examples/face_house_events.csv"
SECONDS = np.arange(64) / 128


def manifest(folder="out"):
    return json.loads(Path(folder, "model.json").read_text())


def auc(X, y, **settings):
    model = FrontendClassifier(**{"sfreq": 128} | settings).fit(X[:200], y[:200])
    return roc_auc_score(y[200:], model.predict_proba(X[200:])[:, 1])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def noisy(eeg_trials, random):
    """600 trials in six recordings, whose classes overlap."""
    return [
        replace(
            t := eeg_trials[n % 96],
            id=f"n{n}",
            eeg=t.eeg + random.normal(0, 60, t.eeg.shape).astype("f4"),
            extra=t.extra | {"recording": f"run{n // 100}"},
        )
        for n in range(600)
    ]


def test_the_cosines_are_scipys():
    np.testing.assert_allclose(cosines(5, 9), dct(np.eye(9), norm="ortho").T[:5], atol=1e-12)


def test_a_faint_response_is_found_among_many_dependent_channels(random):
    y = random.random(600) < 0.25
    sources = random.normal(size=(600, 16, 64))
    late = random.normal(0.25, 0.008, (600, 1))
    sources[:, 0] += 1.2 * y[:, None] * np.exp(-(((SECONDS - late) / 0.03) ** 2))
    X = np.linalg.qr(random.normal(size=(16, 16)))[0] @ sources
    X -= X.mean(1, keepdims=True)
    X[:, 3] = 0
    assert auc(X, y) > 0.85


def test_a_rhythm_is_found_whatever_its_phase_and_the_rate(random):
    y, X = np.arange(400) % 2, random.normal(size=(400, 4, 32))
    X = resample(X, 64, axis=2)
    X[:, 0] += 1.5 * y[:, None] * np.sin(2 * np.pi * (12 * SECONDS + random.random((400, 1))))
    assert auc(X, y) > 0.9
    assert auc(resample(X, 512, axis=2), y, sfreq=None) > 0.9


def test_noise_gives_chance_and_no_confidence(random):
    X, y = random.normal(size=(800, 8, 64)), random.integers(2, size=800)
    chances = FrontendClassifier(sfreq=128).fit(X[:200], y[:200]).predict_proba(X[200:])[:, 1]
    assert 0.43 < roc_auc_score(y[200:], chances) < 0.57
    assert 0.35 < chances.min() < chances.max() < 0.65


@pytest.mark.parametrize("shape", [(1, 2), (1, 16), (40, 3)])
def test_tiny_trials_and_three_classes(random, shape):
    y = np.arange(120) % 3
    X = random.normal(0, 0.2, (120, *shape)) + (y - 1)[:, None, None]
    assert (
        FrontendClassifier("templates", sfreq=128).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    )


def test_words_follow_the_class_and_a_lone_trial_equals_a_batch(eeg_trials):
    train_frontend(eeg_trials[:72], "out")
    assert manifest()["encoder"]["name"] == "templates"
    frontend = load_frontend("out")
    for given, trial in zip(eeg_trials[72:], frontend.apply(eeg_trials[72:], k=2), strict=True):
        assert trial.label == trial.true_label
        assert (set(trial.keywords) == {"face", "smile"}) == (trial.label == "face")
        assert trial.scores[0] == pytest.approx(trial.label_confidence, abs=1e-4)
        [alone] = frontend.apply([replace(given, true_label=None, reference=None)], k=2)
        np.testing.assert_allclose(alone.latent, trial.latent, atol=1e-6)
        [again] = frontend.apply([replace(given, eeg=None, latent=trial.latent)], k=2)
        assert again.keywords == trial.keywords


def test_captions_are_the_classes_where_there_are_no_labels(eeg_trials):
    train_frontend([replace(t, true_label=None) for t in eeg_trials[:72]], "out")
    for trial in load_frontend("out").apply(eeg_trials[72:], k=2):
        assert trial.label is None
        assert ("face" in trial.keywords) == (trial.true_label == "face")


def test_calibration_has_its_own_trials_and_the_guards_know_them_all(sample, noisy):
    train_frontend(noisy[:400], "out")
    used = manifest()["training"]
    assert (len(used["train"]), len(used["calibration"])) == (300, 100)
    assert set(used["train"]).isdisjoint(used["calibration"])
    records = Pipeline().replace(frontend="out").denoise(noisy)
    assert [record["seen_in_training"] for record in records] == [True] * 400 + [False] * 200
    said = np.array([record["label_confidence"] for record in records[400:]])
    right = np.mean([record["label"] == record["true_label"] for record in records[400:]])
    assert right > 0.6
    assert said.mean() == pytest.approx(right, abs=0.08)

    latents = [replace(trial, eeg=None) for trial in load_frontend("out").apply(noisy)]
    bare = [replace(trial, seen_in_training=None) for trial in latents]
    marks = [trial.seen_in_training for trial in load_frontend("out").apply(bare)]
    assert marks == [True] * 400 + [False] * 200
    train_frontend(noisy[100:], "other")
    with pytest.raises(InputError, match="another encoder"):
        load_frontend("other").apply(latents)


def test_only_a_large_held_out_recording_gives_trials_back(noisy):
    train, held_out = reclaim(noisy[:400], noisy[400:], "recording")
    assert ([t.id for t in train], held_out[0].id) == ([t.id for t in noisy[:500]], "n500")
    assert len(reclaim(noisy[:400], noisy[400:], "the data set's own split")[1]) == 200


def test_training_on_noise_says_so(noisy, random, capsys):
    train_frontend([replace(t, eeg=random.standard_normal((3, 32), "f4")) for t in noisy], "out")
    assert "has learnt nothing" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda n, t: replace(t, reference=f"A {t.true_label} numbered {n}."), "captions"),
        (lambda n, t: replace(t, true_label=t.true_label if n % 5 else None), "only some"),
        (lambda n, t: replace(t, extra=t.extra | {"image_vector": [1, n % 2]}), "images"),
    ],
)
def test_a_network_takes_what_templates_cannot_use(eeg_trials, change, reason):
    from synapse.frontend.choosing import choose_encoder

    trials = [change(*pair) for pair in enumerate(eeg_trials)]
    name, why = choose_encoder(trials, FrontendSettings())
    assert name == "eegnet"
    assert reason in why


def test_no_setting_of_networks_is_ignored(eeg_trials, latent_trials):
    with pytest.raises(InputError, match="--loss is a setting of networks"):
        train_frontend(eeg_trials, "out", FrontendSettings(encoder="templates", loss="focal"))
    with pytest.raises(InputError, match="latents, and no eeg"):
        train_frontend(latent_trials, "out", FrontendSettings(encoder="templates"))


def test_a_folder_keeps_its_kind_of_encoder(eeg_trials, clip, capsys):
    settings = FrontendSettings(text_model=clip)
    train_frontend(eeg_trials[:24], "out", settings.replace(encoder="eegnet"))
    train_frontend(eeg_trials[:24], "out", settings)
    assert "already trained" in capsys.readouterr().err
    train_frontend(eeg_trials[:24], "out", settings.replace(overwrite=True))
    assert manifest()["encoder"]["name"] == "templates"
    train_frontend(eeg_trials[:24], "out", settings)
    assert "already trained" in capsys.readouterr().err
    with pytest.raises(InputError, match="other data"):
        train_frontend(eeg_trials[:48], "out", settings)


@pytest.mark.slow
def test_neither_training_nor_decoding_imports_torch(eeg_trials):
    write_trials(eeg_trials, "trials.npz")
    script = """
import sys, synapse
from synapse.frontend.train import train_frontend
train_frontend(trials := synapse.read_trials("trials.npz"), "out")
assert synapse.Pipeline().replace(frontend="out").encode(trials)[0].label == "house"
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_crossvalidates_real_recordings(cli, sample, data):
    """Those on which the defaults were chosen."""
    files = sorted((data / "muse_n170").glob("subject1*"))[:3]
    cli("crossvalidate", *files, "--events", EVENTS, "--by", "recording", "-o", "out")
    records = read_run("out/run.jsonl")
    assert not any(record["seen_in_training"] for record in records)
    faces = [record["true_label"] == "face" for record in records]
    assert roc_auc_score(faces, [record["probabilities"]["face"] for record in records]) > 0.65
