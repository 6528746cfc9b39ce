import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from synapse.errors import InputError, SynapseError
from synapse.frontend import load_frontend
from synapse.frontend.alignment import alignment_targets
from synapse.frontend.refiner import word_loss
from synapse.frontend.splits import split_trials
from synapse.frontend.train import train_frontend
from synapse.frontend.words import choose_words
from synapse.learning.embeddings import embed_texts
from synapse.trial_files import write_trials
from synapse.trials import Trial

LOSSES = ["focal", "bce", "contrastive"]


def manifest(folder):
    return json.loads(Path(folder, "model.json").read_text())


def face_accuracy(folder, trials):
    decoded = load_frontend(folder).apply(trials, k=1)
    return np.mean(
        [(t.keywords[0] in ("face", "smile")) == (t.true_label == "face") for t in decoded]
    )


def test_the_vocabulary_is_lemmas_of_nouns_verbs_and_adjectives():
    captions = ["Two children are running quickly.", "A child wears 3 red hats in an RV"]
    assert choose_words(captions, 1) == ["child", "hat", "red", "run", "wear"]
    with pytest.raises(InputError, match="vocabulary needs two"):
        choose_words(captions, 2)


@pytest.mark.hub("sentence-transformers/all-MiniLM-L6-v2")
def test_a_real_text_model_puts_like_words_together():
    texts = ["dog", "a very small young puppy", "bicycle", "dog"]
    vectors = embed_texts(texts, "sentence-transformers/all-MiniLM-L6-v2")
    _, puppy, bicycle, itself = vectors @ vectors[0]
    assert itself == pytest.approx(1)
    assert puppy > bicycle


@pytest.mark.parametrize("loss", LOSSES)
def test_negatives_carry_weight(loss):
    logits = torch.zeros(1, 3, requires_grad=True)
    word_loss(logits, torch.tensor([[1.0, 0, 0]]), loss).backward()
    assert logits.grad.sign().tolist() == [[-1, 1, 1]]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_refiner_learns_from_latents(latent_trials, eeg_trials, quick, loss):
    train_frontend(latent_trials[:72], "out", quick(loss=loss))
    assert face_accuracy("out", latent_trials[72:]) > 0.9
    with pytest.raises(InputError, match="has no encoder"):
        load_frontend("out").apply(eeg_trials[:1])


def test_mixed_precision_learns(eeg_trials, quick):
    train_frontend(eeg_trials[:72], "out", quick(precision="bf16-mixed", batch_size=8, epochs=4))
    assert face_accuracy("out", eeg_trials[72:]) > 0.9


def test_only_training_captions_give_words(latent_trials, quick):
    held_out = [
        replace(latent_trials[0], reference=word, extra={"split": split})
        for word, split in [("zebra", "val"), ("violin", "Test")]
    ]
    train_frontend(latent_trials[:8] + held_out, "out", quick(epochs=1))
    assert manifest("out")["words"] == ["face", "garden", "house", "red", "smile"]


def test_stops_early(latent_trials, quick, capsys):
    noise = [replace(trial, latent=np.sin(trial.latent * 999)) for trial in latent_trials]
    train_frontend(noise, "out", quick(epochs=50, patience=2))
    best = [line.split()[-1] for line in capsys.readouterr().err.splitlines() if "epoch" in line]
    assert len(best) < 50
    assert best.count(best[-1]) == 3
    assert manifest("out")["report"]["scores"]["refiner"] == pytest.approx(
        float(best[-1]), abs=1e-4
    )


def test_divergence_is_an_error(latent_trials, quick):
    with pytest.raises(SynapseError, match="no finite score"):
        train_frontend(latent_trials, "out", quick(refiner_learning_rate=1e30, epochs=1))


def test_validation_shares_no_stimulus_or_else_no_recording(eeg_trials):
    pictured = [replace(t, stimulus=f"image{n % 32}") for n, t in enumerate(eeg_trials)]
    train, validation, rule = split_trials(pictured, 0)
    assert rule == "stimulus"
    assert {t.stimulus for t in train}.isdisjoint(t.stimulus for t in validation)

    train, validation, rule = split_trials(eeg_trials, 0)
    assert rule == "recording"
    assert {t.extra["recording"] for t in train}.isdisjoint(
        t.extra["recording"] for t in validation
    )

    train, validation, rule = split_trials(eeg_trials[:24], 0)
    assert (rule, [t.id for t in validation]) == ("time", ["t20", "t21", "t22", "t23"])


def test_aligns_to_images_or_their_vectors_before_captions(quick):
    trials = [Trial(stimulus=colour, reference="A square.") for colour in ("red", "blue", "red")]
    targets, source = alignment_targets(trials, quick())
    assert source == "caption embeddings"
    assert targets[0] @ targets[1] == pytest.approx(1)

    for colour in ("red", "blue"):
        Image.new("RGB", (20, 20), colour).save(f"{colour}.png")
    pictured = [replace(trial, extra={"image": f"{trial.stimulus}.png"}) for trial in trials]
    targets, source = alignment_targets(pictured, quick())
    assert source == "image embeddings"
    assert targets[0] @ targets[1] < 0.99 < targets[0] @ targets[2]

    np.savez("vectors.npz", image=["blue.png", "red.png"], vector=[[0, 2], [3, 0]])
    targets, _ = alignment_targets(pictured, quick(image_vectors="vectors.npz"))
    assert targets.tolist() == [[1, 0], [0, 1], [1, 0]]
    with pytest.raises(InputError, match="no vector for the stimulus green"):
        alignment_targets([Trial(stimulus="green")], quick(image_vectors="vectors.npz"))


def test_a_flat_channel_is_reported_and_ignored(eeg_trials, quick, capsys):
    flat = [replace(trial, eeg=trial.eeg * np.float32([[1], [1], [0]])) for trial in eeg_trials]
    train_frontend(flat[:24], "out", quick(epochs=1))
    assert "Flat channels, which the encoder will ignore: C." in capsys.readouterr().err
    dead, alive = load_frontend("out").apply([flat[0], eeg_trials[0]])
    np.testing.assert_allclose(dead.latent, alive.latent, atol=1e-6)


def test_any_module_plugs_in_but_loads_only_when_trusted(eeg_trials, quick, monkeypatch, tmp_path):
    Path("my_encoder.py").write_text(
        "from torch import nn\n"
        "def linear(n_chans, n_times, n_outputs):\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(n_chans * n_times, n_outputs))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    train_frontend(eeg_trials[:72], "out", quick(encoder="my_encoder:linear"))
    del sys.modules["my_encoder"]
    with pytest.raises(InputError, match="set SYNAPSE_ENCODER=my_encoder:linear"):
        face_accuracy("out", eeg_trials[72:])
    assert "my_encoder" not in sys.modules
    monkeypatch.setenv("SYNAPSE_ENCODER", "my_encoder:linear")
    assert face_accuracy("out", eeg_trials[72:]) > 0.9


def test_a_finished_folder_is_never_replaced_unasked(latent_trials, quick, capsys):
    train_frontend(latent_trials, "out", quick(epochs=1))
    first = manifest("out")
    train_frontend(latent_trials, "out", quick(epochs=1))
    assert "already trained" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"other epochs \(1, now 2\).*--overwrite"):
        train_frontend(latent_trials, "out", quick(epochs=2))
    rescaled = [replace(trial, latent=trial.latent * 2) for trial in latent_trials]
    with pytest.raises(InputError, match="other data"):
        train_frontend(rescaled, "out", quick(epochs=1))
    assert manifest("out") == first

    train_frontend(rescaled, "out", quick(epochs=1, overwrite=True))
    assert manifest("out")["weights"] != first["weights"]
    assert len(list(Path("out").iterdir())) == 2


def test_kills_at_random_points_change_nothing(eeg_trials, clip):
    write_trials(eeg_trials[:48], "trials.npz")
    script = Path(__file__).with_name("killed_training.py")
    done = subprocess.run([sys.executable, script, clip], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Resuming the encoder" in done.stderr
    assert "Resuming the refiner" in done.stderr
    assert manifest("killed") == manifest("whole")  # which names the weights by their hash
    assert sorted(file.name for file in Path("killed").iterdir()) == [
        "model.json",
        manifest("whole")["weights"],
    ]


@pytest.mark.parametrize(("released", "calibrating"), [(False, 24), (True, 0)])
def test_a_resumed_training_calibrates_on_no_trial_that_chose_an_epoch(
    latent_trials, quick, monkeypatch, released, calibrating
):
    trials = [replace(t, extra={"split": "val" * (n >= 48)}) for n, t in enumerate(latent_trials)]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("synapse.learning.training.Training.save", lambda *_: 1 / 0)
        train_frontend(trials, "out", quick(epochs=1))
    if released:  # which validated on all, and did not say so
        stopped = torch.load("out/refiner.resume")
        del stopped["recipe"]["halved"]
        torch.save(stopped, "out/refiner.resume")
    train_frontend(trials, "out", quick(epochs=1))
    assert len(manifest("out")["training"]["calibration"]) == calibrating


def test_two_processes_train_one_front_end(eeg_trials, clip, monkeypatch):
    write_trials(eeg_trials[:72], "trials.npz")
    Path("linear.py").write_text(
        "import os, pathlib\n"
        "from torch import nn\n"
        "def make(n_chans, n_times, n_outputs):\n"
        "    pathlib.Path(f'{os.getpid()}.process').touch()\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(n_chans * n_times, n_outputs))\n"
    )
    flags = "--devices 2 --accelerator cpu --epochs 6 --batch-size 8 --encoder linear:make"
    command = [sys.executable, "-m", "synapse", "train", "trials.npz", "-o", "out", *flags.split()]
    done = subprocess.run([*command, "--text-model", clip], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(list(Path().glob("*.process"))) == 2
    assert done.stderr.count("encoder epoch 1/6") == 1
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("SYNAPSE_ENCODER", "linear:make")
    assert face_accuracy("out", eeg_trials[72:]) > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--loss", "hinge"], "Setting loss"),
        (["--encoder", "eegnet", "--text-model", "./nowhere"], "Cannot load the model ./nowhere"),
        (["--encoder", "no_such:Net"], "Cannot import the encoder no_such:Net"),
        (["--low", "2"], "--low applies to recordings"),
    ],
)
def test_bad_flags_get_one_line(cli, eeg_trials, clip, flags, message):
    write_trials(eeg_trials[:24], "trials.npz")
    result = cli("train", "trials.npz", "-o", "out", "--text-model", clip, *flags, status=1)
    assert message in result.err.splitlines()[-1]


def test_too_little_to_train_on(latent_trials, quick):
    with pytest.raises(InputError, match="Too few trials"):
        train_frontend(latent_trials[:3], "out", quick())
    with pytest.raises(InputError, match=r"1 of 96 trials have no reference, the first being t0"):
        train_frontend(
            [replace(latent_trials[0], reference=None), *latent_trials[1:]], "out", quick()
        )
