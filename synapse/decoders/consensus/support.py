"""From a trial's evidence to the captions that it makes likely, and the candidates."""

import numpy as np

from synapse.decoders.consensus.pool import VisiblePool
from synapse.keywords.naming import head_of, is_backdrop, names, setting_of, subject_for
from synapse.keywords.text import content_words
from synapse.records import Evidence, Neighbours

# Chosen on the tuning half of the stimuli: see benchmarks/consensus.py.
_CONCEPT_CAPTIONS = 100
_PRIOR_CAPTIONS = 300
# The weight of each source of likely captions, where the label and keywords together have 1.
_NEIGHBOURS_WEIGHT = 4.0
_PRIOR_WEIGHT = 1.2
_EXEMPLAR_WEIGHT = 0.02
_USUAL_CONFIDENCE = 0.6  # for a label that comes without one
_RANK_DECAY = 0.7
_ODDS_A_DEVIATION = 0.3  # log odds; deviations, since scores may be cosines or probabilities
_FACT_FACTOR = 2.0
_FEW_CAPTIONS = 5
_LOOK_ALIKES = 20  # of the neighbours


def beliefs(evidence: Evidence) -> dict[str, float]:
    """How far to trust the label and each keyword. The best supported comes first."""
    links = [(fact["start"], fact["end"]) for fact in evidence.facts]
    keywords = list(dict.fromkeys(evidence.kept or [word for link in links for word in link]))
    weights = np.arange(1, len(keywords) + 1) ** -_RANK_DECAY
    if keywords and all(word in evidence.scores for word in keywords):
        scores = np.array([evidence.scores[word] for word in keywords])
        weights *= np.exp(_log_odds(scores))
    confidence = evidence.label_confidence
    confidence = _USUAL_CONFIDENCE if confidence is None else min(max(confidence, 0.01), 0.99)
    rest = 1 - confidence if evidence.label else 1
    found = dict(zip(keywords, (rest * weights / weights.sum()).tolist(), strict=True))
    if evidence.label:
        found[evidence.label] = found.get(evidence.label, 0) + confidence

    ranked = sorted(found, key=found.__getitem__, reverse=True)
    tied = {word for link in links if ranked[0] in link for word in link if word != ranked[0]}
    return {word: found[word] * (_FACT_FACTOR if word in tied else 1) for word in ranked}


class Support:
    """What one trial's evidence says about the indexed captions.

    `likely` lists the captions that the evidence points to, then a sample of all the others, for
    the case that the evidence is wrong. One may stand several times, each with one of `weights`.
    """

    def __init__(self, evidence: Evidence, pool: VisiblePool, neighbours: Neighbours) -> None:
        self.beliefs = beliefs(evidence)
        self._evidence = evidence
        self._pool = pool
        self._about = {concept: pool.about(concept) for concept in self.beliefs}
        self._fit = np.zeros(len(pool.captions))  # log odds: how well each suits all the evidence
        shares = np.zeros(len(pool.captions))
        for concept, about in self._about.items():
            self._fit[about] += self.beliefs[concept]
            shares[about] += self.beliefs[concept] / max(len(about), 1)

        # An exemplar without a score was found by the label, and says no more than the label does.
        scored = (exemplar for exemplar in evidence.exemplars if exemplar["score"] is not None)
        self.likely = list(dict.fromkeys(exemplar["caption"] for exemplar in scored))
        self.weights = np.full(len(self.likely), _EXEMPLAR_WEIGHT)
        self._alike = list(self.likely)
        if len(neighbours.rows):
            near, odds = pool.of_rows(neighbours.rows), _log_odds(neighbours.cosines)
            captions = self._add(near, np.exp(self._fit[near] + odds), _NEIGHBOURS_WEIGHT)
            self._alike += captions[:_LOOK_ALIKES]
            distinct, nearest = np.unique(near, return_index=True)
            self._fit[distinct] += odds[nearest] - odds.min()
        about = np.flatnonzero(shares > 0)
        weights = shares[about] * np.exp(self._fit[about])
        best = _heaviest(weights)
        self._alike += self._add(about[best], weights[best], shares[about].sum())

        self._backed = list(self.likely)
        sample = pool.sample(_PRIOR_CAPTIONS)
        self._add(sample, np.ones(len(sample)), _PRIOR_WEIGHT)

    def candidates(self) -> list[str]:
        """Captions about the best-supported concept that can have one, or else all of them.

        Whether the index covers a thing plays no part. Where each is indexed once, the guard
        uncovers just the true one, and preferring it for that would be a leak.
        """
        for concept, about in self._about.items():
            captions: list[str] = self._pool.captions[about[_heaviest(self._fit[about])]].tolist()
            heads = {word for name in names(concept) for word in content_words(name)[-1:]}
            naming = [caption for caption in captions if heads.intersection(content_words(caption))]
            if len(captions) < _FEW_CAPTIONS and (subject := subject_for(concept)):
                if not self._pool.is_class(concept):  # "a sail on a boat" is not about a boat
                    naming = [caption for caption in naming if head_of(caption) in heads]
                settings = "", *self._borrowed_settings(concept)
                return naming + [f"{subject}{setting}." for setting in settings]
            if captions:
                return naming if len(naming) > 1 else captions
        return self._backed or self.likely

    def _borrowed_settings(self, concept: str) -> list[str]:
        """Where the other keywords and the look-alikes are, as far as `concept` could be there too.

        Borrowing freely scores higher, and puts gorillas on plates.
        """
        facts = self._evidence.facts
        places = [f["end"] for f in facts if (f["start"], f["relation"]) == (concept, "AtLocation")]
        fitting = {word for place in places for word in content_words(place)[-1:]}
        settings = dict.fromkeys(map(setting_of, self._alike))
        return [s for s in settings if is_backdrop(s) or fitting & {*content_words(s)[-1:]}]

    def _add(self, numbers: np.ndarray, weights: np.ndarray, total: float) -> list[str]:
        captions: list[str] = self._pool.captions[numbers].tolist()
        self.likely += captions
        self.weights = np.append(self.weights, weights * total / weights.sum())
        return captions


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return np.asarray(_ODDS_A_DEVIATION * (scores - scores.max()) / (scores.std() or 1))


def _heaviest(weights: np.ndarray) -> np.ndarray:
    """The positions of the largest weights, largest first and then earliest first."""
    kept = np.arange(len(weights))
    if len(weights) > _CONCEPT_CAPTIONS:
        kept = kept[weights >= np.partition(weights, -_CONCEPT_CAPTIONS)[-_CONCEPT_CAPTIONS]]
    return kept[np.argsort(-weights[kept], kind="stable")[:_CONCEPT_CAPTIONS]]
