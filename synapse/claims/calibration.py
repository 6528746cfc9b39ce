"""A calibration, and applying it: from evidence to probabilities, and from those to a claim."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from synapse.claims import logit
from synapse.claims.certainty import NO_CLAIM, choose
from synapse.claims.concepts import Concepts
from synapse.claims.features import Features, Observations
from synapse.claims.memory import Memory
from synapse.claims.screen import Screen, pools_pass
from synapse.claims.wording import claim_text
from synapse.keywords.vocabulary import Vocabulary
from synapse.records import Claim, Record
from synapse.trials import Trial
from synapse_graph.taxonomy import Taxonomy

_CELLS_AT_ONCE = 1 << 19
_WORDS_REPORTED = 15
_WORTH_A_GUESS = 0.15  # of a kind's probability, for "perhaps a goose"


class Rule(NamedTuple):
    """How to claim from a pool of at least `size` trials."""

    size: int
    weights: np.ndarray  # (features,)
    caution: float | None  # None where the certainty cannot be shown, so nothing is claimed
    word_weights: np.ndarray  # of the control, which knows no kinds
    word_threshold: float | None


class Provenance(NamedTuple):
    """What made the evidence. Each is None where it played no part, or is not known."""

    frontend: str | None
    encoder_id: str | None
    vocabulary: str | None


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` learns. It never changes, so threads may share it."""

    certainty: float
    evidence: Sequence[str]  # the fields of a trial that it reads
    list_lengths: tuple[int, int]  # the fewest and the most keywords
    concepts: Concepts
    score_unit: float
    confusions: np.ndarray | None
    latent_mean: np.ndarray | None  # for the centring of equation 1
    screen: Screen
    rules: Sequence[Rule]  # by size, from 1
    provenance: Provenance
    memory: Memory

    @cached_property
    def summary(self) -> dict[str, Any]:
        """For a run's manifest: what it was made with, and the kinds by which to judge claims."""
        return {
            "certainty": self.certainty,
            "trials": len(self.memory.digests) + len(self.memory.sketches),
            **self.provenance._asdict(),
            "kinds": {name: meaning.all_kinds for name, meaning in self.concepts.meanings.items()},
        }

    def claim(
        self, trials: Sequence[Trial], vocabulary: Vocabulary | None, taxonomy: Taxonomy | None
    ) -> list[Record]:
        """The `claim`, `probabilities` and related fields of each trial or pool of trials.

        `vocabulary` is centred. `taxonomy` is needed if the concepts have kinds.
        """
        size = max(1, _CELLS_AT_ONCE // len(self.concepts.shared_kinds))
        features = self.features(vocabulary)
        steps = (trials[start : start + size] for start in range(0, len(trials), size))
        return [record for step in steps for record in self._claim(step, features, taxonomy)]

    def lacks(self, pool: Trial) -> str | None:
        """What a trial lacks of the evidence that this was made with, if anything."""
        for trial in pool.members or (pool,):
            for name in self.evidence:
                if getattr(trial, name) is None:
                    return f"it has no {name}, which the calibration was made with"
            if "keywords" in self.evidence and len(trial.keywords or ()) < self.list_lengths[0]:
                return f"the calibration needs {self.list_lengths[0]} keywords, and it has fewer"
        return None

    def features(self, vocabulary: Vocabulary | None) -> Features:
        concepts = self.concepts
        return Features(
            len(concepts.candidates),
            concepts.shared_kinds,
            self.score_unit,
            self.confusions,
            None if self.latent_mean is None else vocabulary,
        )

    def observe(self, trials: Sequence[Trial]) -> Observations:
        candidates = self.concepts.candidates
        return Observations.of(trials, self.evidence, candidates, self.list_lengths[1])

    def _claim(
        self, pools: Sequence[Trial], features: Features, taxonomy: Taxonomy | None
    ) -> list[Record]:
        members = [pool.members or (pool,) for pool in pools]
        seen = self.observe(list(chain.from_iterable(members)))
        sizes = np.array(list(map(len, members)))
        table, is_real = features(seen), pools_pass(self.screen, seen, sizes, features.vocabulary)
        if sizes.max() > 1:
            starts = np.cumsum(sizes) - sizes
            table = np.add.reduceat(table, starts, axis=1) / sizes[:, None].astype(np.float32)
        table[2:, ~is_real] = 0  # noise leaves every candidate as likely as any other

        ruled = np.searchsorted([rule.size for rule in self.rules], sizes, side="right") - 1
        records: dict[int, Record] = {}
        for number in np.unique(ruled):
            rows = np.flatnonzero(ruled == number)
            found = self._by_rule(self.rules[number], table[:, rows], is_real[rows], taxonomy)
            records.update(zip(rows.tolist(), found, strict=True))
        return [records[row] for row in range(len(pools))]

    def _by_rule(
        self, rule: Rule, table: np.ndarray, is_real: np.ndarray, taxonomy: Taxonomy | None
    ) -> list[Record]:
        concepts, words = self.concepts, self.concepts.candidates
        shares = logit.probabilities(rule.weights, table)
        chosen, chances = np.full(len(shares), NO_CLAIM), shares
        if rule.caution is not None:
            chances = concepts.chances(shares, taxonomy)
            chosen = choose(chances * is_real[:, None], concepts.bits, self.certainty, rule.caution)
        unlisted, shares = shares[:, len(words) :].sum(axis=1), shares[:, : len(words)]
        best = np.argsort(-shares, axis=1, kind="stable")[:, :_WORDS_REPORTED]
        values = np.take_along_axis(shares, best, 1).astype(float).round(4)
        plain = logit.probabilities(rule.word_weights, table)[:, : len(words)]
        is_sure = is_real & (plain.max(axis=1) >= (rule.word_threshold or np.inf))
        names, holds = np.array(words, object), self._are_true[best, chosen[:, None]]
        tops = zip(plain.argmax(axis=1).tolist(), is_sure.tolist(), strict=True)
        sure_words = [words[top] if sure else None for top, sure in tops]
        return [
            Record(
                claim=None if at == NO_CLAIM else self._worded(at, chances[row, at], shares[row]),
                claim_words=[] if at == NO_CLAIM else names[best[row, holds[row]]].tolist(),
                claim_worth=0.0 if at == NO_CLAIM else self._bits[at],
                probabilities=dict(zip(top, odds, strict=True)),
                none_of_these=round(none, 4),
                candidates=len(words),
                word_claim=word,
            )
            for row, (at, top, odds, none, word) in enumerate(
                zip(
                    chosen.tolist(),
                    names[best].tolist(),
                    values.tolist(),
                    unlisted.tolist(),
                    sure_words,
                    strict=True,
                )
            )
        ]

    def _worded(self, claim: int, chance: float, shares: np.ndarray) -> Claim:
        words = self.concepts.candidates
        concept = (
            words[claim] if claim < len(words) else self.concepts.claims[claim].replace("_", " ")
        )
        within = shares * self._are_true[:, claim]
        guess = int(within.argmax())
        is_worth_naming = guess != claim and within[guess] >= _WORTH_A_GUESS * chance
        text = claim_text(concept, words[guess] if is_worth_naming else None)
        return Claim(concept=concept, text=text, probability=round(min(float(chance), 1), 4))

    @cached_property
    def _are_true(self) -> np.ndarray:
        return self.concepts.are_true(np.arange(len(self.concepts.candidates)))

    @cached_property
    def _bits(self) -> list[float]:
        return list(self.concepts.bits.round(4).tolist())
