"""Figures that are no mean over trials, such as corpus BLEU or a median.

Each trial gets a share. The mean of the shares is the figure, and their spread gives its variance
(the delta method), so that such a figure is paired, and gets its interval, as any mean does.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

_Z = 1.96


class Composite(NamedTuple):
    parts: np.ndarray  # (trials, k): what the figure is made from, and NaN where not scored
    shares: Callable[[np.ndarray], np.ndarray]  # (n, k) -> (n,)


Column = np.ndarray | Composite


def is_scored(column: Column) -> np.ndarray:
    return np.asarray(~np.isnan(column.parts[:, 0] if isinstance(column, Composite) else column))


def per_trial(column: Column, groups: Iterable[np.ndarray]) -> np.ndarray:
    """(trials,): values whose mean in each group of positions is that group's figure, else NaN."""
    parts, shares = column if isinstance(column, Composite) else (column, np.asarray)
    known = is_scored(column)
    values = np.full(len(known), np.nan)
    for members in groups:
        if len(chosen := members[known[members]]):
            values[chosen] = shares(parts[chosen])
    return values


def balanced(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Shares (n,) of the mean of the groups' means, in which all groups count alike."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = len(values) / (len(sizes) * sizes[group])
    mean = (weights * values).mean()
    return np.asarray(mean + weights * (values - mean))


def median_shares(parts: np.ndarray) -> np.ndarray:
    """Shares (n,) of the median of `parts` (n, 1). Only a value's side of the median counts.

    For independent trials, their interval reaches as far as the wider half of the sign test's.
    """
    values = parts[:, 0]
    median, off = np.median(values), min(0.5, _Z / 2 / np.sqrt(len(values)))
    low = np.quantile(values, 0.5 - off, method="lower")
    high = np.quantile(values, 0.5 + off, method="higher")
    sides = np.sign(values - median)
    spread = max(median - low, high - median) * np.sqrt(len(values)) / _Z
    return np.asarray(median + spread * (sides - sides.mean()) / (sides.std() or 1))
