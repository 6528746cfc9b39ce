"""Training batches."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synapse.symbol.data.pairs import Pairs
from synapse.symbol.data.tokens import Tokens
from synapse.symbol.retriever import Texts


class Batch(NamedTuple):
    regions: Tensor  # (images, m, features)
    tokens: Tokens
    labels: Tensor  # (captions, q): the concepts in any caption of the caption's image
    owner: Tensor  # (captions,): the row of that image
    matches: Tensor  # (images, captions): True where they have the same name


class Batches:
    """Turns rows into a batch. A row is a caption with its image, or an image with its captions.

    The second encodes an image once for all of its captions.
    """

    def __init__(self, pairs: Pairs, texts: Texts, by_image: bool) -> None:
        self._pairs, self._texts, self._by_image = pairs, texts, by_image
        self._images, self._captions = map(_members, pairs.groups)
        self._share = math.ceil(len(pairs.captions) / len(pairs.names))  # captions an image
        labels = texts.labels.numpy()
        self._labels = torch.from_numpy(np.stack([labels[c].any(axis=0) for c in self._captions]))

    def __len__(self) -> int:
        return len(self._pairs.names if self._by_image else self._pairs.captions)

    def __getitem__(self, rows: list[int]) -> Batch:
        image_groups, caption_groups = self._pairs.groups
        if self._by_image:
            images = np.array(rows)
            drawn = [_draw(self._captions[g], self._share) for g in image_groups[images]]
            captions = np.concatenate(drawn)
            owner = np.repeat(np.arange(len(rows)), [len(some) for some in drawn])
        else:
            captions, owner = np.array(rows), np.arange(len(rows))
            images = np.concatenate([_draw(self._images[g], 1) for g in caption_groups[captions]])
        return Batch(
            self._pairs.tensor(images),
            self._texts.tokens.batch(captions),
            self._labels[caption_groups[captions]],
            torch.from_numpy(owner),
            torch.from_numpy(image_groups[images, None] == caption_groups[captions]),
        )


def _members(groups: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])


def _draw(rows: np.ndarray, most: int) -> np.ndarray:
    """Uses torch's generator, which the training loop seeds at every epoch."""
    return rows if len(rows) <= most else rows[torch.randperm(len(rows))[:most].numpy()]
