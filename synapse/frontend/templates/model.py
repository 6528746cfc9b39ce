"""The evoked response and the rhythms, each weighed by what it tells of unseen trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from synapse.frontend.templates.algebra import softmax
from synapse.frontend.templates.evoked import Evoked
from synapse.frontend.templates.rhythms import Discriminant, Tangents
from synapse.recordings.signals import Signal
from synapse.trials import Trial

_FOLDS = 4
_LEAST_WEIGHT = 0.02  # so that trials are ranked even where the classes cannot be told apart
_MOST_WEIGHT = 1.5  # else trials that are all told apart would make it infinite
_LEAST_GAIN = 3.0  # nats, which noise reaches less than once in a hundred times
_USUAL_EDGE_HERTZ = 35.0
_STRAY_POWER = 1e-3
_DETAILS = 32
_DETAIL_LENGTH = 0.1


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # of the evoked response, and of the rhythms
    priors: np.ndarray  # (classes,), logarithms

    @classmethod
    def fit(cls, logits: np.ndarray, classes: np.ndarray) -> Self:
        """From the logits (2, trials, classes) of trials that neither part was fitted on."""
        from scipy.optimize import minimize

        priors = np.log(np.bincount(classes) / len(classes))

        def loss(weights: np.ndarray) -> float:
            blended = cls(weights, priors).logits(logits)
            right = blended[np.arange(len(classes)), classes]
            return float((np.logaddexp.reduce(blended, axis=1) - right).sum())

        alone, both = (
            minimize(loss, [_LEAST_WEIGHT, 0], bounds=[(_LEAST_WEIGHT, _MOST_WEIGHT), (0, most)])
            for most in (0, _MOST_WEIGHT)
        )
        return cls((both if both.fun < alone.fun - _LEAST_GAIN else alone).x, priors)

    def logits(self, parts: np.ndarray) -> np.ndarray:
        return np.asarray(np.tensordot(self.weights, parts, 1) + self.priors)


@dataclass(frozen=True)
class Templates:
    """From trials to the probability of each class, and a latent that begins with those."""

    evoked: Evoked
    tangents: Tangents
    rhythms: Discriminant
    blend: Blend

    @classmethod
    def fit(cls, trials: Sequence[Trial], classes: np.ndarray, signal: Signal) -> Self:
        """`classes` (trials,) are numbers from 0, each of which occurs `FEWEST_TRIALS` times."""
        from threadpoolctl import threadpool_limits

        sfreq = signal.sfreq or _likely_rate(signal)
        # The matrices are so small that threads would only wait for each other.
        with threadpool_limits(1):
            eeg, scaled = signal.batch(trials), _scaled(trials, signal)
            tangents = Tangents.fit(scaled, sfreq)
            features = tangents.of(scaled)
            folds, unseen = _folds(classes), np.empty((2, len(trials), classes.max() + 1))
            for fold in range(_FOLDS):
                train, test = folds != fold, folds == fold
                evoked = Evoked.fit(eeg[train], classes[train], sfreq)
                rhythms = Discriminant.fit(features[train], classes[train])
                unseen[0, test] = evoked.logits(evoked.series(eeg[test]))
                unseen[1, test] = rhythms.logits(features[test])
            evoked, rhythms = Evoked.fit(eeg, classes, sfreq), Discriminant.fit(features, classes)
            return cls(evoked, tangents, rhythms, Blend.fit(unseen, classes))

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `arrays`."""
        parts = {
            part: kind(*(arrays[f"{part}.{name}"] for name in kind.__annotations__))
            for part, kind in cls.__annotations__.items()
        }
        return cls(**parts)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{part}.{name}": array
            for part, fitted in vars(self).items()
            for name, array in vars(fitted).items()
        }

    @property
    def n_outputs(self) -> int:
        return len(self.blend.priors) + min(_DETAILS, self.evoked.filters[0, 0].size)

    def outputs(self, trials: Sequence[Trial], signal: Signal) -> tuple[np.ndarray, np.ndarray]:
        """Latents (trials, n_outputs) and probabilities (trials, classes)."""
        series = self.evoked.series(signal.batch(trials))
        parts = np.zeros((2, len(trials), len(self.blend.priors)))
        parts[0] = self.evoked.logits(series)
        if self.blend.weights[1]:
            parts[1] = self.rhythms.logits(self.tangents.of(_scaled(trials, signal)))
        shares = softmax(self.blend.logits(parts))
        # Two trials can have the same probabilities, and the leak guards must tell them apart.
        details = series.reshape(len(trials), -1)[:, :_DETAILS]
        details *= _DETAIL_LENGTH / np.linalg.norm(details, axis=1, keepdims=True).clip(1e-30)
        return np.hstack([shares, details]).astype(np.float32), shares


def _likely_rate(signal: Signal) -> float:
    """Where no rate is given, the one at which the signal's power would end as most EEG's does."""
    shares = np.array(signal.power_shares)
    empty = (np.cumsum(shares[::-1]) < _STRAY_POWER).sum()
    return float(_USUAL_EDGE_HERTZ * signal.n_times / max(1, signal.n_times // 2 - empty))


def _scaled(trials: Sequence[Trial], signal: Signal) -> np.ndarray:
    """Unlike `Signal.batch`, this leaves a trial's power as it is."""
    centre, scale = np.array([signal.centre, signal.scale], np.float32)[..., None]
    return np.asarray((signal.stack(trials) - centre) / np.where(scale > 0, scale, np.inf))


def _folds(classes: np.ndarray) -> np.ndarray:
    """Each class in consecutive stretches, since neighbours in time share their noise."""
    folds = np.empty(len(classes), int)
    for number, count in enumerate(np.bincount(classes)):
        folds[classes == number] = np.arange(count) * _FOLDS // count
    return folds
