"""A trained EEG encoder of either kind. Only a network imports torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from synapse.errors import InputError
from synapse.frontend import templates
from synapse.frontend.templates.model import Templates
from synapse.recordings.signals import Signal
from synapse.settings import SynapseSettings
from synapse.trials import Trial
from synapse_common.progress import progress

_VALUES_IN_A_BATCH = 1 << 19


@dataclass(frozen=True)
class EncoderConfig:
    """What rebuilds an encoder, beside its `Signal`."""

    name: str
    n_outputs: int
    classes: list[str]


class FrozenEncoder(ABC):
    def __init__(self, config: EncoderConfig, signal: Signal) -> None:
        self.config, self.signal = config, signal

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore_encoder` takes."""

    @abstractmethod
    def _forward(self, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
        """`outputs` for one batch."""

    def outputs(self, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
        """Latents (trials, n_outputs), and each class's probability (trials, classes)."""
        self.signal.check(trials)
        size = max(1, _VALUES_IN_A_BATCH // (self.signal.n_chans * self.signal.n_times))
        results = []
        with progress("Encoding", total=len(trials), unit="trial") as bar:
            for start in range(0, len(trials), size):
                results.append(self._forward(batch := trials[start : start + size]))
                bar.update(len(batch))
        latents, shares = map(np.concatenate, zip(*results, strict=True))
        return latents, shares

    def encode(self, trials: Sequence[Trial]) -> list[Trial]:
        """The trials with a latent and, if the encoder knows classes, a label."""
        if not trials:
            return []
        return [
            replace(trial, latent=latent, **self._label(shares))
            for trial, latent, shares in zip(trials, *self.outputs(trials), strict=True)
        ]

    def _label(self, shares: np.ndarray) -> dict[str, Any]:
        if not self.config.classes:
            return {}
        best = int(shares.argmax())
        return {"label": self.config.classes[best], "label_confidence": shares[best].item()}


class TemplateEncoder(FrozenEncoder):
    def __init__(self, model: Templates, config: EncoderConfig, signal: Signal) -> None:
        super().__init__(config, signal)
        self._model = model

    @classmethod
    def fit(cls, trials: Sequence[Trial], signal: Signal) -> Self:
        """For trials in which `templates.obstacle` finds none."""
        names, numbers = templates.classes_of(trials)
        model = Templates.fit(trials, numbers, signal)
        labels = names if templates.by_label(trials) else []
        return cls(model, EncoderConfig(templates.NAME, model.n_outputs, labels), signal)

    def arrays(self) -> dict[str, np.ndarray]:
        return self._model.arrays()

    def _forward(self, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
        return self._model.outputs(trials, self.signal)


def restore_encoder(
    config: EncoderConfig, signal: Signal, arrays: Mapping[str, np.ndarray]
) -> FrozenEncoder:
    if config.name == templates.NAME:
        return TemplateEncoder(Templates.restore(arrays), config, signal)
    from synapse.frontend.networks import restore_network

    return restore_network(config, signal, arrays)


class _Trusted(SynapseSettings):
    encoder: str | None = None


def require_trusted(name: str) -> None:
    """A front end's folder alone cannot have a module imported."""
    library, _, model = name.partition(":")
    if library == "braindecode.models" and model.isalnum():
        return
    if name not in (templates.NAME, "eegnet", "channelnet", _Trusted.load().encoder):
        raise InputError(
            f"This front end runs the code of {name}. If you trust it, set SYNAPSE_ENCODER={name}."
        )
