"""Instance-level encoders (equations 5-8), and lighter ones for frozen pretrained features."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

from synapse.symbol.data.tokens import Tokens

_REGIONS_KEPT = 3 / 8  # in training: it regularises, and saves time
_PACE = 0.3  # of an adapter's learning, beside that of the consensus branch


class AttentionPool(nn.Module):
    """Equations 5-8: items (n, m, d) to (n, d), weighted by a bilinear match with their mean."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width, bias=False))

    def forward(self, items: Tensor, real: Tensor | None = None) -> Tensor:
        """`real` (n, m) is False where an item is padding, which must be zero."""
        mean = items.mean(1) if real is None else items.sum(1) / real.sum(1, keepdim=True)
        scores = self.query(mean)[:, None] @ items.mT
        if real is not None:
            scores = scores.masked_fill(~real[:, None], -torch.inf)
        return (scores.softmax(-1) @ items).squeeze(1)  # type: ignore[no-any-return]


class RegionAttention(nn.Module):
    """The paper's image encoder: regions (n, m, features) to (n, width)."""

    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.pool = AttentionPool(features, dropout)
        self.project = nn.Linear(features, width, bias=False)

    def forward(self, regions: Tensor) -> Tensor:
        return self.project(self.pool(functional.normalize(regions, dim=-1)))  # type: ignore[no-any-return]


class RecurrentText(nn.Module):
    """The paper's text encoder: a BiGRU whose two directions are averaged, then attention."""

    def __init__(self, words: int, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, features)
        nn.init.uniform_(self.embed.weight, -0.1, 0.1)
        self.dropout = nn.Dropout(dropout)
        self.gru = nn.GRU(features, width, bidirectional=True, batch_first=True)
        self.pool = AttentionPool(width, dropout)

    def forward(self, tokens: Tokens) -> Tensor:
        numbers = rnn.pack_sequence([*torch.split(tokens.values, tokens.lengths.tolist())], False)
        words = numbers._replace(data=self.dropout(self.embed(numbers.data)))
        states = self.gru(words)[0].data
        averaged = functional.normalize(states.unflatten(-1, (2, -1)).mean(1))
        padded, _ = rnn.pad_packed_sequence(words._replace(data=averaged), batch_first=True)
        real = torch.arange(padded.shape[1], device=padded.device) < tokens.lengths[:, None]
        return self.pool(padded, real)  # type: ignore[no-any-return]


class RegionHead(nn.Module):
    """Frozen regions (n, m, features) to (n, width).

    One path sees the whole: the first region and the mean of the others. The other learns
    detectors, and keeps the strongest response of each over the regions.
    """

    def __init__(self, features: int, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.whole = _whole_path(2 * features, hidden, dropout * 2 / 3)
        self.drop_features = nn.Dropout(dropout * 2 / 3)
        self.detectors = nn.Linear(features, hidden)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * hidden, width))

    def forward(self, regions: Tensor) -> Tensor:
        parts = regions[:, 1:] if regions.shape[1] > 1 else regions
        if self.training:
            order = torch.rand(parts.shape[:2], device=parts.device).argsort(1)
            kept = order[:, : math.ceil(_REGIONS_KEPT * parts.shape[1]), None]
            parts = parts.take_along_dim(kept, dim=1)
        whole = self.whole(torch.cat([regions[:, 0], parts.mean(1)], dim=1))
        # One mask for all of an image's regions, or they would fill each other's gaps.
        masked = parts * self.drop_features(torch.ones_like(parts[:, :1]))
        strongest = self.detectors(masked).max(1).values.relu()
        return self.output(torch.cat([whole, strongest], dim=1))  # type: ignore[no-any-return]


class TokenHead(nn.Module):
    """Frozen token states to (captions, width): their mean, and that of learned detectors."""

    scale: Tensor  # brings the states to a deviation of 1

    def __init__(self, features: int, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(()))
        self.token_dropout = dropout / 2
        self.whole = _whole_path(features, hidden, dropout / 3)
        self.detectors = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(inplace=True))
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * hidden, width))

    def forward(self, tokens: Tokens) -> Tensor:
        states, caption = tokens.values, torch.repeat_interleave(tokens.lengths)
        if self.training:
            kept = torch.rand(len(states), device=states.device) >= self.token_dropout
            kept[tokens.lengths.cumsum(0) - 1] = True  # so that no caption is left empty
            states, caption = states[kept], caption[kept]
        states, counts = states.float() * self.scale, caption.bincount()[:, None]

        def mean(rows: Tensor) -> Tensor:
            return rows.new_zeros(len(counts), rows.shape[1]).index_add_(0, caption, rows) / counts

        paths = [self.whole(mean(states)), mean(self.detectors(states))]
        return self.output(torch.cat(paths, dim=1))  # type: ignore[no-any-return]


class Adapter(nn.Module):
    """A pretrained vector (n, d) plus a linear correction, which starts at zero."""

    mean: Tensor  # of the training vectors, which lie in a narrow cone

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.dropout = nn.Dropout(dropout)
        self.weight = nn.Parameter(torch.zeros(width, width))

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors + _PACE * functional.linear(self.dropout(vectors - self.mean), self.weight)


def _whole_path(features: int, hidden: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Dropout(dropout), nn.Linear(features, hidden), nn.GELU())
