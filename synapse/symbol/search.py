"""Search a data set's images by text, or its captions by image, over a Qdrant index."""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import numpy as np

from synapse.errors import InputError
from synapse.exemplars import ExemplarIndex
from synapse.exemplars.index import MAX_CAPTION_LENGTH
from synapse.keywords.text import words
from synapse.learning.checkpoints import fingerprint
from synapse.records import Exemplar
from synapse.settings import Settings
from synapse.symbol.data.pairs import Pairs, say_lost
from synapse.symbol.data.sources import cache_folder
from synapse.symbol.retriever import Retriever, Vectors, as_scores
from synapse.trials import Trial

_CONCEPTS_SHOWN = 5


class Match(TypedDict):
    score: float
    image: str
    file: str | None  # None for precomputed features
    caption: str  # the one found, or else the image's first, if it has any
    concepts: list[str]  # those nearest to both the query and the match


class Gallery:
    """The images and captions of `pairs`. Each is indexed when it is first searched."""

    def __init__(self, retriever: Retriever, pairs: Pairs, settings: Settings) -> None:
        self._retriever, self._pairs, self._settings = retriever, pairs, settings
        self._key = fingerprint(retriever.version, pairs.fingerprint())
        self._image_of = {name: at for at, name in reversed(list(enumerate(pairs.names)))}
        backwards = zip(pairs.caption_names[::-1], pairs.captions[::-1], strict=True)
        self._caption_of = dict(backwards)

    def images_for(self, text: str, count: int = 10) -> list[Match]:
        """The images that `text` describes best."""
        if not words(text):
            raise InputError("The query has no words. Describe the image that you want.")
        return self._images_near(self._embed_texts([text]), count)

    def matches_for(self, image: Path | str, count: int = 10) -> list[Match]:
        """The distinct captions that best describe a picture file, or an image of the data set.

        Where there are no captions, the pictures that are most like it.
        """
        if Path(image).is_file():
            pairs = Pairs.of_images([str(image)], files=[Path(image)])
        elif str(image) in self._image_of:
            pairs = self._pairs.keeping({str(image)})
        else:
            raise InputError(
                f"{image} is neither a file nor an image of the data, such as "
                f"{self._pairs.names[0]}. Check its path."
            )
        _, query = self._embed_images(pairs)
        if not self._pairs.captions:
            return self._images_near(query, count)
        hits = self._lookup("captions", self._caption_entries, query, count)
        vectors = self._embed_texts([hit["caption"] for hit in hits]).fused
        return [
            self._match(hit, hit["stimulus"] or "", hit["caption"], query.fused[0], vector)
            for hit, vector in zip(hits, vectors, strict=True)
        ]

    def _images_near(self, query: Vectors, count: int) -> list[Match]:
        hits = self._lookup("images", self._image_entries, query, count)
        names = [hit["stimulus"] or "" for hit in hits]
        found, vectors = self._embed_images(self._pairs.keeping(set(names)))
        vector = dict(zip(found.names, vectors.fused, strict=True))
        return [
            self._match(hit, name, self._caption_of.get(name, ""), query.fused[0], vector[name])
            for hit, name in zip(hits, names, strict=True)
        ]

    def _lookup(
        self, kind: str, entries: Callable[[], list[Trial]], query: Vectors, count: int
    ) -> list[Exemplar]:
        # Named after model and data, so that an index is never stale.
        name = f"{kind}-{self._key}"
        place = {
            "home": cache_folder() / "search" / name,
            "qdrant_collection": f"{self._settings.qdrant_collection}-symbol-{name}",
        }
        with closing(ExemplarIndex(self._settings.model_copy(update=place))) as index:
            if index.summary() is None:
                index.add(entries(), replace=True)
            return as_scores(index.lookup([Trial(latent=query.as_queries()[0])], count)[0])

    def _image_entries(self) -> list[Trial]:
        pairs, vectors = self._embed_images(self._pairs)
        say_lost(self._pairs, pairs, "images")
        # The index gives one hit for captions that are spelt alike, as names may be.
        return _entries(pairs.names, [str(group) for group in pairs.groups[0]], vectors)

    def _caption_entries(self) -> list[Trial]:
        captions = self._pairs.captions
        shortened = [caption[:MAX_CAPTION_LENGTH] for caption in captions]
        return _entries(self._pairs.caption_names, shortened, self._embed_texts(captions))

    def _embed_images(self, pairs: Pairs) -> tuple[Pairs, Vectors]:
        pairs = pairs.extracted(self._retriever.recipe)
        return pairs, self._retriever.embed_images(pairs)

    def _embed_texts(self, texts: list[str]) -> Vectors:
        return self._retriever.embed_texts(self._retriever.prepare(texts))

    @cached_property
    def _concept_vectors(self) -> np.ndarray:
        """Each concept as a one-word caption.

        Attention over the concepts would mislead: training lets it drift from their meanings.
        """
        if not self._retriever.concepts:
            return np.empty((0, self._retriever.model.sizes.image_features))
        vectors = self._embed_texts(self._retriever.concepts).fused
        return np.asarray(vectors - vectors.mean(axis=0))

    def _match(self, hit: Exemplar, name: str, caption: str, *vectors: np.ndarray) -> Match:
        files, row = self._pairs.files, self._pairs.rows[self._image_of[name]]
        shared = (vectors @ self._concept_vectors.T).min(axis=0)
        best = np.argsort(-shared, kind="stable")[:_CONCEPTS_SHOWN]
        return Match(
            score=hit["score"] or 0.0,
            image=name,
            file=str(files[row]) if files else None,
            caption=caption,
            concepts=[self._retriever.concepts[at] for at in best],
        )


def _entries(names: list[str], texts: list[str], vectors: Vectors) -> list[Trial]:
    rows = enumerate(zip(names, texts, vectors.as_candidates(), strict=True))
    return [
        Trial(id=f"{at:09}", stimulus=name, reference=text, latent=vector)
        for at, (name, text, vector) in rows
    ]
