"""The shuffled control: what the same outputs score when they are dealt to the trials by chance."""

import math

import numpy as np

_MIN_STRATUM = 20  # in a smaller one, a trial would too often be dealt its own output
_MOST_CELLS = 1 << 20
_GOLDEN = (math.sqrt(5) - 1) / 2


def shuffled_donors(
    outputs: np.ndarray, truths: np.ndarray, strata: np.ndarray, pairs: int, seed: int
) -> np.ndarray:
    """(shuffles, trials): the trial whose output each trial gets, from codes (trials,).

    Every trial of a stratum is an equally likely donor, those of the same stimulus too: with two
    stimuli, avoiding them would make the control the opposite of the decoder, not chance. There
    are as many shuffles as about `pairs` distinct pairs of output and truth allow.
    """
    count = len(outputs)
    few = (outputs.max() + 1) * (truths.max() + 1) <= max(pairs, count)
    shuffles = max(1, min(count, _MOST_CELLS // count) if few else pairs // count)
    random = np.random.default_rng(seed)
    donors = np.empty((shuffles, count), np.intp)
    for members in usable_strata(truths, strata):
        takers = members[np.lexsort((outputs[members], truths[members]))]
        givers = members[np.lexsort((truths[members], outputs[members]))]
        size = len(members)
        # Steps of the golden ratio spread each truth over the outputs more evenly than draws do.
        steps = range(round(size * _GOLDEN), 2 * size)
        step = next(n for n in steps if math.gcd(n, size) == 1 and math.gcd(n - 1, size) <= 2)
        shifts = random.integers(size) + np.arange(shuffles) * size // shuffles
        donors[:, takers] = givers[(step * np.arange(size) + shifts[:, None]) % size]
    return donors


def usable_strata(truths: np.ndarray, strata: np.ndarray) -> list[np.ndarray]:
    """The positions in each stratum. Those too small, or with one truth throughout, are pooled."""
    order = np.argsort(strata, kind="stable")
    usable: list[np.ndarray] = []
    pooled: list[np.ndarray] = []
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        is_usable = len(members) >= _MIN_STRATUM and np.ptp(truths[members]) > 0
        (usable if is_usable else pooled).append(members)
    return usable + ([np.concatenate(pooled)] if pooled else [])
