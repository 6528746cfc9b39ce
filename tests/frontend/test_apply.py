import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import resample

from synapse.errors import InputError, StoreError
from synapse.frontend import load_frontend
from synapse.frontend.refiner import LatentsAndWords, Refiner
from synapse.learning.checkpoints import load_checkpoint
from synapse.trials import Trial


@pytest.fixture(scope="module")
def frontend(eeg_frontend):
    return load_frontend(eeg_frontend)


@pytest.fixture
def unseen(eeg_trials):
    return eeg_trials[72:]


def changed(trial, eeg=None, **extra):
    return replace(trial, eeg=trial.eeg if eeg is None else eeg, extra=trial.extra | extra)


def outputs(trials):
    return [(trial.keywords, trial.label) for trial in trials]


def test_names_the_class_and_words_of_unseen_trials(frontend, unseen):
    for trial in frontend.apply(unseen, k=2):
        assert trial.label == trial.true_label
        assert 0.5 < trial.label_confidence <= 1
        assert (set(trial.keywords) == {"face", "smile"}) == (trial.label == "face")
        assert 1 >= trial.scores[0] >= trial.scores[1] > 0


def test_never_reads_the_truth(frontend, unseen):
    lies = [replace(trial, reference="A cat.", true_label="cat") for trial in unseen]
    assert outputs(frontend.apply(lies)) == outputs(frontend.apply(unseen))


def test_one_at_a_time_in_threads_equals_a_batch(eeg_frontend, frontend, unseen):
    shared = load_frontend(eeg_frontend)
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(lambda trial: shared.apply([trial])[0], unseen))
    assert outputs(singly) == outputs(frontend.apply(unseen))


def test_numpy_gives_the_scores_of_the_trained_module(eeg_frontend, frontend, quick):
    _, arrays = load_checkpoint(eeg_frontend, "front end")
    train = LatentsAndWords(np.eye(24, dtype="f4"), ["A face."] * 24, frontend.vocabulary.words)
    refiner = Refiner(train, arrays["refiner.vocab_matrix"], quick()).eval()
    refiner.load_state_dict({k: torch.tensor(arrays[f"refiner.{k}"]) for k in refiner.state_dict()})
    latent = torch.randn(1, 24)
    scores, rows = refiner(latent)[0].sigmoid().sort(descending=True)
    [trial] = frontend.apply([Trial(latent=latent[0].numpy())])
    assert trial.keywords == [frontend.vocabulary.words[row] for row in rows]
    assert trial.scores == pytest.approx(scores.tolist(), abs=1e-3)


def test_latents_need_no_torch(eeg_frontend):
    script = f"""
import sys, numpy
from synapse.frontend import load_frontend
from synapse.trials import Trial
assert load_frontend({str(eeg_frontend)!r}).apply([Trial(latent=numpy.ones(24))])[0].keywords
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_channels_are_matched_by_name(frontend, unseen):
    mixed = [changed(t, t.eeg[[2, 0, 0, 1]], ch_names=["c", "EOG", "a", "b"]) for t in unseen]
    for found, wanted in zip(frontend.apply(mixed), frontend.apply(unseen), strict=True):
        np.testing.assert_array_equal(found.latent, wanted.latent)


def test_another_rate_is_resampled(frontend, unseen):
    faster = [changed(trial, resample(trial.eeg, 125, axis=1), sfreq=250) for trial in unseen]
    assert [trial.label for trial in frontend.apply(faster)] == [t.true_label for t in unseen]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: changed(t, ch_names=["A", "B", "X"]), "lacks the channels C. It has A, B, X"),
        (lambda t: changed(t, t.eeg[:2], ch_names=None), "2 channels x 32 samples.* 3 x 32"),
        (lambda t: changed(t, sfreq=128), "0.25 s at 128 Hz.* 0.5 s at 64 Hz"),
        (lambda t: changed(t, variant="5-95 Hz"), "'5-95 Hz'.*'1-30 Hz'"),
        (lambda t: changed(t, t.eeg * 1e-6), r"amplitude of .*e-0\d.* trained on 1?\d\.?\d*\."),
        (lambda t: changed(t, t.eeg * 0), "amplitude of 0,"),
        (lambda t: changed(t, t.eeg * np.nan), "NaN"),
        (lambda t: Trial(latent=np.ones(7)), "latent of 7 values.* takes 24"),
    ],
)
def test_a_trial_that_does_not_fit_gets_both_values(frontend, unseen, change, message):
    with pytest.raises(InputError, match=message):
        frontend.apply([change(unseen[0])])


def test_the_folder_records_what_it_was_trained_on(eeg_frontend, frontend):
    signal = json.loads((eeg_frontend / "model.json").read_text())["signal"]
    assert (signal["ch_names"], signal["sfreq"]) == (["A", "B", "C"], 64)
    assert signal["scale"][0] == pytest.approx(10, rel=0.1)
    assert frontend.provenance["variant"] == "1-30 Hz"
    assert sorted(file.suffix for file in eeg_frontend.iterdir()) == [".json", ".safetensors"]


def test_a_newer_damaged_or_missing_folder_is_refused(eeg_frontend, tmp_path):
    folder = shutil.copytree(eeg_frontend, tmp_path / "copy")
    [weights] = folder.glob("*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(StoreError, match="missing or damaged"):
        load_frontend(folder)
    manifest = folder / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(StoreError, match="format version 99"):
        load_frontend(folder)
    with pytest.raises(InputError, match="no trained front end"):
        load_frontend(tmp_path)
