"""Captions as the text encoder takes them: word numbers, or a frozen model's token states."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from synapse.errors import InputError
from synapse.keywords.text import words
from synapse.learning.checkpoints import fingerprint
from synapse.symbol.data.sources import cache_entry, cache_folder, model_stamp
from synapse_common.limits import limited_lines
from synapse_common.progress import progress
from synapse_common.tables import open_bytes

MAX_TOKENS = 128  # of a caption; the rest is cut off
_SPECIAL = ("<unknown>", "<start>", "<end>")
_MIN_COUNT = 4
_CACHED_FROM = 500  # captions: fewer are quicker to encode again
_BATCH = 128


class Tokens(NamedTuple):
    """A batch of captions laid end to end, with no padding."""

    values: Tensor  # (tokens,) word numbers or (tokens, features) states
    lengths: Tensor  # (captions,)


@dataclass(frozen=True)
class Tokenised:
    """Many captions, from which batches are drawn."""

    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    def batch(self, captions: Sequence[int] | np.ndarray) -> Tokens:
        starts, lengths = self.starts[captions], self.lengths[captions]
        rows = np.repeat(starts - _starts(lengths), lengths) + np.arange(lengths.sum())
        return Tokens(torch.from_numpy(self.values[rows]), torch.from_numpy(lengths))


class WordList:
    """The words that the BiGRU knows."""

    def __init__(self, known: Sequence[str]) -> None:
        self.words = list(known)
        self._numbers = {word: number for number, word in enumerate(known)}

    @classmethod
    def of(cls, captions: Sequence[str]) -> Self:
        counts = Counter(word for caption in captions for word in words(caption))
        return cls([*_SPECIAL, *sorted(word for word in counts if counts[word] >= _MIN_COUNT)])

    def __call__(self, captions: Sequence[str]) -> Tokenised:
        _, start, end = _SPECIAL
        lists = [[start, *words(caption)[:MAX_TOKENS], end] for caption in captions]
        lengths = np.array([len(tokens) for tokens in lists])
        values = np.array([self._numbers.get(word, 0) for tokens in lists for word in tokens])
        return Tokenised(values, _starts(lengths), lengths)


class FrozenText:
    """Token states of a Hugging Face text model, in float16. A corpus is encoded only once."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, captions: Sequence[str], cache: bool = False) -> Tokenised:
        texts = [" ".join(caption.split()) for caption in captions]
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        if cache or len(distinct) >= _CACHED_FROM:
            folder = cache_folder() / "tokens" / fingerprint(model_stamp(self._name), distinct)
            if not folder.is_dir():
                with cache_entry(folder) as scratch:
                    self._write(distinct, scratch)
            lengths = np.load(folder / "lengths.npy")
            values = np.memmap(folder / "states", np.float16, "r").reshape(lengths.sum(), -1)
        else:
            states, counts = zip(*self._encode(distinct), strict=True)
            values, lengths = np.concatenate(states), np.concatenate(counts)
        position = {text: at for at, text in enumerate(distinct)}
        order = [position[text] for text in texts]
        return Tokenised(values, _starts(lengths)[order], lengths[order])

    def _write(self, texts: list[str], folder: Path) -> None:
        folder.mkdir()
        lengths = []
        with (folder / "states").open("wb") as file:
            for states, counts in self._encode(texts):
                file.write(states.tobytes())
                lengths.append(counts)
        np.save(folder / "lengths.npy", np.concatenate(lengths))

    @torch.inference_mode()
    def _encode(self, texts: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        tokenizer, model = self._model
        longest = min(MAX_TOKENS, tokenizer.model_max_length)
        for start in progress("Encoding captions", range(0, len(texts), _BATCH), unit="batch"):
            batch = tokenizer(
                texts[start : start + _BATCH],
                padding=True,
                truncation=True,
                max_length=longest,
                return_tensors="pt",
            ).to(model.device)
            real = batch.attention_mask.bool()
            states = model(**batch).last_hidden_state[real]
            yield states.half().cpu().numpy(), real.sum(1).cpu().numpy()

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer

        from synapse.learning.embeddings import load_model, load_pretrained

        model = load_model(self._name)
        return load_pretrained(AutoTokenizer, self._name), getattr(model, "text_model", model)


def read_word_vectors(path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
    """The vectors of the `wanted` words in a GloVe or word2vec text file."""
    names = {word.encode() for word in wanted}
    vectors = {}
    with open_bytes(path) as stream:
        for line in limited_lines(stream, path):
            word, _, numbers = line.partition(b" ")
            if word in names and len(cells := numbers.split()) > 1:
                try:
                    vectors[word.decode()] = np.array(cells, np.float32)
                except ValueError:
                    continue  # GloVe's largest file has entries of several words
    if len({len(vector) for vector in vectors.values()}) != 1:
        raise InputError(
            f"{path} has no vectors of one size for the captions' words. "
            "Give a GloVe text file: on each line a word, then its numbers."
        )
    return vectors


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts: np.ndarray = np.cumsum(lengths) - lengths
    return starts
