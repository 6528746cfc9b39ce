"""The decoder that needs no model: the indexed caption that agrees best with the evidence."""

from collections import Counter
from collections.abc import Sequence

from synapse.errors import StoreError
from synapse.evidence import Evidence
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.catalog import may_see
from synapse.text import words


class ConsensusDecoder:
    def __init__(self, index: ExemplarIndex) -> None:
        self._index = index

    def caption(self, evidence: Evidence) -> str:
        return self.captions([evidence])[0]

    def captions(self, evidences: Sequence[Evidence]) -> list[str]:
        catalog = self._index.catalog()
        if catalog is None:
            raise StoreError("The consensus decoder needs captions. Run `synapse index TRIALS`.")
        return [
            self.rerank(e, [x.caption for x in catalog.entries if may_see(e, x)]) for e in evidences
        ]

    def rerank(self, evidence: Evidence, candidates: Sequence[str]) -> str:
        sources = [
            *evidence.kept,
            evidence.label or "",
            *(x["caption"] for x in evidence.exemplars),
        ]
        votes = Counter(words(" ".join(sources)))
        return max(candidates, key=lambda c: sum(votes[w] for w in set(words(c))) / (len(c) + 40))
