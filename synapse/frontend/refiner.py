"""Training the refiner, which maps a latent to the words of its caption."""

import math
from collections.abc import Sequence
from typing import Any

import lightning
import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from synapse.frontend.settings import FrontendSettings, Loss
from synapse.frontend.words import MAX_SCALE, caption_lemmas
from synapse.learning.training import SCORE, Training, arrays_of
from synapse.trials import Trial

DROPOUT = 0.3
FOCAL_ALPHA = 0.25  # the weight of positives; negatives get the rest
BCE_POSITIVE_WEIGHT = 25.0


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


def _prior_logits(train: LatentsAndWords, kind: Loss) -> Tensor:
    """About the best logits (words,) under each loss for a refiner that ignores its input."""
    shares = torch.from_numpy(train.targets.sum(0)) / (len(train) + 1)
    return {
        "contrastive": shares.log(),
        "bce": shares.logit() + math.log(BCE_POSITIVE_WEIGHT),
        "focal": (shares.logit() + math.log(FOCAL_ALPHA / (1 - FOCAL_ALPHA))) / 3,
    }[kind]


class Refiner(lightning.LightningModule):
    """Latents (batch, d) to logits (batch, words): a scaled cosine to frozen vectors, and a bias.

    `RefinedWords` applies the trained weights with NumPy, so that decoding latents needs no torch.
    """

    centre: Tensor
    spread: Tensor
    vocab_matrix: Tensor

    def __init__(
        self, train: LatentsAndWords, vectors: np.ndarray, settings: FrontendSettings
    ) -> None:
        super().__init__()
        latents = train.latents
        self.settings = settings
        self.projector = nn.Sequential(
            nn.Linear(latents.shape[1], 1024),
            nn.LayerNorm(1024),
            nn.ReLU(),
            nn.Dropout(DROPOUT),
            nn.Linear(1024, vectors.shape[1]),
        )
        self.log_tau = nn.Parameter(torch.tensor(2.5))
        # Without a bias, the direction of the latent is spent on making rare words unlikely.
        self.bias = nn.Parameter(_prior_logits(train, settings.loss))
        self.register_buffer("centre", torch.from_numpy(latents.mean(0)))
        self.register_buffer("spread", torch.tensor(math.sqrt(latents.var(0).mean()) or 1.0))
        self.register_buffer("vocab_matrix", torch.from_numpy(vectors))

    def forward(self, latents: Tensor) -> Tensor:
        inputs = functional.dropout((latents - self.centre) / self.spread, DROPOUT, self.training)
        scale = self.log_tau.exp().clamp(max=MAX_SCALE)
        refined = scale * functional.normalize(self.projector(inputs))
        return functional.linear(refined, self.vocab_matrix, self.bias)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        latents, targets = batch
        return word_loss(self(latents).float(), targets, self.settings.loss)

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        self.log(SCORE, -self.training_step(batch), batch_size=len(batch[0]))

    def configure_optimizers(self) -> Any:
        rate = self.settings.refiner_learning_rate
        optimizer = torch.optim.AdamW(self.parameters(), rate, fused=True)
        slowing = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (1 + step / 300))
        return [optimizer], [{"scheduler": slowing, "interval": "step"}]


def train_refiner(
    run: Training,
    train: Sequence[Trial],
    validation: Sequence[Trial],
    words: Sequence[str],
    vectors: np.ndarray,
    settings: FrontendSettings,
) -> tuple[dict[str, np.ndarray], float]:
    """The refiner's arrays and its validation score, from trials that have latents."""

    def batches(part: Sequence[Trial]) -> LatentsAndWords:
        latents = np.array([trial.latent for trial in part], np.float32)
        return LatentsAndWords(latents, [str(trial.reference) for trial in part], words)

    run.reseed()
    known = batches(train)
    refiner = Refiner(known, vectors, settings)
    score = run.fit(refiner, known, batches(validation), stage="refiner")
    return arrays_of(refiner), score
