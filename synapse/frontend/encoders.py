"""Building, loading and applying EEG encoders."""

import json
import pkgutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from synapse.errors import InputError
from synapse.frontend.channelnet import ChannelNet
from synapse.recordings.imagenet_eeg import CLASSES
from synapse.recordings.signals import Signal
from synapse.settings import SynapseSettings
from synapse.trials import Trial
from synapse_common.progress import progress

FEATURES = 128
_VALUES_IN_A_BATCH = 1 << 19


class WithHeads(nn.Module):
    """Any module that gives features, with linear heads for the latent and for the class."""

    def __init__(self, body: nn.Module, n_outputs: int, n_classes: int) -> None:
        super().__init__()
        self.body = body
        self.projector = nn.Linear(FEATURES, n_outputs)
        self.classifier = nn.Linear(FEATURES, n_classes)
        # Random heads would drown the faint signal of EEG in their own error at the start.
        nn.init.zeros_(self.projector.weight)
        nn.init.zeros_(self.classifier.weight)

    def forward(self, eeg: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(eeg)
        return self.projector(features), self.classifier(features)


Encoder = ChannelNet | WithHeads


@contextmanager
def _quietly() -> Iterator[None]:
    """Braindecode warns about its own code, and through MNE's log on standard output."""
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("ERROR"):
        yield


@_quietly()
def build_encoder(name: str, signal: Signal, n_outputs: int, n_classes: int) -> Encoder:
    """A module from EEG (batch, n_chans, n_times) to latents (batch, n_outputs) and logits."""
    n_chans, n_times, n_classes = signal.n_chans, signal.n_times, max(1, n_classes)
    if name == "channelnet":
        return ChannelNet(n_chans, n_times, n_outputs, n_classes)
    try:
        factory = _eegnet(signal) if name == "eegnet" else pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        if name == "eegnet":
            raise
        raise InputError(
            f"Cannot import the encoder {name} ({error}). Give eegnet, channelnet, the folder "
            "of a Thought2Text checkpoint, or module:Class with the module on PYTHONPATH."
        ) from error
    try:
        body = factory(n_chans=n_chans, n_times=n_times, n_outputs=FEATURES).eval()
        found = tuple(body(torch.zeros(2, n_chans, n_times)).shape)
    except (TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"The encoder {name} cannot be built for {n_chans} channels x {n_times} samples: "
            + " ".join(str(error).split())
        ) from error
    if found != (2, FEATURES):
        raise InputError(f"The encoder {name} gives the shape {found}, not {(2, FEATURES)}.")
    return WithHeads(body, n_outputs, n_classes)


def _eegnet(signal: Signal) -> Callable[..., nn.Module]:
    """EEGNet with short kernels and 30 ms of pooling, since evoked peaks are brief."""
    from braindecode.models import EEGNet

    step = max(1, round((signal.sfreq or 128) / 32))
    return partial(
        EEGNet,
        kernel_length=4 * step,
        pool1_kernel_size=step,
        depthwise_kernel_length=4,
        pool2_kernel_size=1,
        drop_prob=0.5,
    )


@dataclass(frozen=True)
class EncoderConfig:
    """What rebuilds an encoder, beside its `Signal`."""

    name: str
    n_outputs: int
    classes: list[str]


class FrozenEncoder:
    """A trained encoder, on the GPU if there is one."""

    def __init__(self, module: nn.Module, config: EncoderConfig, signal: Signal) -> None:
        self.module, self.config, self.signal = module.eval(), config, signal
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        module.to(self._device)
        if isinstance(module, ChannelNet):  # the same latents, sooner
            module.to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def encode(self, trials: Sequence[Trial]) -> list[Trial]:
        """The trials with a latent and, if the encoder knows classes, a label."""
        self.signal.check(trials)
        size = max(1, _VALUES_IN_A_BATCH // (self.signal.n_chans * self.signal.n_times))
        encoded = []
        with progress("Encoding", total=len(trials), unit="trial") as bar:
            for start in range(0, len(trials), size):
                batch = trials[start : start + size]
                eeg = torch.from_numpy(self.signal.batch(batch)).to(self._device)
                latents, logits = (output.cpu() for output in self.module(eeg))
                for trial, latent, shares in zip(batch, latents, logits.softmax(1), strict=True):
                    encoded.append(replace(trial, latent=latent.numpy(), **self._label(shares)))
                bar.update(len(batch))
        return encoded

    def _label(self, shares: Tensor) -> dict[str, Any]:
        if not self.config.classes:
            return {}
        best = int(shares.argmax())
        return {"label": self.config.classes[best], "label_confidence": shares[best].item()}


class _Trusted(SynapseSettings):
    encoder: str | None = None


def restore_encoder(
    stored: Mapping[str, Any], signal: Signal, arrays: Mapping[str, np.ndarray]
) -> FrozenEncoder:
    """The encoder of a saved front end. The folder alone cannot have a module imported."""
    config = EncoderConfig(**stored)
    library, _, model = config.name.partition(":")
    from_braindecode = library == "braindecode.models" and model.isalnum()
    if not from_braindecode and config.name not in (
        "eegnet",
        "channelnet",
        _Trusted.load().encoder,
    ):
        raise InputError(
            f"This front end runs the code of {config.name}. "
            f"If you trust it, set SYNAPSE_ENCODER={config.name}."
        )
    module = build_encoder(config.name, signal, config.n_outputs, len(config.classes))
    state = {
        name.removeprefix("encoder."): torch.from_numpy(array)
        for name, array in arrays.items()
        if name.startswith("encoder.")
    }
    _load_state(module, state, f"The encoder {config.name}")
    return FrozenEncoder(module, config, signal)


def load_thought2text(folder: Path, signal: Signal) -> FrozenEncoder:
    """A Thought2Text ChannelNet, for EEG that looks like `signal` and is not normalised again."""
    try:
        stored = json.loads((folder / "config.json").read_bytes())
        state = safetensors.torch.load_file(folder / "model.safetensors")
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{folder} is not a Thought2Text checkpoint, which is config.json and "
            f"model.safetensors: {error}"
        ) from error
    shape = stored.get("input_height", 128), stored.get("input_width", 440)
    if shape != (signal.n_chans, signal.n_times):
        raise InputError(
            f"{folder} takes {shape[0]} channels x {shape[1]} samples, "
            f"but the trials have {signal.n_chans} x {signal.n_times}."
        )
    n_outputs, n_classes = stored.get("embedding_size", 512), stored.get("num_classes", 40)
    module = ChannelNet(*shape, n_outputs, n_classes)
    if n_classes != len(CLASSES):  # the checkpoint does not name its classes
        module.classifier = nn.Linear(n_outputs, 1)
        state |= module.classifier.state_dict(prefix="classifier.")
    _load_state(module, state, str(folder))
    classes = list(CLASSES.values()) if n_classes == len(CLASSES) else []
    config = EncoderConfig("channelnet", n_outputs, classes)
    return FrozenEncoder(module, config, replace(signal, normalised=False))


def _load_state(module: nn.Module, state: Mapping[str, Tensor], what: str) -> None:
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{what} does not fit its weights: {problem:.300}") from error
