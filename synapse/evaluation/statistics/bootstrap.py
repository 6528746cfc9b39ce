"""Means with 95% intervals, from drawing whole stimuli again."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from synapse.evaluation.statistics.intervals import MIN_UNITS, Estimate, student_quantile

RESAMPLES = 2000
_DRAWS_AT_ONCE = 1 << 19

Key = TypeVar("Key")


def bootstrap_mean(
    values: ArrayLike, stimuli: Sequence[str] | np.ndarray | None = None, seed: int = 0
) -> Estimate:
    """A mean with its 95% interval, from drawing whole stimuli again.

    Args:
        values: (n,), where NaN marks a trial that has none. For a paired difference, ``a - b``.
        stimuli: (n,), the stimulus of each value. Without it, each value stands alone.
        seed: Fixes the draws.

    Returns:
        The mean, low and high. With fewer than five stimuli, the last two are None.

    Raises:
        ValueError: `values` and `stimuli` differ in length.
    """
    values = np.asarray(values, dtype=float)
    groups = np.arange(len(values)) if stimuli is None else stimuli
    return bootstrap_means({"": values}, groups, seed).get("", Estimate(np.nan, None, None))


def bootstrap_means(
    columns: Mapping[Key, np.ndarray], stimuli: Sequence[str] | np.ndarray, seed: int = 0
) -> dict[Key, Estimate]:
    """The means of several columns (n,) under the same draws.

    NaN marks a trial with no value, and a column with no value at all is left out.
    """
    columns = {key: column for key, column in columns.items() if not np.isnan(column).all()}
    if not columns:
        return {}
    _, group = np.unique(stimuli, return_inverse=True)
    sums = np.column_stack([np.bincount(group, np.nan_to_num(c)) for c in columns.values()])
    counts = np.column_stack([np.bincount(group, ~np.isnan(c)) for c in columns.values()])
    means = sums.sum(axis=0) / counts.sum(axis=0)
    stimuli_with_values = np.count_nonzero(counts, axis=0).tolist()
    bounds = _percentiles(sums, counts, seed)
    return {
        key: _widened(mean, *interval, size)
        for key, mean, interval, size in zip(
            columns, means.tolist(), bounds, stimuli_with_values, strict=True
        )
    }


def _widened(mean: float, low: float, high: float, stimuli: int) -> Estimate:
    """Percentiles take the sample's spread for the truth. Student's t allows for its error."""
    if stimuli < MIN_UNITS:
        return Estimate(mean, None, None)
    factor = student_quantile(stimuli - 1, 0.025) / 1.96 * (stimuli / (stimuli - 1)) ** 0.5
    return Estimate(mean, mean + factor * (low - mean), mean + factor * (high - mean))


def _percentiles(sums: np.ndarray, counts: np.ndarray, seed: int) -> list[tuple[float, float]]:
    """The interval of each column, from its sums and counts (stimuli, columns)."""
    size, totals = len(sums), np.hstack([sums, counts]).T.copy()
    step = max(1, _DRAWS_AT_ONCE // size)
    batches = [range(RESAMPLES)[start : start + step] for start in range(0, RESAMPLES, step)]
    # einsum, as the threads behind `@` stall on many small products when the cores are busy.
    drawn = np.hstack(
        [np.einsum("cs,rs->cr", totals, _times_drawn(size, b, seed)) for b in batches]
    )
    drawn_sums, drawn_counts = np.vsplit(drawn, 2)
    with np.errstate(invalid="ignore"):  # a draw may miss every stimulus that has a value
        ordered = np.sort(drawn_sums / drawn_counts)  # NaN sorts last
    last = np.count_nonzero(~np.isnan(ordered), axis=1) - 1
    tail = np.rint(0.025 * last).astype(int)
    return [
        (float(row[low]), float(row[high]))
        for row, low, high in zip(ordered, tail, last - tail, strict=True)
    ]


@lru_cache(maxsize=16)
def _times_drawn(size: int, resamples: range, seed: int) -> np.ndarray:
    """(resamples, stimuli): how often each resample holds each stimulus."""
    count = len(resamples)
    draws = np.random.default_rng([seed, resamples.start]).integers(size, size=(count, size))
    cells = (draws + size * np.arange(count)[:, None]).ravel()
    return np.bincount(cells, minlength=count * size).reshape(count, size).astype(float)
