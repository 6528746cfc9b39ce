"""95% intervals of a mean over trials that share stimuli, subjects and recordings."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

MIN_UNITS = 5  # fewer stimuli, subjects or recordings are the design itself, not a sample
_MANY_STIMULI = 20
_MOST_DEGREES = 1000


class Estimate(NamedTuple):
    """A mean and its interval. Too few trials or stimuli give no interval."""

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
        """The mean at each group of positions, none of which is empty or has a NaN.

        The interval is Student's over trials, widened by what each shared factor adds to it.
        """
        factors = np.arange(len(values)), self.stimuli, self.subjects, self.recordings
        ranges = [_range_of_means(values, units) for units in factors]
        samples_stimuli = self.stimuli.max() + 1 >= _MANY_STIMULI

        def estimate(chosen: np.ndarray) -> Estimate:
            mean = float(values[chosen].mean())
            alone, by_stimulus, *by_source = (
                self._squared_margin(values[chosen] - mean, units[chosen], reach)
                for units, reach in zip(factors, ranges, strict=True)
            )
            if alone is None or (by_stimulus is None and samples_stimuli):
                return Estimate(mean, None, None)
            added = max((squared or 0) - alone for squared in (alone, *by_source))
            margin = (max(alone, by_stimulus or 0) + added) ** 0.5
            return Estimate(mean, mean - margin, mean + margin)

        return list(map(estimate, groups))

    def _squared_margin(self, centred: np.ndarray, units: np.ndarray, reach: float) -> float | None:
        """Cluster-robust, with the small-sample correction CR2. Unequal units count as fewer."""
        _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
        if len(sizes) < MIN_UNITS:
            return None
        shares, tail = sizes / len(centred), 0.025 / self.rows
        variance = (np.square(np.bincount(unit, centred) / len(centred)) / (1 - shares)).sum()
        if self.crossvalidated:  # each of two trials trained the model that scored the other,
            variance *= 2  # so a chance likeness between them counts twice
        degrees = min(max(round(1 / np.square(shares).sum()), MIN_UNITS) - 1, _MOST_DEGREES)
        # A few equal values have no spread, yet prove little. Wilson's bound allows for that.
        z = student_quantile(_MOST_DEGREES, tail)
        least = reach * z**2 / (len(sizes) + z**2)
        return float(max(student_quantile(degrees, tail) ** 2 * variance, least**2))


def _range_of_means(values: np.ndarray, units: np.ndarray) -> float:
    """How far apart the means of two units can lie, as the whole run shows."""
    known = ~np.isnan(values)
    sums, counts = np.bincount(units[known], values[known]), np.bincount(units[known])
    return float(np.ptp(sums[counts > 0] / counts[counts > 0]))


@lru_cache(maxsize=4096)
def student_quantile(degrees: int, tail: float) -> float:
    """The t with `tail` of the distribution above it. If t = √n cot θ, θ has density sinⁿ⁻¹ θ."""
    edges = np.linspace(0, np.pi / 2, 4001)
    mass = np.cumsum(np.sin(edges[1:] - edges[1] / 2) ** (degrees - 1))
    return float(np.sqrt(degrees) / np.tan(np.interp(2 * tail * mass[-1], mass, edges[1:])))
