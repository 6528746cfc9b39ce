"""The encoders that are torch modules: building, loading and applying them."""

import json
import pkgutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import mne
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from synapse.errors import InputError
from synapse.frontend.channelnet import ChannelNet
from synapse.frontend.encoders import EncoderConfig, FrozenEncoder
from synapse.recordings.imagenet_eeg import CLASSES
from synapse.recordings.signals import Signal
from synapse.trials import Trial

FEATURES = 128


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
            f"Cannot import the encoder {name} ({error}). Give templates, eegnet, channelnet, the "
            "folder of a Thought2Text checkpoint, or module:Class with the module on PYTHONPATH."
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


class NetworkEncoder(FrozenEncoder):
    """A trained module, on the GPU if there is one."""

    def __init__(self, module: nn.Module, config: EncoderConfig, signal: Signal) -> None:
        super().__init__(config, signal)
        self.module = module.eval()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        module.to(self._device)
        if isinstance(module, ChannelNet):  # the same latents, sooner
            module.to(memory_format=torch.channels_last)

    def arrays(self) -> dict[str, np.ndarray]:
        from synapse.learning.training import arrays_of

        return arrays_of(self.module)

    @torch.inference_mode()
    def _forward(self, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
        eeg = torch.from_numpy(self.signal.batch(trials)).to(self._device)
        latents, logits = (output.cpu() for output in self.module(eeg))
        return latents.numpy(), logits.softmax(1).numpy()


def restore_network(
    config: EncoderConfig, signal: Signal, arrays: Mapping[str, np.ndarray]
) -> NetworkEncoder:
    module = build_encoder(config.name, signal, config.n_outputs, len(config.classes))
    state = {name: torch.from_numpy(array) for name, array in arrays.items()}
    _load_state(module, state, f"The encoder {config.name}")
    return NetworkEncoder(module, config, signal)


def load_thought2text(folder: Path, signal: Signal) -> NetworkEncoder:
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
    return NetworkEncoder(module, config, replace(signal, normalised=False))


def _load_state(module: nn.Module, state: Mapping[str, Tensor], what: str) -> None:
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{what} does not fit its weights: {problem:.300}") from error
