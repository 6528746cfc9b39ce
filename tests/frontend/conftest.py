import string
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from synapse.frontend.settings import FrontendSettings
from synapse.frontend.train import train_frontend
from synapse.trials import Trial

CAPTIONS = {"house": "A red house with a garden.", "face": "A smiling face."}


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """These networks are so small that more threads only wait for one another."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """The folder of a tiny, randomly initialised CLIP."""
    folder = tmp_path_factory.mktemp("clip")
    letters = [letter + end for letter in string.ascii_lowercase + "." for end in ("", "</w>")]
    tokens = [*letters, "<|startoftext|>", "<|endoftext|>"]
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    last = len(tokens) - 1
    torch.manual_seed(0)
    config = transformers.CLIPConfig(
        text_config=size | {"vocab_size": last + 1, "bos_token_id": last - 1, "eos_token_id": last},
        vision_config=size | {"num_attention_heads": 2, "image_size": 16, "patch_size": 8},
        projection_dim=24,
    )
    transformers.CLIPModel(config).save_pretrained(folder)
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16).save_pretrained(
        folder
    )
    return str(folder)


@pytest.fixture(scope="session")
def quick(clip):
    """Makes settings that train in a moment."""
    usual = {"text_model": clip, "image_model": clip, "epochs": 6, "batch_size": 16}
    return lambda **given: FrontendSettings(**usual | given)


@pytest.fixture(scope="session")
def eeg_trials():
    """Simulated: a face puts a wave on channel B, and a house puts its opposite there."""
    random, trials = np.random.default_rng(0), []
    for number in range(96):
        label = ["house", "face"][number % 2]
        eeg = random.normal(0, 10, (3, 32)).astype(np.float32)
        eeg[1] += (15 if label == "face" else -15) * np.sin(np.linspace(0, 2 * np.pi, 32))
        about = {"ch_names": ["A", "B", "C"], "sfreq": 64.0, "variant": "1-30 Hz"}
        extra = about | {"recording": f"run{number // 24}"}
        trials.append(
            Trial(f"t{number}", eeg=eeg, reference=CAPTIONS[label], true_label=label, extra=extra)
        )
    return trials


@pytest.fixture(scope="session")
def latent_trials(eeg_trials):
    return [replace(trial, eeg=None, latent=trial.eeg[1], extra={}) for trial in eeg_trials]


@pytest.fixture(scope="session")
def eeg_frontend(tmp_path_factory, eeg_trials, quick):
    """The folder of a front end that was trained on the first 72 of `eeg_trials`."""
    folder = tmp_path_factory.mktemp("frontend")
    train_frontend(eeg_trials[:72], folder, quick(epochs=12))
    return folder
