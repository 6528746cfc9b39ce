"""Deciding when the repeats of a stimulus are enough for a claim.

To look after every repeat, and stop at the first claim, would in the end find one in noise. So the
repeats must also tell their stimulus from the others of the session. The ratio that measures this
is a martingale if the markers have nothing to do with the EEG. By Ville's inequality it then ever
reaches odds of k with a chance of at most 1 / k, however often one looks.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

_ODDS_ON_NOISE = 5  # before the first repeat; at 95%, about 1 pool of noise in 100 gets a claim
_LEAST_SHARE = 1e-3  # of an even one; probabilities are rounded, and one trial rules nothing out


class Repeats:
    """The calibrated probabilities of single trials among `words`, by the pool that they are in."""

    def __init__(self, words: Collection[str]) -> None:
        self._words = list(words)
        self._open: dict[str, list[np.ndarray]] = defaultdict(list)
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self._words)))
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, pool: str, probabilities: Mapping[str, float]) -> None:
        """A record lists only the likeliest words, and the others share what is left."""
        size = len(self._words)
        rest = max(0, 1 - sum(probabilities.values())) / max(1, size - len(probabilities))
        shares = np.array([probabilities.get(word, rest) for word in self._words])
        shares = shares.clip(_LEAST_SHARE / size)
        self._open[pool].append(shares / shares.sum())
        self._sums[pool] += self._open[pool][-1]
        self._counts[pool] += 1

    def chances(self, pool: str) -> dict[str, float]:
        """That each word is what the `pool` showed, and that it is not noise."""
        size, repeats = len(self._words), len(self._open[pool])
        # A decoder that always leans to one word does so for the other stimuli too.
        others = sum(self._sums.values()) - self._sums[pool]
        usual = (1 + others) / (1 + sum(self._counts.values()) - self._counts[pool])
        evidence = np.log(self._open[pool]).sum(0)
        among_words = np.exp(evidence - np.logaddexp.reduce(evidence))
        against_noise = evidence - repeats * np.log(usual.clip(1 / size)) - np.log(size)
        is_signal = np.exp(-np.logaddexp(0, np.log(_ODDS_ON_NOISE) - against_noise))
        return dict(zip(self._words, (among_words * is_signal).tolist(), strict=True))

    def close(self, pool: str) -> None:
        """Its next trial begins a new pool."""
        del self._open[pool]
