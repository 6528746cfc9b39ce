"""Exemplars found by SYMBOL: a latent is compared with the indexed captions themselves."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synapse.errors import InputError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.index import guarded
from synapse.learning.checkpoints import fingerprint
from synapse.records import Exemplar
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.data.sources import cache_entry, cache_folder
from synapse.symbol.retriever import Retriever, as_scores
from synapse.trials import Trial


class SymbolExemplars:
    """`ExemplarIndex.lookup` in the space of a model that was trained on trials. Thread-safe."""

    def __init__(self, folder: Path, index: ExemplarIndex) -> None:
        self._folder, self._index = folder, index
        self._retriever = Retriever.load(folder)
        self._embedding = threading.Lock()
        self._embedded: Catalog | None = None

    def lookup(self, trials: Sequence[Trial], count: int) -> list[list[Exemplar]]:
        """For each trial, up to `count` exemplars with distinct captions, best first."""
        catalog = self._index.catalog() if count else None
        if catalog is None:
            return [[] for _ in trials]
        vectors = iter(self._embed([trial for trial in trials if trial.latent is not None]))
        queries = [
            query if query.latent is None else query._replace(latent=next(vectors))
            for query in guarded(catalog, trials)
        ]
        return [as_scores(found) for found in self._in_space(catalog).lookup(queries, count)]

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
                self._embedded = catalog.with_vectors(self._caption_vectors(catalog))
            return self._embedded

    def _caption_vectors(self, catalog: Catalog) -> np.ndarray:
        retriever = self._retriever
        name = fingerprint(retriever.version, catalog.fingerprint)
        path = cache_folder() / "exemplars" / f"{name}.npy"
        if not path.exists():
            captions, rows = np.unique(
                np.array([entry.caption for entry in catalog.entries], object), return_inverse=True
            )
            vectors = retriever.embed_texts(retriever.prepare(captions.tolist())).as_candidates()
            with cache_entry(path) as scratch:
                np.save(scratch, vectors[rows])
        return np.asarray(np.load(path, mmap_mode="r"))
