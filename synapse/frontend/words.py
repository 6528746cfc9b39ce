"""A front end's words, and their logits for a latent. No torch."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from synapse.errors import InputError
from synapse.keywords.parts_of_speech import tagged_lemmas

MAX_SCALE = 100.0
_LEAST_SHARE = 1e-6


def caption_lemmas(caption: str) -> set[str]:
    return {lemma for lemma, _ in tagged_lemmas(caption)}


def choose_words(captions: Sequence[str], min_count: int) -> list[str]:
    """The nouns, verbs and adjectives of at least `min_count` of the captions, sorted."""
    counts = Counter(lemma for caption in captions for lemma in caption_lemmas(caption))
    words = sorted(word for word, count in counts.items() if count >= min_count)
    if len(words) < 2:
        raise InputError(
            f"The training captions give {len(words)} nouns, verbs or adjectives with "
            f"min_count {min_count}, and a vocabulary needs two. Give longer English captions."
        )
    return words


def word_matrix(captions: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """(captions, words): 1 where the caption has the word."""
    columns = {word: column for column, word in enumerate(words)}
    matrix = np.zeros((len(captions), len(words)), np.float32)
    for row, caption in enumerate(captions):
        matrix[row, [columns[word] for word in caption_lemmas(caption) & columns.keys()]] = 1
    return matrix


class RefinedWords:
    """`Refiner.forward` in NumPy, from latents (trials, n_inputs) to logits (trials, words)."""

    def __init__(self, arrays: Mapping[str, np.ndarray], unit_vectors: np.ndarray) -> None:
        self._arrays = arrays
        # In double precision, the size of a batch has no effect on the order of the words.
        self._word_vectors = unit_vectors.astype(float)
        self._projector = [
            arrays[f"projector.{layer}.{part}"].astype(float)
            for layer in (0, 1, 4)
            for part in ("weight", "bias")
        ]
        self.n_inputs: int = self._projector[0].shape[1]

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        first, first_bias, gain, shift, last, last_bias = self._projector
        inputs = (latents - self._arrays["centre"]) / self._arrays["spread"]
        hidden = inputs @ first.T + first_bias
        hidden -= hidden.mean(1, keepdims=True)
        hidden /= np.sqrt(hidden.var(1, keepdims=True) + 1e-5)
        refined = np.maximum(hidden * gain + shift, 0) @ last.T + last_bias
        scale = min(math.exp(self._arrays["log_tau"].item()), MAX_SCALE)
        refined *= scale / np.linalg.norm(refined, axis=1, keepdims=True)
        return np.asarray(refined @ self._word_vectors.T + self._arrays["bias"])


class ClassWords:
    """The same for the latents of templates, which begin with each class's probability.

    `shares` (words, classes) is the part of each class's captions that has the word.
    """

    def __init__(self, shares: np.ndarray, n_inputs: int) -> None:
        self._shares, self.n_inputs = shares.astype(float), n_inputs

    @staticmethod
    def shares(captions: Sequence[str], classes: np.ndarray, words: Sequence[str]) -> np.ndarray:
        has = word_matrix(captions, words)
        return np.stack([has[classes == number].mean(0) for number in np.unique(classes)], axis=1)

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        chances = latents[:, : self._shares.shape[1]].clip(min=_LEAST_SHARE)
        chances /= chances.sum(1, keepdims=True)  # a pooled latent has another length
        expected = (chances @ self._shares.T).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        return np.asarray(np.log(expected / (1 - expected)))
