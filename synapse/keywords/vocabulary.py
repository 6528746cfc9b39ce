"""Equation 1: from a latent to its top keywords."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from synapse.errors import InputError
from synapse_common.arrays import unpack_arrays
from synapse_common.tables import open_bytes, seekable

_LATENTS_PER_PRODUCT = 2048


class Vocabulary:
    """The frozen matrix V: `words` (n,) and their unit `vectors` (n, d)."""

    def __init__(
        self, words: Sequence[str], vectors: np.ndarray, sha256: str | None = None
    ) -> None:
        if vectors.ndim != 2 or len(vectors) != len(words) or not len(words):
            raise InputError(
                f"A vocabulary needs one vector a word, but this has {len(words)} words "
                f"and vectors of shape {vectors.shape}."
            )
        self.words = list(words)
        self.sha256 = sha256  # of the NPZ that it was read from
        self.vectors = _unit(vectors)
        self._latent_mean: np.ndarray | None = None
        if (bad := np.flatnonzero(~np.isfinite(self.vectors).all(axis=1))).size:
            raise InputError(f"The vocabulary's vector for '{words[bad[0]]}' is all zero or NaN.")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read an NPZ file with the arrays `word` and `vector`."""
        with open_bytes(path) as stream:
            file: Any = seekable(stream)
            arrays = {name.lower(): array for name, array in unpack_arrays(file, path).items()}
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        try:
            words, vectors = arrays["word"].astype(str), arrays["vector"].astype(np.float32)
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{path} is not a vocabulary: it should hold the arrays `word` (strings) and "
                f"`vector` (numbers), and it holds {', '.join(arrays)}."
            ) from error
        return cls(words.ravel().tolist(), vectors, sha256)

    @cached_property
    def fingerprint(self) -> str:
        """Names the words and vectors, whichever file holds them."""
        content = "\n".join(self.words).encode() + self.vectors.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def with_centring(self, latent_mean: np.ndarray) -> Self:
        """Equation 1 without what all words, and all unit latents, have in common."""
        centred = type(self)(self.words, self.vectors - self.vectors.mean(0), self.sha256)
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
                raise InputError(
                    f"A latent has {len(latent)} dimensions but the vocabulary has {size}. "
                    "Use the vocabulary of the encoder that made the latents."
                )
        keywords, scores = [], []
        for start in range(0, len(latents), _LATENTS_PER_PRODUCT):
            units = self.directions(np.stack(list(latents[start : start + _LATENTS_PER_PRODUCT])))
            for unit, rough in zip(units, units @ self.vectors.T, strict=True):
                # A matrix product rounds by the size of the batch, so it only makes the short list.
                floor = np.partition(rough, -k)[-k] - 1e-4 if k < len(rough) else -2
                short = np.flatnonzero(rough >= floor)
                cosines = (self.vectors[short] * unit).sum(axis=1, dtype=np.float64)
                best = np.argsort(-cosines, kind="stable")[:k]
                keywords.append([self.words[row] for row in short[best]])
                scores.append(cosines[best].round(4).tolist())
        return keywords, scores


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    with np.errstate(invalid="ignore"):
        unit: np.ndarray = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit.astype(np.float32)
