"""The training objective (equations 12-14), and the contrastive loss that may stand in for 12."""

import torch
from torch import Tensor
from torch.nn import functional

from synapse.symbol.network.model import Embedding
from synapse.symbol.recipes import Recipe

_TINY = 1e-12
_NEVER = -1e9  # infinity would give NaN gradients in a batch of one image


def triplet_loss(scores: Tensor, owner: Tensor, matches: Tensor, margin: float) -> Tensor:
    """Equation 12 with the hardest negative each way, averaged over the captions.

    `scores` and `matches` are (images, captions); `owner` (captions,) is each caption's image.
    """
    positive = scores.gather(0, owner[None])[0]
    negatives = scores.masked_fill(matches, -torch.inf)
    wrong_caption, wrong_image = negatives.amax(1)[owner], negatives.amax(0)
    hinges = (margin - positive + wrong_caption).relu() + (margin - positive + wrong_image).relu()
    return hinges.mean()


def contrastive_loss(scores: Tensor, owner: Tensor, matches: Tensor, temperature: float) -> Tensor:
    """InfoNCE each way, shaped as `triplet_loss`. An image's other captions are no negatives."""
    logits = scores.float() / temperature
    positive = logits.gather(0, owner[None])[0]
    negatives = logits.masked_fill(matches, _NEVER)
    against = torch.stack([negatives.logsumexp(1)[owner], negatives.logsumexp(0)])
    return functional.softplus(against - positive).sum(0).mean()


def attention_divergence(text: Tensor, image: Tensor) -> Tensor:
    """Equation 13, averaged over rows (n, q)."""
    return (text * ((text + _TINY).log() - (image + _TINY).log())).sum(1).mean()


def total_loss(
    recipe: Recipe, images: Embedding, texts: Embedding, owner: Tensor, matches: Tensor
) -> Tensor:
    """Equation 14."""

    def rank(image: Tensor, text: Tensor) -> Tensor:
        if recipe.loss == "triplet":
            return triplet_loss(image @ text.T, owner, matches, recipe.margin)
        return contrastive_loss(image @ text.T, owner, matches, recipe.temperature)

    fused = rank(images.fused, texts.fused)
    if not recipe.consensus:
        return (recipe.fused_weight + recipe.instance_weight) * fused
    loss = recipe.fused_weight * fused
    if recipe.instance_weight:
        loss = loss + recipe.instance_weight * rank(images.instance, texts.instance)
    if recipe.consensus_weight:
        loss = loss + recipe.consensus_weight * rank(images.consensus, texts.consensus)
    if recipe.kl_weight:
        divergence = attention_divergence(texts.attention, images.attention[owner])
        loss = loss + recipe.kl_weight * divergence
    return loss
