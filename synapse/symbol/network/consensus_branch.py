"""The consensus branch: concept embeddings by a GCN, and attention over them (4, 9, 10)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_NEIGHBOURS_SHARE = 0.25


def normalise_adjacency(adjacency: np.ndarray) -> np.ndarray:
    """The matrix of equation 4 from G (q, q), with self loops, as CVSE computes it.

    Taken literally, the equation divides by zero for a concept with no edges, and forgets each
    concept's own vector.
    """
    weighted = _NEIGHBOURS_SHARE * adjacency / np.maximum(adjacency.sum(axis=0), 1)
    looped = weighted + np.eye(len(adjacency))
    scale = looped.sum(axis=1) ** -0.5
    return np.asarray(scale[:, None] * looped.T * scale, np.float32)


class ConsensusBranch(nn.Module):
    """Holds the fixed graph (q, q) and word vectors Y (q, features)."""

    graph: Tensor
    word_vectors: Tensor

    def __init__(self, concepts: int, features: int, hidden: int, width: int) -> None:
        super().__init__()
        self.register_buffer("graph", torch.eye(concepts))
        self.register_buffer("word_vectors", torch.zeros(concepts, features))
        self.first = nn.Linear(features, hidden, bias=False)
        self.second = nn.Linear(hidden, width, bias=False)
        self.image_query = nn.Linear(width, width, bias=False)  # W^v
        self.text_query = nn.Linear(width, width, bias=False)  # W^t

    def forward(self) -> Tensor:
        """Equation 4: Z (q, width), in unit rows. A last ReLU would confine Z to one orthant."""
        hidden = self.first(self.graph @ self.word_vectors).relu()
        return functional.normalize(self.graph @ self.second(hidden))
