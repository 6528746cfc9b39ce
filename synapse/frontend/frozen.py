"""Applying a trained front end. Torch is imported only when a network gets `eeg`."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from synapse.errors import InputError, needs_extra
from synapse.frontend import templates
from synapse.frontend.encoders import EncoderConfig, FrozenEncoder, require_trusted, restore_encoder
from synapse.frontend.memory import TrainingMemory
from synapse.frontend.words import ClassWords, RefinedWords
from synapse.keywords.vocabulary import Vocabulary
from synapse.recordings.notebook import require_trials, with_trials_cut
from synapse.recordings.signals import Signal
from synapse.trials import Trial

KIND = "front end"
_PARTS = ("train", "validation", "calibration")
_BATCH = 1024


def load_frontend(folder: Path | str) -> "Frontend":
    """Open a front end.

    Args:
        folder: What `synapse train` or `train_frontend` wrote.

    Returns:
        The front end. Its encoder is built at the first trial that has `eeg`.

    Raises:
        InputError: The folder holds no finished front end.
        StoreError: Its files are damaged, or are from a later version.
    """
    with needs_extra("frontend"):
        from synapse.learning.checkpoints import load_checkpoint

    return Frontend(*load_checkpoint(Path(folder), KIND))


class Frontend:
    """An optional encoder, a refiner and a vocabulary, from `load_frontend`. Threads may share one.

    Attributes:
        config: The content of ``model.json``.
        signal: The channels, rate, window and scale of the training EEG; None without an encoder.
        vocabulary: The words that it can give.
    """

    def __init__(self, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        self.config = config
        self.signal = Signal(**config["signal"]) if config["signal"] else None
        refiner = _part(arrays, "refiner.")
        self.vocabulary = Vocabulary(config["words"], refiner["vocab_matrix"])
        self._arrays = arrays
        self._memory = TrainingMemory(config["training"], arrays) if "training" in config else None
        self._loading = threading.Lock()
        self._words = (
            ClassWords(refiner["vocab_matrix"], config["encoder"]["n_outputs"])
            if self.signal and config["encoder"]["name"] == templates.NAME
            else RefinedWords(refiner, self.vocabulary.vectors)
        )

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
        """Turn EEG into a latent and a label, and a latent into keywords.

        Args:
            trials: Each with `eeg` or a `latent`, or `mne.Epochs` or `Raw`. No truth is read.
            k: How many keywords each gets. Those that a trial came with are kept.

        Returns:
            Copies of the trials, in order. Each is marked `seen_in_training` or not, unless the
            front end has no record of its training trials.

        Raises:
            InputError: The EEG is not prepared as the training data was, a latent is from another
                encoder, or the encoder is a module that SYNAPSE_ENCODER does not name.
        """
        trials = require_trials(with_trials_cut(trials, self))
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
    def _encoder(self) -> FrozenEncoder:
        assert self.signal
        config = EncoderConfig(**self.config["encoder"])
        require_trusted(config.name)
        with needs_extra("frontend"):
            return restore_encoder(config, self.signal, _part(self._arrays, "encoder."))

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
        """How strongly each trial speaks for each word of the vocabulary.

        Args:
            trials: Each with a `latent`.

        Returns:
            Logits (trials, words). Their sigmoids are the keywords' scores.

        Raises:
            InputError: A latent has another length than this front end's.
        """
        for trial in trials:
            if trial.latent is not None and trial.latent.size != self._words.n_inputs:
                raise InputError(
                    f"Trial {trial.id} has a latent of {trial.latent.size} values, but the "
                    f"front end takes {self._words.n_inputs}."
                )
        return self._words(np.array([trial.latent for trial in trials], float))


def _part(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
