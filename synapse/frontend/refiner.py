"""Training the refiner, which maps a latent to the words of its caption."""

import math
from collections import Counter
from collections.abc import Sequence

import lightning
import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from synapse.errors import InputError
from synapse.frontend.frozen import MAX_SCALE
from synapse.frontend.settings import FrontendSettings, Loss
from synapse.parts_of_speech import tagged_lemmas
from synapse.training import SCORE

FOCAL_ALPHA = 0.25  # the weight of positives; negatives get the rest
BCE_POSITIVE_WEIGHT = 25.0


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


class LatentsAndWords:
    """Batches of latents (rows, d) with their captions as multi-hot rows (rows, words)."""

    def __init__(self, latents: np.ndarray, captions: Sequence[str], words: Sequence[str]) -> None:
        columns = {word: column for column, word in enumerate(words)}
        self.latents = latents
        targets = sparse.lil_array((len(captions), len(words)), dtype=np.float32)
        for row, caption in enumerate(captions):
            for word in caption_lemmas(caption) & columns.keys():
                targets[row, columns[word]] = 1
        self.targets = targets.tocsr()

    def __len__(self) -> int:
        return len(self.latents)

    def __getitem__(self, rows: list[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.latents[rows], self.targets[rows].toarray()


def word_loss(logits: Tensor, targets: Tensor, kind: Loss) -> Tensor:
    """The mean loss of a trial, from logits and multi-hot targets, both (batch, words)."""
    if kind == "contrastive":
        shares = targets / targets.sum(1, keepdim=True).clamp(min=1)
        return functional.cross_entropy(logits, shares)
    errors = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    if kind == "bce":
        weights = 1 + (BCE_POSITIVE_WEIGHT - 1) * targets
    else:
        balance = (1 - FOCAL_ALPHA) + (2 * FOCAL_ALPHA - 1) * targets
        weights = balance * (logits.sigmoid() - targets).square()
    return (weights * errors).sum() / len(targets)


class Refiner(lightning.LightningModule):
    """Latents (batch, d) to scaled cosines (batch, words) against frozen unit word vectors.

    `Frontend` applies the trained weights with NumPy, so that decoding latents needs no torch.
    """

    vocab_matrix: Tensor

    def __init__(self, size: int, vectors: np.ndarray, settings: FrontendSettings) -> None:
        super().__init__()
        self.settings = settings
        self.projector = nn.Sequential(
            nn.Linear(size, 1024),
            nn.LayerNorm(1024),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(1024, vectors.shape[1]),
        )
        self.log_tau = nn.Parameter(torch.tensor(2.5))
        # Without a bias, the direction of the latent is spent on making rare words unlikely.
        self.bias = nn.Parameter(torch.tensor(-math.log(len(vectors)) / 2))
        self.register_buffer("vocab_matrix", torch.from_numpy(vectors))

    def forward(self, latents: Tensor) -> Tensor:
        scale = self.log_tau.exp().clamp(max=MAX_SCALE)
        refined = scale * functional.normalize(self.projector(latents))
        return functional.linear(refined, self.vocab_matrix) + self.bias

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        latents, targets = batch
        return word_loss(self(latents).float(), targets, self.settings.loss)

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        """Scores R-precision: the share of a caption's n words that rank in the top n."""
        latents, targets = batch
        counts = targets.sum(1, keepdim=True)
        logits = self(latents)
        ranked = logits.topk(int(counts.max())).indices
        in_reach = torch.arange(ranked.shape[1], device=self.device) < counts
        hits = targets.gather(1, ranked) * in_reach / counts.clamp(min=1)
        score = hits.sum(1).mean().where(logits.isfinite().all(), torch.nan)
        self.log(SCORE, score, batch_size=len(latents))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.settings.refiner_learning_rate, fused=True)
