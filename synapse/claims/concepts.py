"""The candidate concepts, their kinds, and all that can be claimed of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synapse.claims.certainty import LEAST_PROBABILITY
from synapse.claims.senses import Meaning
from synapse_graph.names import concept_name
from synapse_graph.taxonomy import SHARES, Member, Taxonomy

_BROADEST = 2 / 3  # a kind that holds more of the candidates says next to nothing
_NEGLIGIBLE = 0.2  # of an even share: the graph is not sent probabilities below this


@dataclass(frozen=True, eq=False)
class Concepts:
    """The columns of `Features`: `candidates`, then `stand_ins`, then "none of these"."""

    candidates: Sequence[str]  # as the user spells them
    stand_ins: Sequence[str]
    meanings: Mapping[str, Meaning]  # by concept name; empty without a taxonomy

    @cached_property
    def names(self) -> list[str]:
        return list(map(concept_name, [*self.candidates, *self.stand_ins]))

    @cached_property
    def claims(self) -> list[str]:
        """The candidates' concept names, in their order, then the other kinds.

        Of two that say as much, the first is claimed: "bird", where birds are the only animals.
        """
        return list(dict.fromkeys([*self.names[: len(self.candidates)], *self._kinds]))

    @cached_property
    def bits(self) -> np.ndarray:
        """(claims,): log2(N / n), where n of the N candidates are of that kind. 0 if too broad."""
        total = len(self.candidates)
        sizes = np.append(np.ones(total), np.zeros(len(self.claims) - total))
        sizes[self._kind_claims] = self._holds[:total].sum(axis=0)
        return np.where(
            (sizes > 0) & (sizes <= _BROADEST * total), np.log2(total / sizes.clip(1)), 0
        )

    @cached_property
    def shared_kinds(self) -> np.ndarray:
        """(columns, kinds), boolean: the kinds that several concepts share."""
        return np.asarray(self._holds[:, self._holds.sum(axis=0) > 1])

    def are_true(self, columns: np.ndarray) -> np.ndarray:
        """(trials, claims): which claims are true of the concept in each trial's column."""
        truths = columns[:, None] == np.arange(len(self.claims))
        truths[:, self._kind_claims] = self._holds[columns]
        return np.asarray(truths)

    def chances(self, shares: np.ndarray, taxonomy: Taxonomy | None = None) -> np.ndarray:
        """(trials, claims), from the probabilities `shares` (trials, columns).

        The graph walks from each concept to its kinds and sums the probabilities. A calibration
        sums the same trials many times over, so it passes no graph and uses the kinds as found.
        """
        counts = np.rint(shares * SHARES) * (shares >= _NEGLIGIBLE / shares.shape[1])
        chances = np.zeros((len(shares), len(self.claims)), np.float32)
        chances[:, : len(self.candidates)] = shares[:, : len(self.candidates)]
        if taxonomy is None:
            chances[:, self._kind_claims] = counts @ self._holds.astype(counts.dtype) / SHARES
            return chances
        column_of = {name: column for column, name in enumerate(self.claims)}
        for kind, trial, chance in taxonomy.kind_sums(self._members(counts), LEAST_PROBABILITY):
            if kind in column_of:
                chances[trial, column_of[kind]] = chance
        return chances

    def kinds_changed(self, taxonomy: Taxonomy) -> bool:
        """Whether the graph now gives any concept other kinds than it did."""
        members = [self._member(at, [at * (SHARES + 1) + SHARES]) for at in self._with_kinds]
        found = {(at, kind) for kind, at, _ in taxonomy.kind_sums(members, 1)}
        return found != {(at, self._kinds[k]) for at, k in np.argwhere(self._holds).tolist()}

    def _members(self, counts: np.ndarray) -> list[Member]:
        packed = (counts.T.astype(np.int64) + np.arange(len(counts)) * (SHARES + 1), counts.T > 0)
        lists = ((at, packed[0][at, packed[1][at]].tolist()) for at in self._with_kinds)
        return [self._member(at, shares) for at, shares in lists if shares]

    def _member(self, column: int, shares: list[int]) -> Member:
        name = self.names[column]
        meaning = self.meanings.get(name, Meaning([], [], []))
        itself = [name] if name in self._kinds and name not in meaning.all_kinds else []
        return Member(meaning.senses, meaning.stated + itself, shares)

    @cached_property
    def _kinds(self) -> list[str]:
        return list(dict.fromkeys(k for each in self.meanings.values() for k in each.all_kinds))

    @cached_property
    def _kind_claims(self) -> list[int]:
        column_of = {name: column for column, name in enumerate(self.claims)}
        return [column_of[kind] for kind in self._kinds]

    @cached_property
    def _with_kinds(self) -> list[int]:
        return list(np.flatnonzero(self._holds.any(axis=1)).tolist())

    @cached_property
    def _holds(self) -> np.ndarray:
        """(columns, kinds). A word that is also a kind's name is of that kind."""
        place = {kind: at for at, kind in enumerate(self._kinds)}
        holds = np.zeros((len(self.names) + 1, len(place)), bool)
        for column, name in enumerate(self.names):
            kinds = [name, *(self.meanings[name].all_kinds if name in self.meanings else ())]
            holds[column, [place[kind] for kind in kinds if kind in place]] = True
        return holds
