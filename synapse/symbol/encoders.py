"""Instance-level encoders (equations 5-8), and lighter ones for frozen pretrained features."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

from synapse.symbol.tokens import Tokens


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
        numbers = rnn.pack_sequence(tokens.values.split(tokens.lengths.tolist()), False)
        states, _ = self.gru(numbers._replace(data=self.dropout(self.embed(numbers.data))))
        averaged = functional.normalize(states.data.unflatten(-1, (2, -1)).mean(1))
        padded, _ = rnn.pad_packed_sequence(states._replace(data=averaged), batch_first=True)
        real = torch.arange(padded.shape[1], device=padded.device) < tokens.lengths[:, None]
        return self.pool(padded, real)  # type: ignore[no-any-return]


class RegionHead(nn.Module):
    """Frozen regions (n, m, features) to (n, width)."""

    def __init__(self, features: int, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(inplace=True))
        self.outer = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, width))

    def forward(self, regions: Tensor) -> Tensor:
        return self.outer(self.inner(regions).mean(1))  # type: ignore[no-any-return]


class TokenHead(RegionHead):
    """Frozen token states to (captions, width)."""

    def forward(self, tokens: Tokens) -> Tensor:  # type: ignore[override]
        states = self.inner(tokens.values.float())
        return self.outer(torch.segment_reduce(states, "mean", lengths=tokens.lengths))  # type: ignore[no-any-return]
