"""Applying a trained front end. Torch is imported only when a trial has `eeg`."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from synapse.errors import InputError, needs_extra
from synapse.frontend.memory import TrainingMemory
from synapse.keywords.vocabulary import Vocabulary
from synapse.recordings.signals import Signal
from synapse.trials import Trial

if TYPE_CHECKING:
    from synapse.frontend.encoders import FrozenEncoder

KIND = "front end"
MAX_SCALE = 100.0
_PARTS = ("train", "validation", "calibration")
_BATCH = 1024


def load_frontend(folder: Path | str) -> "Frontend":
    """The front end that `synapse train` wrote to `folder`."""
    with needs_extra("frontend"):
        from synapse.learning.checkpoints import load_checkpoint

    return Frontend(*load_checkpoint(Path(folder), KIND))


class Frontend:
    """An optional encoder, a refiner and a vocabulary. Threads may share one."""

    def __init__(self, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        self.config = config
        self.signal = Signal(**config["signal"]) if config["signal"] else None
        self.vocabulary = Vocabulary(config["words"], arrays["refiner.vocab_matrix"])
        self._arrays = arrays
        self._memory = TrainingMemory(config["training"], arrays) if "training" in config else None
        self._loading = threading.Lock()
        # In double precision, the size of a batch has no effect on the order of the words.
        self._word_vectors = self.vocabulary.vectors.astype(float)
        self._projector = [
            arrays[f"refiner.projector.{layer}.{part}"].astype(float)
            for layer in (0, 1, 4)
            for part in ("weight", "bias")
        ]

    @property
    def provenance(self) -> dict[str, Any]:
        """What a score should be reported with. `trials` is None where they are not recorded."""
        training = self.config.get("training")
        return {
            "weights": self.config["weights"],
            "encoder_id": self.encoder_id,
            "training_data": self.config["recipe"]["data"],
            "variant": self.signal and self.signal.variant,
            "imported_encoder": bool(self.signal and not self.signal.normalised),
            "trials": training and {part: len(training[part]) for part in _PARTS if training[part]},
        }

    @property
    def classes(self) -> list[str]:
        """The labels that the encoder can give."""
        return list(self.config["encoder"]["classes"]) if self.signal else []

    @cached_property
    def encoder_id(self) -> str | None:
        """Names all that turns EEG into a latent, so a new refiner alone leaves it as it was."""
        if not self.signal:
            return None
        from synapse.learning.checkpoints import fingerprint

        names = sorted(name for name in self._arrays if name.startswith("encoder."))
        scaling = [self.signal.centre, self.signal.scale] if self.signal.normalised else None
        return fingerprint(scaling, *(self._arrays[name] for name in names))

    def apply(self, trials: Sequence[Trial], k: int = 15) -> list[Trial]:
        """The trials with a latent and a label from `eeg`, and the top `k` words of the latent.

        Keywords that a trial came with are kept. Its truth is never read. Each trial is marked
        `seen_in_training` or not, unless the front end has no record of its training trials.
        """
        trials = list(trials)
        self._require_own_latents(trials)
        if rows := [row for row, trial in enumerate(trials) if self._needs_encoding(trial)]:
            with self._loading:
                encoder = self._encoder
            encoded = encoder.encode([trials[row] for row in rows])
            for row, trial in zip(rows, encoded, strict=True):
                trials[row] = replace(trial, encoder_id=self.encoder_id)
        rows = [row for row, t in enumerate(trials) if t.latent is not None and not t.keywords]
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            keywords, scores = self._top_words([trials[row] for row in batch], k)
            for row, words, values in zip(batch, keywords, scores, strict=True):
                trials[row] = replace(trials[row], keywords=words, scores=values)
        return self._memory.mark(trials, self.signal) if self._memory else trials

    def _require_own_latents(self, trials: Sequence[Trial]) -> None:
        """The refiner reads the latents of one encoder, and would make nonsense of another's."""
        known = self.encoder_id or self.config.get("training", {}).get("encoder_id")
        for trial in trials:
            if known and trial.eeg is None and trial.encoder_id not in (None, known):
                raise InputError(
                    f"Trial {trial.id} has a latent from another encoder ({trial.encoder_id}) than "
                    f"this front end's ({known}). Give its EEG, or train on that encoder's latents."
                )

    def _needs_encoding(self, trial: Trial) -> bool:
        if trial.eeg is not None and trial.latent is None and not self.signal:
            raise InputError(
                f"Trial {trial.id} has eeg, but this front end was trained on latents and has no "
                "encoder. Train one on trials with eeg."
            )
        return trial.eeg is not None and self.signal is not None

    @cached_property
    def _encoder(self) -> "FrozenEncoder":
        with needs_extra("frontend"):
            from synapse.frontend.encoders import restore_encoder

            assert self.signal
            return restore_encoder(self.config["encoder"], self.signal, self._arrays)

    def _top_words(
        self, trials: Sequence[Trial], k: int
    ) -> tuple[list[list[str]], list[list[float]]]:
        """The best `k` words of each trial, and the sigmoids of their logits."""
        logits = self.word_logits(trials)
        k = min(k, logits.shape[1])
        best = np.argpartition(-logits, k - 1)[:, :k]
        rows = np.arange(len(best))[:, None]
        best = best[rows, np.argsort(-logits[rows, best])]
        scores = (1 / (1 + np.exp(-logits[rows, best]))).round(4)
        return [[self.vocabulary.words[word] for word in top] for top in best], scores.tolist()

    def word_logits(self, trials: Sequence[Trial]) -> np.ndarray:
        """`Refiner.forward` in NumPy: (trials, words), for trials that have latents."""
        first, first_bias, gain, shift, last, last_bias = self._projector
        for trial in trials:
            if trial.latent is not None and trial.latent.size != first.shape[1]:
                raise InputError(
                    f"Trial {trial.id} has a latent of {trial.latent.size} values, but the "
                    f"front end takes {first.shape[1]}."
                )
        latents = np.array([trial.latent for trial in trials], float)
        inputs = (latents - self._arrays["refiner.centre"]) / self._arrays["refiner.spread"]
        hidden = inputs @ first.T + first_bias
        hidden -= hidden.mean(1, keepdims=True)
        hidden /= np.sqrt(hidden.var(1, keepdims=True) + 1e-5)
        refined = np.maximum(hidden * gain + shift, 0) @ last.T + last_bias
        scale = min(math.exp(self._arrays["refiner.log_tau"].item()), MAX_SCALE)
        refined *= scale / np.linalg.norm(refined, axis=1, keepdims=True)
        return np.asarray(refined @ self._word_vectors.T + self._arrays["refiner.bias"])
