"""The decoder that needs no model: the caption that agrees best with all the likely ones."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np

from synapse.decoders.consensus.pool import Pool, VisiblePool
from synapse.decoders.consensus.risk import Grams, least_risk
from synapse.decoders.consensus.support import Support
from synapse.errors import InputError, StoreError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.catalog import NOTHING_INDEXED, Catalog, Query
from synapse.records import NOTHING_TO_CLAIM, Evidence

_TRIALS_AT_ONCE = 512
_MOST_REMEMBERED_CAPTIONS = 1 << 18


class ConsensusDecoder:
    """Picks the indexed caption that best agrees with the evidence, with no model.

    Thread-safe. A caption depends only on its own evidence and on what is indexed.

    Args:
        index: The captions to choose among, such as `pipeline.index`.
    """

    def __init__(self, index: ExemplarIndex) -> None:
        self._index = index
        self._lock = threading.Lock()
        self._pool = Pool(NOTHING_INDEXED)
        self._grams = Grams()

    def caption(self, evidence: Evidence) -> str:
        return self.captions([evidence])[0]

    def captions(self, evidences: Sequence[Evidence]) -> list[str]:
        """One caption for each trial: an indexed one, or the name of a thing that few show."""
        if evidences and all(evidence.within_claim for evidence in evidences):
            return [e.claim["text"] if e.claim else NOTHING_TO_CLAIM for e in evidences]
        catalog = self._index.catalog()
        if catalog is None:
            raise StoreError(
                "The consensus decoder writes from indexed captions, and none are indexed. "
                "Run `synapse index TRIALS` on captioned trials, or choose an LLM with --decoder."
            )
        return [self._write(support) for support in self._supports(catalog, evidences)]

    def rerank(self, evidence: Evidence, candidates: Sequence[str]) -> str:
        """The candidate that agrees best with the others, the evidence and the index, if any."""
        if not candidates:
            raise InputError("There are no candidates to rerank.")
        [support] = self._supports(self._index.catalog() or NOTHING_INDEXED, [evidence])
        likely = [*support.likely, *candidates, *support.beliefs]
        votes = [1 / len(candidates)] * len(candidates) + [*support.beliefs.values()]
        return least_risk(candidates, likely, np.append(support.weights, votes), self._grams)

    def _supports(self, catalog: Catalog, evidences: Sequence[Evidence]) -> Iterator[Support]:
        with self._lock:
            if self._pool.catalog is not catalog:
                self._pool = Pool(catalog)
            if len(self._grams) > _MOST_REMEMBERED_CAPTIONS:
                self._grams = Grams()
            pool = self._pool
        for start in range(0, len(evidences), _TRIALS_AT_ONCE):
            batch = evidences[start : start + _TRIALS_AT_ONCE]
            queries = [
                Query(e.identity.id, e.latent, None, catalog.guard.hidden_from(e.identity))
                for e in batch
            ]
            nearest = catalog.neighbours(queries, (e.neighbours for e in batch))
            for evidence, query, neighbours in zip(batch, queries, nearest, strict=True):
                yield Support(evidence, VisiblePool(pool, query.hidden), neighbours)

    def _write(self, support: Support) -> str:
        if not support.likely:
            raise InputError(
                "Every indexed caption shares this trial's id or stimulus, so none may be used. "
                "Run `synapse index` on trials of other stimuli."
            )
        return least_risk(support.candidates(), support.likely, support.weights, self._grams)
