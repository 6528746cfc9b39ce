"""Equation 1: from a latent to its top keywords."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from synapse.errors import InputError
from synapse.keywords.candidates import Candidates, words_for
from synapse_common.array_files import load_arrays
from synapse_common.atomic import replacing
from synapse_common.formats import ARRAY_FORMATS, format_of
from synapse_common.tables import open_bytes, seekable

_LATENTS_PER_PRODUCT = 2048


class Vocabulary(Candidates):
    """The frozen matrix V: `words` (n,) and their unit `vectors` (n, d).

    A gallery also has `stimuli`, and may show a word several times. `origin` names the model.
    """

    def __init__(
        self,
        words: Sequence[str],
        vectors: np.ndarray,
        sha256: str | None = None,
        *,
        stimuli: Sequence[str] | None = None,
        origin: Mapping[str, Any] | None = None,
    ) -> None:
        if vectors.ndim != 2 or len(vectors) != len(words) or not len(words):
            raise InputError(
                f"A vocabulary needs one vector a word, but this has {len(words)} words "
                f"and vectors of shape {vectors.shape}."
            )
        super().__init__(words, stimuli)
        self.origin = dict(origin or {})
        self.sha256 = sha256  # of the file that it was read from
        self.vectors = _unit(vectors)
        self._latent_mean: np.ndarray | None = None
        if (bad := np.flatnonzero(~np.isfinite(self.vectors).all(axis=1))).size:
            raise InputError(f"The vocabulary's vector for '{words[bad[0]]}' is all zero or NaN.")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file with the arrays `vector` and `word` or, for a gallery, `stimulus`."""
        with open_bytes(path) as stream:
            if (found := format_of(stream, path)) not in ARRAY_FORMATS:
                raise InputError(
                    f"{path} is not NPZ or another file of arrays, so it is no vocabulary. "
                    "`synapse vocabulary` makes one from words, captions or pictures."
                )
            file: Any = seekable(stream)
            given = load_arrays(file, found, path)
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        arrays = {name.lower(): array for name, array in given.items()}

        def first(*names: str) -> Any:
            return next((np.asarray(arrays[name]) for name in names if name in arrays), None)

        def texts(*names: str) -> list[str] | None:
            return None if (array := first(*names)) is None else array.astype(str).ravel().tolist()

        try:
            stimuli = texts("stimulus", "stimuli", "image", "images")
            words = texts("word", "words") or (stimuli and words_for(stimuli))
            vectors = first("vector", "vectors").astype(np.float32)
            origin = dict(orjson.loads(str(arrays.get("origin", "{}"))))
            if not words or len(stimuli or words) != len(words):
                raise ValueError
        except (AttributeError, ValueError, TypeError) as error:
            raise InputError(
                f"{path} is not a vocabulary: it should hold the arrays `vector` and either `word` "
                f"or `stimulus`, and it holds {', '.join(arrays) or 'one bare array':.200}. "
                "`synapse vocabulary` makes one."
            ) from error
        return cls(words, vectors, sha256, stimuli=stimuli, origin=origin)

    def save(self, path: Path) -> None:
        """Write an NPZ file. An earlier one is replaced only by a whole one."""
        arrays: dict[str, Any] = {"word": self.words, "vector": self.vectors}
        arrays |= {"stimulus": self.stimuli} if self.stimuli else {}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays, origin=orjson.dumps(self.origin).decode())

    @cached_property
    def fingerprint(self) -> str:
        """Names the words and vectors, whichever file holds them."""
        content = "\n".join(self.words).encode() + self.vectors.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def with_centring(self, latent_mean: np.ndarray) -> Self:
        """Equation 1 without what all words, and all unit latents, have in common."""
        vectors = self.vectors - self.vectors.mean(0)
        centred = type(self)(
            self.words, vectors, self.sha256, stimuli=self.stimuli, origin=self.origin
        )
        centred._latent_mean = latent_mean
        return centred

    def directions(self, latents: np.ndarray) -> np.ndarray:
        """Latents (n, d) as they are compared with `vectors`."""
        units = _unit(latents)
        return units if self._latent_mean is None else _unit(units - self._latent_mean)

    def top(
        self, latents: Sequence[np.ndarray] | np.ndarray, k: int
    ) -> tuple[list[list[str]], list[list[float]]]:
        """The `k` nearest words to each latent (d,), best first, and their cosines.

        Equation 1's sigmoid keeps the order, so it is left out. Ties go to the earlier word.
        """
        size = self.vectors.shape[1]
        for latent in latents:
            if len(latent) != size:
                model = f", from {self.origin['model']}" if "model" in self.origin else ""
                raise InputError(
                    f"A latent has {len(latent)} dimensions but the vocabulary has {size}{model}. "
                    "Use the vocabulary of the encoder that made the latents."
                )
        keywords, scores = [], []
        depth = k * self.most_rows_a_word  # so many rows are sure to hold k words
        for start in range(0, len(latents), _LATENTS_PER_PRODUCT):
            units = self.directions(np.stack(list(latents[start : start + _LATENTS_PER_PRODUCT])))
            for unit, rough in zip(units, units @ self.vectors.T, strict=True):
                # A matrix product rounds by the size of the batch, so it only makes the short list.
                floor = np.partition(rough, -depth)[-depth] - 1e-4 if depth < len(rough) else -2
                short = np.flatnonzero(rough >= floor)
                cosines = (self.vectors[short] * unit).sum(axis=1, dtype=np.float64)
                best = self.best(short.tolist(), cosines, k)
                keywords.append(list(best))
                scores.append(np.round(list(best.values()), 4).tolist())
        return keywords, scores


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    with np.errstate(invalid="ignore"):
        unit: np.ndarray = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit.astype(np.float32)
