"""Exemplars found by SYMBOL: a latent is compared with the indexed captions themselves."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from synapse.errors import InputError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.catalog import Catalog, Found
from synapse.learning.checkpoints import fingerprint
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.data.sources import cache_folder
from synapse.symbol.retriever import Retriever, as_scores
from synapse.trials import Trial


class SymbolExemplars:
    """`ExemplarIndex.search` in the space of a model that was trained on trials. Thread-safe."""

    def __init__(self, folder: Path, index: ExemplarIndex) -> None:
        self._folder, self._index = folder, index
        self._retriever = Retriever.load(folder)
        self._embedding = threading.Lock()
        self._embedded: Catalog | None = None

    def search(self, trials: Sequence[Trial], count: int) -> list[Found]:
        """For each trial, up to `count` exemplars with distinct captions, best first."""
        catalog = self._index.catalog() if count else None
        if catalog is None:
            return [Found([]) for _ in trials]
        vectors = iter(self._embed([trial for trial in trials if trial.latent is not None]))
        queries = [
            query if query.latent is None else query._replace(latent=next(vectors))
            for query in catalog.queries(trials)
        ]
        found = self._in_space(catalog).search(queries, count)
        return [Found(as_scores(exemplars)) for exemplars, _ in found]

    def _embed(self, trials: list[Trial]) -> np.ndarray:
        if not trials:
            return np.empty(0)
        size = self._retriever.model.sizes.image_features
        latents = [np.ravel(np.asarray(trial.latent, np.float32)) for trial in trials]
        if other := {len(latent) for latent in latents} - {size}:
            raise InputError(
                f"A trial has a latent of size {min(other)}, but the model in {self._folder} "
                f"takes size {size}. Train it on latents from the same encoder."
            )
        pairs = Pairs.of_images([f"trial {t.id}" for t in trials], np.stack(latents)[:, None])
        # Hiding a stimulus's captions is no guard against a model that has learnt them.
        self._retriever.refuse_seen(
            [*(trial.stimulus for trial in trials if trial.stimulus), *pairs.latent_names],
            "Decode held-out stimuli, or leave --exemplar-model out.",
        )
        return self._retriever.embed_images(pairs).as_queries()

    def _in_space(self, catalog: Catalog) -> Catalog:
        with self._embedding:
            if self._embedded is None or self._embedded.fingerprint != catalog.fingerprint:
                space = self._index_captions(catalog)
                self._embedded = replace(
                    space, entries=catalog.entries, fingerprint=catalog.fingerprint
                )
            return self._embedded

    def _index_captions(self, catalog: Catalog) -> Catalog:
        """A second index, embedded in the cache, whose rows are those of `catalog`."""
        retriever = self._retriever
        home = cache_folder() / "exemplars" / fingerprint(retriever.version, catalog.fingerprint)
        index = ExemplarIndex(self._index.settings.replace(home=home, qdrant_url=None))
        if index.catalog() is None:
            captions = sorted({entry.caption for entry in catalog.entries})
            vectors = retriever.embed_texts(retriever.prepare(captions)).as_candidates()
            vector_of = dict(zip(captions, vectors, strict=True))
            rows = enumerate(entry.caption for entry in catalog.entries)
            trials = [Trial(f"{row:09}", reference=c, latent=vector_of[c]) for row, c in rows]
            index.add(trials, replace=True)
        return cast(Catalog, index.catalog())
