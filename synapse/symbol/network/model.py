"""SYMBOL's two branches and their fusion (equations 4-11)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from synapse.symbol.data.tokens import Tokens
from synapse.symbol.network import encoders
from synapse.symbol.network.consensus_branch import ConsensusBranch
from synapse.symbol.recipes import Recipe

_GATE_PACE = 30  # a step moves a weight by about the learning rate, and a gate must travel to 1


class Sizes(NamedTuple):
    """What the data decides of the model's shape."""

    image_features: int
    text_features: int
    words: int
    concepts: int


class Embedding(NamedTuple):
    """Images or captions as unit vectors (n, d). With no consensus branch, all three are one."""

    fused: Tensor
    instance: Tensor
    consensus: Tensor
    attention: Tensor  # (n, q), each row summing to 1; q is 0 with no consensus branch


class Symbol(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__()
        self.recipe, self.sizes = recipe, sizes
        self.register_buffer("feature_mean", torch.zeros(sizes.image_features))
        self.register_buffer("feature_scale", torch.ones(sizes.image_features))
        self.image_encoder, self.text_encoder = _encoders(recipe, sizes)
        self.width = sizes.image_features if recipe.is_pretrained else recipe.width
        self.branch = (
            ConsensusBranch(sizes.concepts, sizes.text_features, recipe.graph_hidden, self.width)
            if recipe.consensus
            else None
        )
        # Shut at first, for images and for captions, so that training starts from zero-shot.
        is_gated = recipe.is_pretrained and recipe.consensus
        self.gates = nn.Parameter(torch.zeros(2)) if is_gated else None

    def concepts(self) -> Tensor:
        """Z (q, d). It is the same for every sample, so callers compute it once."""
        return self.branch() if self.branch else self.feature_mean.new_zeros(0, self.width)

    def encode_images(self, regions: Tensor) -> Tensor:
        """v^I (n, d) of regions (n, m, features)."""
        if self.recipe.is_pretrained:
            return functional.normalize(self.image_encoder(functional.normalize(regions.mean(1))))
        standard = (regions - self.feature_mean).mul_(self.feature_scale)
        return functional.normalize(self.image_encoder(standard))

    def encode_texts(self, tokens: Tokens) -> Tensor:
        """t^I (n, d)."""
        given = tokens.values.float() if self.recipe.is_pretrained else tokens
        return functional.normalize(self.text_encoder(given))

    def fuse_images(self, instance: Tensor, concepts: Tensor) -> Embedding:
        """Equations 9 and 11."""
        if self.branch is None:
            return _alone(instance)
        attention = self._attend(instance, self.branch.image_query(concepts))
        return self._fuse(instance, attention, concepts, side=0)

    def fuse_texts(self, instance: Tensor, concepts: Tensor, labels: Tensor) -> Embedding:
        """Equations 10 and 11. `labels` (n, q) is L^t: whether each concept is expected."""
        if self.branch is None:
            return _alone(instance)
        learned = self._attend(instance, self.branch.text_query(concepts))
        prior = (self.recipe.sharpness * labels.to(learned.dtype)).softmax(-1)
        return self._fuse(instance, learned.lerp(prior, self.recipe.alpha), concepts, side=1)

    def _attend(self, instance: Tensor, keys: Tensor) -> Tensor:
        return (instance @ (self.recipe.sharpness * keys).T).softmax(-1)

    def _fuse(self, instance: Tensor, attention: Tensor, concepts: Tensor, side: int) -> Embedding:
        consensus = functional.normalize(attention @ concepts)
        gate = 1 if self.gates is None else _GATE_PACE * self.gates[side]
        fused = self.recipe.beta * instance + (1 - self.recipe.beta) * gate * consensus
        return Embedding(functional.normalize(fused), instance, consensus, attention)


def _alone(instance: Tensor) -> Embedding:
    return Embedding(instance, instance, instance, instance[:, :0])


def _encoders(recipe: Recipe, sizes: Sizes) -> tuple[nn.Module, nn.Module]:
    width, dropout = recipe.width, recipe.dropout
    if recipe.encoders == "pretrained":
        return nn.Identity(), nn.Identity()
    if recipe.encoders == "adapted":
        return (
            encoders.Adapter(sizes.image_features, dropout),
            encoders.Adapter(sizes.text_features, dropout),
        )
    if recipe.encoders == "paper":
        return (
            encoders.RegionAttention(sizes.image_features, width, dropout),
            encoders.RecurrentText(sizes.words, sizes.text_features, width, dropout),
        )
    return (
        encoders.RegionHead(sizes.image_features, recipe.hidden, width, dropout),
        encoders.TokenHead(sizes.text_features, recipe.hidden // 2, width, dropout),
    )
