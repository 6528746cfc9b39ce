import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from synapse.errors import InputError
from synapse.frontend import load_frontend
from synapse.frontend.channelnet import ChannelNet
from synapse.frontend.encoders import EncoderConfig
from synapse.frontend.networks import NetworkEncoder
from synapse.frontend.settings import FrontendSettings
from synapse.frontend.train import train_frontend
from synapse.recordings.imagenet_eeg import CLASSES
from synapse.recordings.signals import Signal
from synapse.trials import Trial


def settled(n_chans, n_times):
    """A ChannelNet whose batch normalisations are not the identity."""
    torch.manual_seed(0)
    model = ChannelNet(n_chans, n_times).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.1, 0.5)
            module.weight.data.normal_(1, 0.3)
            module.bias.data.normal_(0, 0.1)
    return model


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_has_the_parameters_and_classes_of_thought2text(data):
    model = ChannelNet()
    shapes = {key: "x".join(map(str, value.shape)) for key, value in model.state_dict().items()}
    expected = rows(data / "imagenet_eeg/channelnet_state_dict_keys.csv")
    assert shapes == {row["key"]: row["shape"].replace("scalar", "") for row in expected}
    assert sum(parameter.numel() for parameter in model.parameters()) == 5_226_970
    assert list(CLASSES) == [row["wnid"] for row in rows(data / "imagenet_eeg/classes.csv")]


@pytest.mark.parametrize("shape", [(1, 20), (4, 90), (5, 7), (17, 133), (63, 50)])
def test_the_frozen_encoder_gives_the_modules_latents_at_any_size(shape):
    model, eeg = settled(*shape), torch.randn(2, *shape)
    latents = model(eeg)[0].detach().numpy()
    trials = [Trial(eeg=signal) for signal in eeg.numpy()]
    signal = Signal(*shape, normalised=False).measured_on(trials)
    encoded = NetworkEncoder(model, EncoderConfig("channelnet", 512, []), signal).encode(trials)
    error = np.linalg.norm([trial.latent for trial in encoded] - latents)
    assert error < 1e-3 * np.linalg.norm(latents[0] - latents[1])


def test_a_thought2text_checkpoint_is_the_frozen_encoder(tmp_path, eeg_trials, quick):
    model, folder, trials = settled(3, 32), tmp_path / "t2t", eeg_trials[:12]
    folder.mkdir()
    safetensors.torch.save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"input_height": 3, "input_width": 32}))
    train_frontend(trials, "out", quick(encoder=str(folder), epochs=1))

    [trial] = load_frontend("out").apply(trials[:1])
    with torch.no_grad():
        latents, logits = model(torch.from_numpy(trial.eeg)[None])
    np.testing.assert_allclose(trial.latent, latents[0], atol=1e-3 * latents.abs().max().item())
    assert trial.label == list(CLASSES.values())[logits.argmax()]
    assert trial.label_confidence == pytest.approx(logits.softmax(1).max().item(), abs=1e-3)

    shorter = [replace(trial, eeg=trial.eeg[:, :20]) for trial in trials]
    with pytest.raises(InputError, match=r"3 channels x 32 samples, but the trials have 3 x 20"):
        train_frontend(shorter, "other", quick(encoder=str(folder)))


def test_trains(eeg_trials, quick):
    assert FrontendSettings(encoder="channelnet").batch_size == 16
    train_frontend(eeg_trials[:12], "out", quick(encoder="channelnet", epochs=1))
    [trial] = load_frontend("out").apply(eeg_trials[:1])
    assert trial.latent.shape == (24,)
    assert trial.label in ("face", "house")
