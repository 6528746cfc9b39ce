"""The signal that an encoder was trained on, and fitting other trials to it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from synapse.errors import InputError
from synapse.recordings import likeness
from synapse.recordings.channels import (
    CHOSEN,
    TRIGGER,
    describe_channels,
    eeg_rows,
    is_trigger,
    kind_by_name,
    no_eeg,
    without_triggers,
)
from synapse.recordings.origins import ORIGIN
from synapse.trials import Trial
from synapse_common.messages import say

NOISE_CONTROL = "noise_control"  # in a trial's extra: it is unlike the training data on purpose
MAX_GAIN = 50.0  # people and amplifiers differ by less, units by more
_MAX_SAMPLED_TRIALS = 500
_JUDGED_TOGETHER = 32
_FEWEST_JUDGED = 8
_WINDOW = re.compile(r" Hz, (-?\d+\.?\d*) to \S+ s$")  # in the variant of a recording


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
    # Version 0.1.0 did not record these.
    start: float | None = None  # seconds from the event
    offset: float | None = None
    power_shares: list[float] | None = None

    def __post_init__(self) -> None:
        for name, scale in zip(self.ch_names or (), self.scale or (), strict=False):
            if scale and is_trigger(name):
                say(
                    f"This front end learnt from the trigger channel {name}, which is now "
                    "withheld from it. Train it again with --overwrite, and discard its results."
                )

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
        return cls(n_chans, n_times, names, rate, variant or None, start=_first_time(trial, rate))

    def measured_on(self, trials: Sequence[Trial]) -> Self:
        """With the statistics of these trials. A flat channel gets a scale of 0 and is ignored."""
        names, are_chosen = self.ch_names or [], trials[0].extra.get(CHOSEN)
        kinds = {name: kind_by_name(name) for name in names}
        if left := {n: k for n, k in kinds.items() if k and (k == TRIGGER or not are_chosen)}:
            if not (kept := [name for name in names if name not in left]):
                raise no_eeg(f"Trial {trials[0].id}", names)
            say(describe_channels(kept, left))
            return replace(self, n_chans=len(kept), ch_names=kept).measured_on(trials)
        eeg = self.stack(trials[:: 1 + len(trials) // _MAX_SAMPLED_TRIALS])
        centre, scale = _statistics(eeg)
        if not scale.any():
            raise InputError("Every channel is flat, so there is nothing to learn from.")
        if not scale.all():
            names = self.ch_names or [str(number) for number in range(1, self.n_chans + 1)]
            flat = ", ".join(np.array(names)[scale == 0])
            say(f"Flat channels, which the encoder will ignore: {flat}.")
        measured = replace(
            self,
            centre=centre.tolist(),
            scale=scale.tolist(),
            offset=likeness.typical_offset(eeg[:, scale > 0]),
            power_shares=likeness.power_shares(eeg[:, scale > 0]).tolist(),
        )
        measured._require_like_filters(trials)  # of one another, before any time goes on training
        return measured

    def check(self, trials: Sequence[Trial]) -> None:
        """Refuse trials that are in another unit than the training data, or filtered otherwise."""
        assert self.scale is not None
        _, scale = _statistics(self.stack(trials[:: 1 + len(trials) // _MAX_SAMPLED_TRIALS]))
        found, trained = (
            np.median(s[s > 0]) if s.any() else 0 for s in (scale, np.array(self.scale))
        )
        if not trained / MAX_GAIN < found < trained * MAX_GAIN:
            raise InputError(
                f"This EEG has a typical amplitude of {found:.3g}, but the front end was trained "
                f"on {trained:.3g}. Give it in the same unit, and not rescaled."
            )
        self._require_like_filters(trials)
        self._require_whole_band(trials)

    def batch(self, trials: Sequence[Trial]) -> np.ndarray:
        """What the encoder takes: float32 (trials, n_chans, n_times)."""
        eeg = self.stack(trials)
        if not self.normalised:
            return eeg
        centre, scale = np.array([self.centre, self.scale], np.float32)[..., None]
        scaled: np.ndarray = (eeg - centre) / np.where(scale > 0, scale, np.inf)
        # A channel that is noisier than usual in a trial, as in a blink, counts for less there.
        scaled /= np.square(scaled).mean(2, keepdims=True).clip(min=1)
        return scaled

    def stack(self, trials: Sequence[Trial]) -> np.ndarray:
        return np.stack([self._conform(trial) for trial in trials], dtype=np.float32)

    def _require_like_filters(self, trials: Sequence[Trial]) -> None:
        """Judge by their EEG the trials that no variant vouches for."""
        assert self.centre is not None and self.scale is not None
        shares = likeness.stated_shares(self.variant, self.n_times, self.sfreq)
        shares = np.array(self.power_shares) if self.power_shares else shares
        for group in self._unvouched(trials):
            eeg = self.stack(group)
            difference = likeness.offset_difference(eeg, self.centre, self.scale, self.offset)
            if not difference and shares is not None:
                used = eeg[:, np.array(self.scale) > 0]
                difference = likeness.band_difference(used, shares, self.sfreq)
            if difference:
                raise InputError(
                    f"The EEG from trial {group[0].id} on was not prepared as the front end's "
                    f"training data{f' ({self.variant})' if self.variant else ''}: {difference}. "
                    "Filter the recordings alike before cutting them, as `synapse epochs` does, "
                    "or train on trials that are all prepared like these. If they are alike "
                    "already, give both the same variant."
                )

    def _require_whole_band(self, trials: Sequence[Trial]) -> None:
        """Our filter cannot restore what an earlier one took, and a file need not tell of that."""
        recordings: dict[str | None, list[Trial]] = defaultdict(list)
        for trial in trials:
            if ORIGIN in trial.extra and NOISE_CONTROL not in trial.extra and self.power_shares:
                recordings[trial.recording].append(trial)
        for name, cut in recordings.items():
            if len(cut) < _FEWEST_JUDGED:
                continue
            used = self.stack(cut[:: 1 + len(cut) // _JUDGED_TOGETHER])[:, np.array(self.scale) > 0]
            shares = np.array(self.power_shares)
            if lost := likeness.band_difference(used, shares, self.sfreq, only_lost=True):
                raise InputError(
                    f"{name or 'This EEG'} seems to have been filtered before: {lost}. "
                    f"The front end takes {self.variant}, so give it as it was recorded."
                )

    def _unvouched(self, trials: Sequence[Trial]) -> Iterator[list[Trial]]:
        """Short runs of trials of one origin, so that one odd recording is not lost among many."""
        origins: dict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            variant, recording = map(trial.extra.get, ("variant", "recording"))
            if not (self.variant and variant == self.variant) and NOISE_CONTROL not in trial.extra:
                origins[f"{variant, recording, trial.subject}"].append(trial)
        for origin in origins.values():
            for rows in np.array_split(range(len(origin)), len(origin) // _JUDGED_TOGETHER or 1):
                yield [origin[row] for row in rows]

    def _conform(self, trial: Trial) -> np.ndarray:
        given, eeg = Signal.of(trial), np.asarray(trial.eeg)
        if given.variant and self.variant and given.variant != self.variant:
            raise InputError(
                f"Trial {trial.id} is '{given.variant}', but the front end takes '{self.variant}'. "
                "Prepare both in the same way."
            )
        eeg = self._channels(eeg, given.ch_names, f"Trial {trial.id}")
        if given.sfreq and self.sfreq and given.sfreq != self.sfreq:
            seconds = given.n_times / given.sfreq, self.n_times / self.sfreq
            if abs(seconds[0] - seconds[1]) > 1 / min(given.sfreq, self.sfreq):
                raise InputError(
                    f"Trial {trial.id} lasts {seconds[0]:.3g} s at {given.sfreq:g} Hz, but the "
                    f"front end takes {seconds[1]:.3g} s at {self.sfreq:g} Hz."
                )
            from scipy.signal import resample_poly

            eeg = resample_poly(eeg, self.n_times, given.n_times, axis=1, padtype="mean")
        found, wanted = given._window_start(), self._window_start()
        if found is not None and wanted is not None:
            sample = 1 / min(given.sfreq or np.inf, self.sfreq or np.inf)
            if abs(found - wanted) > sample + 1e-3:
                raise InputError(
                    f"Trial {trial.id} starts {found:.3g} s from its event, but the front end "
                    f"takes trials that start at {wanted:.3g} s. Cut both in the same way."
                )
        if eeg.shape != (self.n_chans, self.n_times):
            aside = " besides its triggers" if any(map(is_trigger, given.ch_names or ())) else ""
            raise InputError(
                f"Trial {trial.id} has eeg of {eeg.shape[0]} channels x {eeg.shape[1]} samples"
                f"{aside}, but the front end takes {self.n_chans} x {self.n_times}."
            )
        if not np.isfinite(eeg).all():
            raise InputError(f"Trial {trial.id}: eeg holds NaN or infinity.")
        return eeg

    def _window_start(self) -> float | None:
        window = _WINDOW.search(str(self.variant))
        return float(window[1]) if window else self.start

    def _channels(self, eeg: np.ndarray, names: list[str] | None, owner: str) -> np.ndarray:
        """The rows that the encoder takes. Where an old one expects a trigger, it gets a blank."""
        own = self.ch_names or []
        wanted = without_triggers(own)
        if names is None and len(eeg) == len(own):
            names = own
        if names is not None and names != wanted:
            in_order = without_triggers(names) == wanted  # then two may even share a name
            eeg = eeg[eeg_rows(names, () if in_order else wanted, owner)]
        if len(eeg) == len(wanted) < len(own):
            assert self.centre is not None
            blank = np.repeat(np.array(self.centre, np.float32)[:, None], eeg.shape[1], axis=1)
            blank[eeg_rows(own, (), owner)] = eeg
            return blank
        return eeg


def with_channels(trials: Sequence[Trial], channels: Sequence[str]) -> list[Trial]:
    """The trials with only these `channels` in their `eeg`."""

    def narrowed(trial: Trial) -> Trial:
        if trial.eeg is None or not (names := Signal.of(trial).ch_names):
            raise InputError(f"--channels needs eeg with ch_names, which trial {trial.id} lacks.")
        rows = eeg_rows(names, channels, f"Trial {trial.id}")
        extra = {**trial.extra, "ch_names": [names[row] for row in rows], CHOSEN: True}
        return replace(trial, eeg=trial.eeg[rows], extra=extra)

    return list(map(narrowed, trials))


def _first_time(trial: Trial, rate: float | None) -> float | None:
    """Where a trial starts, if its `times` are seconds, one for each sample."""
    assert trial.eeg is not None
    times = np.asarray(trial.extra.get("times", ()))
    if not rate or times.dtype.kind != "f" or times.shape != trial.eeg.shape[1:]:
        return None
    return float(times[0]) if abs(np.ptp(times) * rate - len(times) + 1) < 1 else None


def _statistics(eeg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, centre, high = np.percentile(eeg, [25, 50, 75], axis=(0, 2))
    return centre, (high - low) / 1.349  # a normal distribution's quartile range
