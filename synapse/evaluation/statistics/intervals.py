"""95% intervals of a mean over trials that share stimuli, subjects and recordings."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

MIN_UNITS = 5  # fewer stimuli, subjects or recordings are the design itself, not a sample
_LEAST_P = 1e-8
_MANY_STIMULI = 20
_MOST_DEGREES = 1000
_ANGLES = np.linspace(0, np.pi / 2, 4001)


class Estimate(NamedTuple):
    """A mean and its 95% interval.

    Attributes:
        mean: NaN if there were no values.
        low: None, as is `high`, where there are too few trials or stimuli for an interval.
        high: The interval's upper end.
    """

    mean: float
    low: float | None
    high: float | None


def codes(names: Sequence[Hashable]) -> np.ndarray:
    """(n,): equal names get equal numbers, which do not depend on their order."""
    places = {name: place for place, name in enumerate(sorted(set(names), key=repr))}
    return np.array([places[name] for name in names], np.intp)


@dataclass(frozen=True)
class Design:
    """What the trials share, as `codes` (trials,)."""

    stimuli: np.ndarray
    subjects: np.ndarray
    recordings: np.ndarray
    crossvalidated: bool = False
    rows: int = 1  # of a table whose intervals are to hold all at once

    def for_rows(self, rows: int) -> Self:
        return replace(self, rows=max(1, rows))

    def estimate(self, values: np.ndarray) -> Estimate:
        """The mean of `values` (trials,), where NaN marks a trial that has none."""
        return self.estimates(values, [np.flatnonzero(~np.isnan(values))])[0]

    def estimates(self, values: np.ndarray, groups: Sequence[np.ndarray]) -> list[Estimate]:
        """The mean at each group of positions, none of which is empty or has a NaN."""
        tail = 0.025 / self.rows
        return [
            Estimate(mean, mean - margin(tail), mean + margin(tail))
            if margin
            else Estimate(mean, None, None)
            for mean, margin in self._margins(values, groups)
        ]

    def p_value(self, values: np.ndarray) -> float | None:
        """Two-sided, of a mean of zero: the level at which the interval would just reach it."""
        [(mean, margin)] = self._margins(values, [np.flatnonzero(~np.isnan(values))])
        if margin is None:
            return None
        low, high = _LEAST_P, 1.0
        for _ in range(18):
            middle = (low * high) ** 0.5
            is_clear = abs(mean) > max(margin(middle / 2), 1e-9)
            low, high = (low, middle) if is_clear else (middle, high)
        return high

    def _margins(
        self, values: np.ndarray, groups: Sequence[np.ndarray]
    ) -> Iterator[tuple[float, Callable[[float], float] | None]]:
        """Each group's mean, and its margin for any tail."""
        factors = np.arange(len(values)), self.stimuli, self.subjects, self.recordings
        ranges = [_range_of_means(values, units) for units in factors]
        samples_stimuli = self.stimuli.max() + 1 >= _MANY_STIMULI
        for chosen in groups:
            mean = float(values[chosen].mean())
            if len(chosen) < MIN_UNITS:
                yield mean, None
                continue
            spreads = [
                self._spread(values[chosen] - mean, units[chosen], reach)
                for units, reach in zip(factors, ranges, strict=True)
            ]
            is_known = spreads[1] or not samples_stimuli
            yield mean, partial(_margin, spreads) if is_known else None

    def _spread(self, centred: np.ndarray, units: np.ndarray, reach: float) -> "_Spread | None":
        """Cluster-robust, with the small-sample correction CR2. Unequal units count as fewer."""
        sizes = np.bincount(units)
        present = np.flatnonzero(sizes)
        if len(present) < MIN_UNITS:
            return None
        shares, sums = sizes[present] / len(centred), np.bincount(units, centred)[present]
        variance = (np.square(sums / len(centred)) / (1 - shares)).sum()
        if self.crossvalidated:  # each of two trials trained the model that scored the other,
            variance *= 2  # so a chance likeness between them counts twice
        degrees = min(max(round(1 / np.square(shares).sum()), MIN_UNITS) - 1, _MOST_DEGREES)
        return _Spread(float(variance), degrees, len(present), reach)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected so that the chance of any false finding among them is at most their level."""
    ordered = sorted(p for p in p_values if p is not None)
    steps = accumulate((p * (len(ordered) - rank) for rank, p in enumerate(ordered)), max)
    corrected = dict(zip(ordered, steps, strict=True))
    return [None if p is None else float(f"{min(1, corrected[p]):.3g}") for p in p_values]


class _Spread(NamedTuple):
    """Of a mean, over the units of one factor."""

    variance: float
    degrees: int
    units: int
    reach: float

    def squared_margin(self, tail: float) -> float:
        # A few equal values have no spread, yet prove little. Wilson's bound allows for that.
        z = student_quantile(_MOST_DEGREES, tail)
        least = self.reach * z**2 / (self.units + z**2)
        return max(student_quantile(self.degrees, tail) ** 2 * self.variance, least**2)


def _margin(spreads: Sequence[_Spread | None], tail: float) -> float:
    """Student's over trials, widened by what each shared factor adds to it."""
    alone, by_stimulus, *by_source = (s.squared_margin(tail) if s else 0 for s in spreads)
    return math.sqrt(max(alone, by_stimulus) + max(alone, *by_source) - alone)


def _range_of_means(values: np.ndarray, units: np.ndarray) -> float:
    """How far apart the means of two units can lie, as the whole run shows."""
    known = ~np.isnan(values)
    sums, counts = np.bincount(units[known], values[known]), np.bincount(units[known])
    return float(np.ptp(sums[counts > 0] / counts[counts > 0]))


@lru_cache(maxsize=4096)
def student_quantile(degrees: int, tail: float) -> float:
    """The t with `tail` of the distribution above it. If t = √n cot θ, θ has density sinⁿ⁻¹ θ."""
    mass = _mass(degrees)
    return float(np.sqrt(degrees) / np.tan(np.interp(2 * tail * mass[-1], mass, _ANGLES[1:])))


@lru_cache(maxsize=64)
def _mass(degrees: int) -> np.ndarray:
    return np.cumsum(np.sin(_ANGLES[1:] - _ANGLES[1] / 2) ** (degrees - 1))
