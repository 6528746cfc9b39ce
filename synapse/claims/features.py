"""All that a trial's evidence says about each concept, as the inputs of one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from synapse.keywords.vocabulary import Vocabulary
from synapse.trials import Trial
from synapse_graph.names import concept_name

ABSENT = -1
CONFUSION = "confusion"
LATENT_WORDS = 15
_USUAL_TRIALS = 5
_LEAST_DOUBT = 1e-3  # a confidence of 1 has no finite log odds


class Observations(NamedTuple):
    """Trials as arrays. A concept is its column, and evidence that is not used is None."""

    words: np.ndarray | None  # (trials, k), best first, padded with `ABSENT`
    scores: np.ndarray | None  # (trials, k), padded with each list's last
    labels: np.ndarray | None  # (trials,)
    confidences: np.ndarray | None  # (trials,)
    latents: np.ndarray | None  # (trials, d), of length 1

    @classmethod
    def of(
        cls, trials: Sequence[Trial], evidence: Sequence[str], concepts: Sequence[str], k: int
    ) -> Self:
        """`evidence` names the fields to read, which every trial must have."""
        columns = {concept_name(name): column for column, name in enumerate(concepts)}
        spelt = {word for t in trials for word in (*(t.keywords or ()), t.label or "")}
        place = {word: columns.get(concept_name(word), ABSENT) for word in spelt}

        def words(trial: Trial) -> list[int]:
            found = [place[word] for word in (trial.keywords or ())[:k]]
            return found + [ABSENT] * (k - len(found))

        def scores(trial: Trial) -> list[float]:
            found = (trial.scores or [])[:k]
            return found + found[-1:] * (k - len(found))

        readers: dict[str, Callable[[Any], Any]] = {
            "keywords": words,
            "scores": scores,
            "label": lambda trial: place[trial.label],
            "label_confidence": lambda trial: trial.label_confidence,
            "latent": lambda trial: trial.latent / np.linalg.norm(trial.latent),
        }
        arrays: list[Any] = [
            np.array(list(map(read, trials))) if name in evidence else None
            for name, read in readers.items()
        ]
        return cls(*arrays)

    def take(self, rows: np.ndarray) -> Self:
        arrays: list[Any] = [None if array is None else array[rows] for array in self]
        return type(self)(*arrays)

    @property
    def size(self) -> int:
        return next(len(array) for array in self if array is not None)


@dataclass(frozen=True, eq=False)
class Features:
    """The columns are the candidates, then stand-ins for other concepts, then "none of these".

    A stand-in is a true label that was no candidate. It is never claimed, but it lends its kinds
    the probability that the truth is some unlisted thing like it.
    """

    candidates: int
    members: np.ndarray  # (columns, kinds), boolean
    score_unit: float  # how far a score usually lies above its list's last
    confusions: np.ndarray | None  # (labels + 1, columns): how much each label suggests each truth
    vocabulary: Vocabulary | None  # centred; its words are the candidates

    def names(self, seen: Observations) -> list[str]:
        return list(self._each(seen.take(np.arange(1))))

    def __call__(self, seen: Observations) -> np.ndarray:
        """(features, trials, columns), in the order of `names`."""
        return np.stack(np.broadcast_arrays(*self._each(seen).values()), dtype=np.float32)

    def _each(self, seen: Observations) -> dict[str, np.ndarray]:
        size, count = len(self.members), seen.size
        trial, column = np.arange(count)[:, None], np.arange(size)
        found = {"no candidate": column >= self.candidates, "none": column == size - 1}
        words, scores = seen.words, seen.scores

        def spread(columns: np.ndarray, values: np.ndarray | float) -> np.ndarray:
            table = np.zeros((count, size + 1), np.float32)  # `ABSENT` lands in the extra column
            # Reversed, so that a repeated word keeps its best rank.
            table[trial, columns[:, ::-1]] = np.broadcast_to(values, columns.shape)[:, ::-1]
            return table[:, :size]

        if self.vocabulary is not None and seen.latents is not None:
            cosines = self.vocabulary.directions(seen.latents) @ self.vocabulary.vectors.T
            candidates = np.broadcast_to(column[: self.candidates], cosines.shape)
            found["cosine"] = spread(candidates, cosines * seen.latents.shape[1] ** 0.5)
            words = np.argsort(-cosines, kind="stable")[:, :LATENT_WORDS]
        if words is not None:
            ranks = np.arange(1, words.shape[1] + 1)
            listed = spread(words, 1)
            if "cosine" not in found:
                found |= {"listed": listed, "rank": spread(words, np.log(len(ranks) / ranks))}
            kin = self._kinship(spread(words, ranks**-0.5 / (ranks**-0.5).sum()))
            found |= {"kin of the words": kin, "kin, and listed": kin * listed}
        if words is not None and scores is not None:
            found["score"] = spread(words, (scores - scores[:, -1:]) / self.score_unit)
        if seen.labels is not None and self.confusions is not None:
            label = found["label"] = spread(seen.labels[:, None], 1)
            found["kin of the label"] = self._kinship(label)
            found[CONFUSION] = self.confusions[seen.labels]
            if seen.confidences is not None:
                sure = seen.confidences.clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)[:, None]
                found["confidence"] = label * np.log(sure / (1 - sure))
        return found

    def _kinship(self, weights: np.ndarray) -> np.ndarray:
        """(trials, columns): how many kinds each concept shares with the others, by weight."""
        members = self._members
        return np.asarray(weights @ members @ members.T - weights * np.square(members).sum(1))

    @cached_property
    def _members(self) -> np.ndarray:
        return self.members.astype(np.float32)


def confusion_table(labels: np.ndarray, truths: np.ndarray, last: int, size: int) -> np.ndarray:
    """The log of P(label | truth), less its mean for the label. The last row serves `ABSENT`.

    A truth with few trials is taken to be named as often as the others, and mistaken as they are.
    """
    counts, own = np.zeros((last + 1, size)), np.eye(last + 1, size)
    np.add.at(counts, (labels[labels != ABSENT], truths[labels != ABSENT]), 1)
    mistakes = (counts * (1 - own)).sum(axis=1, keepdims=True) + 1
    right = np.trace(counts) / (np.trace(counts) + mistakes.sum())
    usual = right * own + (1 - right) * mistakes / mistakes.sum()
    table = np.log((counts + _USUAL_TRIALS * usual) / (counts.sum(axis=0) + _USUAL_TRIALS))
    return np.vstack([table - table.mean(axis=1, keepdims=True), np.zeros(size)], dtype=np.float32)
