"""The signal that an encoder was trained on, and fitting other trials to it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from synapse.errors import InputError
from synapse.trials import Trial

MAX_GAIN = 50.0  # people and amplifiers differ by less, units by more
_MAX_SAMPLED_TRIALS = 500


@dataclass(frozen=True)
class Signal:
    """The layout of a trial's `eeg`, and each channel's median and robust deviation."""

    n_chans: int
    n_times: int
    ch_names: list[str] | None = None
    sfreq: float | None = None
    variant: str | None = None  # how the data was filtered and cut
    centre: list[float] | None = None
    scale: list[float] | None = None
    normalised: bool = True

    @classmethod
    def of(cls, trial: Trial) -> Self:
        assert trial.eeg is not None
        names, rate, variant = map(trial.extra.get, ("ch_names", "sfreq", "variant"))
        if isinstance(names, str):
            names = names.split(",")
        n_chans, n_times = trial.eeg.shape
        if names is not None and len(names) != n_chans:
            raise InputError(f"Trial {trial.id} has {n_chans} channels but {len(names)} ch_names.")
        if rate is not None and not (isinstance(rate, int | float) and rate > 0):
            raise InputError(f"Trial {trial.id}: sfreq must be a positive number, not {rate!r}.")
        names = None if names is None else [str(name).strip() for name in names]
        return cls(n_chans, n_times, names, rate, variant or None)

    def measured_on(self, trials: Sequence[Trial]) -> Self:
        """With the statistics of these trials. A flat channel gets a scale of 0 and is ignored."""
        centre, scale = _statistics(self._stack(trials[:: 1 + len(trials) // _MAX_SAMPLED_TRIALS]))
        if not scale.any():
            raise InputError("Every channel is flat, so there is nothing to learn from.")
        if not scale.all():
            names = self.ch_names or [str(number) for number in range(1, self.n_chans + 1)]
            flat = ", ".join(np.array(names)[scale == 0])
            print(f"Flat channels, which the encoder will ignore: {flat}.", file=sys.stderr)
        return replace(self, centre=centre.tolist(), scale=scale.tolist())

    def check(self, trials: Sequence[Trial]) -> None:
        """Refuse trials whose amplitude says that they are in another unit."""
        assert self.scale is not None
        _, scale = _statistics(self._stack(trials[:: 1 + len(trials) // _MAX_SAMPLED_TRIALS]))
        found, trained = (
            np.median(s[s > 0]) if s.any() else 0 for s in (scale, np.array(self.scale))
        )
        if not trained / MAX_GAIN < found < trained * MAX_GAIN:
            raise InputError(
                f"This EEG has a typical amplitude of {found:.3g}, but the front end was trained "
                f"on {trained:.3g}. Give it in the same unit, and not rescaled."
            )

    def batch(self, trials: Sequence[Trial]) -> np.ndarray:
        """What the encoder takes: float32 (trials, n_chans, n_times)."""
        eeg = self._stack(trials)
        if not self.normalised:
            return eeg
        centre, scale = np.array([self.centre, self.scale], np.float32)[..., None]
        scaled: np.ndarray = (eeg - centre) / np.where(scale > 0, scale, np.inf)
        # A channel that is noisier than usual in a trial, as in a blink, counts for less there.
        scaled /= np.square(scaled).mean(2, keepdims=True).clip(min=1)
        return scaled

    def _stack(self, trials: Sequence[Trial]) -> np.ndarray:
        return np.stack([self._conform(trial) for trial in trials], dtype=np.float32)

    def _conform(self, trial: Trial) -> np.ndarray:
        given, eeg = Signal.of(trial), np.asarray(trial.eeg)
        if given.variant and self.variant and given.variant != self.variant:
            raise InputError(
                f"Trial {trial.id} is '{given.variant}', but the front end takes '{self.variant}'. "
                "Prepare both in the same way."
            )
        if given.ch_names and self.ch_names and given.ch_names != self.ch_names:
            eeg = eeg[channel_rows(given.ch_names, self.ch_names, f"Trial {trial.id}")]
        if given.sfreq and self.sfreq and given.sfreq != self.sfreq:
            seconds = given.n_times / given.sfreq, self.n_times / self.sfreq
            if abs(seconds[0] - seconds[1]) > 1 / min(given.sfreq, self.sfreq):
                raise InputError(
                    f"Trial {trial.id} lasts {seconds[0]:.3g} s at {given.sfreq:g} Hz, but the "
                    f"front end takes {seconds[1]:.3g} s at {self.sfreq:g} Hz."
                )
            from scipy.signal import resample_poly

            eeg = resample_poly(eeg, self.n_times, given.n_times, axis=1, padtype="mean")
        if eeg.shape != (self.n_chans, self.n_times):
            raise InputError(
                f"Trial {trial.id} has eeg of {eeg.shape[0]} channels x {eeg.shape[1]} samples, "
                f"but the front end takes {self.n_chans} x {self.n_times}."
            )
        if not np.isfinite(eeg).all():
            raise InputError(f"Trial {trial.id}: eeg holds NaN or infinity.")
        return eeg


def channel_rows(found: Sequence[str], wanted: Sequence[str], owner: str) -> list[int]:
    """Where each wanted channel is among those found, in any letter case."""
    rows = {name.casefold(): row for row, name in enumerate(found)}
    if missing := [name for name in wanted if name.casefold() not in rows]:
        raise InputError(
            f"{owner} lacks the channels {', '.join(missing)}. It has {', '.join(found)}."
        )
    return [rows[name.casefold()] for name in wanted]


def _statistics(eeg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, centre, high = np.percentile(eeg, [25, 50, 75], axis=(0, 2))
    return centre, (high - low) / 1.349  # a normal distribution's quartile range
