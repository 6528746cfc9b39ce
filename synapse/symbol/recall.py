"""Recall at 1, 5 and 10 in both directions, with intervals and the level of chance."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from synapse.errors import InputError
from synapse.evaluation.statistics.bootstrap import bootstrap_mean, bootstrap_means

Protocol = Literal["all", "1k", "5k"]
CUTOFFS = (1, 5, 10)
DIRECTIONS = ("image_to_text", "text_to_image")
_FOLD = 1000
_SCORES_AT_ONCE = 1 << 23
_TIE = 1e-6  # what float32 cosines resolve


@dataclass(frozen=True)
class Ranks:
    """A row for each query: first the images, then the captions."""

    rank: np.ndarray  # wrong candidates that score as high as the best right one, or higher
    chance: np.ndarray  # (queries, cutoffs): the probability of a hit under a random ranking
    group: np.ndarray  # the number of the query's image
    is_caption: np.ndarray

    @classmethod
    def of(
        cls,
        images: np.ndarray,
        captions: np.ndarray,
        groups: tuple[np.ndarray, np.ndarray],
        protocol: Protocol = "all",
    ) -> Self:
        """Rank by dot product. Under ``1k``, a query meets only its own fold of 1,000 images."""
        image_groups, caption_groups = groups
        count = int(image_groups.max()) + 1
        if (protocol == "1k" and count % _FOLD) or (protocol == "5k" and count != 5 * _FOLD):
            needed = "5,000" if protocol == "5k" else "a multiple of 1,000"
            raise InputError(
                f"The {protocol} protocol needs {needed} images, and this split has {count:,}. "
                "Leave --protocol out to rank them all."
            )
        fold = _FOLD if protocol == "1k" else count
        both = zip(
            _rank(images, image_groups, captions, caption_groups, fold),
            _rank(captions, caption_groups, images, image_groups, fold),
            strict=True,
        )
        rank, chance = map(np.concatenate, both)
        return cls(rank, chance, np.concatenate(groups), np.arange(len(rank)) >= len(images))

    def mean_recall(self) -> float:
        """The mean of the six recalls, from 0 to 100."""
        return float(self._shares(self._hits()).mean())

    def beside(self, other: "Ranks") -> dict[str, Any]:
        """`summary`, and the change in mean recall from `other`, with its paired interval."""
        gain, *interval = bootstrap_mean(self._shares(self._hits() - other._hits()), self.group)
        return {**self.summary(), "change": gain, "change_interval": interval}

    def summary(self) -> dict[str, Any]:
        """The recalls and their 95% intervals, which resample images with their captions."""
        hits = self._hits()
        columns = {
            f"{direction}_r{cutoff}": np.where(self.is_caption == way, 100 * hits[:, at], np.nan)
            for way, direction in enumerate(DIRECTIONS)
            for at, cutoff in enumerate(CUTOFFS)
        }
        estimates = bootstrap_means({**columns, "mean_recall": self._shares(hits)}, self.group)
        return {
            **{name: estimate.mean for name, estimate in estimates.items()},
            "intervals": {name: [low, high] for name, (_, low, high) in estimates.items()},
            "chance_mean_recall": float(self._shares(self.chance).mean()),
            "images": int((~self.is_caption).sum()),
            "captions": int(self.is_caption.sum()),
        }

    def _hits(self) -> np.ndarray:
        return (self.rank[:, None] < np.array(CUTOFFS)).astype(float)

    def _shares(self, hits: np.ndarray) -> np.ndarray:
        """Values for the queries, weighted so that their mean counts both directions alike."""
        captions = self.is_caption.mean()
        return 50 * hits.mean(axis=1) / np.where(self.is_caption, captions, 1 - captions)  # type: ignore[no-any-return]


def _rank(
    queries: np.ndarray, wanted: np.ndarray, gallery: np.ndarray, offered: np.ndarray, fold: int
) -> tuple[np.ndarray, np.ndarray]:
    """A tie counts against the query, so that a collapsed model scores nothing."""
    rank, chance = np.empty(len(queries), int), np.empty((len(queries), len(CUTOFFS)))
    places = np.arange(max(CUTOFFS))
    for number in np.unique(wanted // fold):
        rows, columns = np.flatnonzero(wanted // fold == number), offered // fold == number
        candidates, groups = gallery[columns], offered[columns]
        step = max(1, _SCORES_AT_ONCE // len(candidates))
        for block in np.split(rows, range(step, len(rows), step)):
            scores = queries[block] @ candidates.T
            right = wanted[block, None] == groups
            best = scores.max(axis=1, where=right, initial=-np.inf, keepdims=True)
            rank[block] = (~(scores < best - _TIE) & ~right).sum(axis=1)
            wrong = (~right).sum(axis=1, keepdims=True)
            missed = np.maximum(wrong - places, 0) / np.maximum(len(groups) - places, 1)
            chance[block] = 1 - missed.cumprod(axis=1)[:, np.array(CUTOFFS) - 1]
    return rank, chance
