"""Training an encoder: its latent aligns to an embedding of the stimulus, and names the class."""

from collections.abc import Sequence
from pathlib import Path

import lightning
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synapse.errors import InputError
from synapse.frontend.encoders import EncoderConfig
from synapse.frontend.networks import NetworkEncoder, build_encoder
from synapse.frontend.settings import FrontendSettings
from synapse.learning.embeddings import embed_images, embed_texts
from synapse.learning.training import SCORE, Training
from synapse.recordings.signals import Signal
from synapse.trials import Trial
from synapse_common.arrays import read_arrays
from synapse_common.tables import open_bytes

NO_CLASS = -1


def alignment_targets(
    trials: Sequence[Trial], settings: FrontendSettings
) -> tuple[np.ndarray, str]:
    """Unit vectors (trials, d), and what they embed: images where all trials have one."""
    if settings.image_vectors:
        return _unit(_stored_vectors(trials, settings.image_vectors)), "image vectors"
    if all(trial.extra.get("image_vector") is not None for trial in trials):
        return _unit([trial.extra["image_vector"] for trial in trials]), "image vectors"
    if all(trial.extra.get("image") for trial in trials):
        images = [Path(trial.extra["image"]) for trial in trials]
        return embed_images(images, settings.image_model), "image embeddings"
    captions = [trial.reference or "" for trial in trials]
    return embed_texts(captions, settings.text_model), "caption embeddings"


def _stored_vectors(trials: Sequence[Trial], path: Path) -> np.ndarray:
    with open_bytes(path) as stream:
        arrays = read_arrays(stream, path)
    names, vectors = arrays.get("stimulus", arrays.get("image")), arrays.get("vector")
    if names is None or vectors is None or len(names) != len(vectors):
        raise InputError(f"{path} needs the arrays stimulus (or image) and vector, of one length.")
    rows = {key: row for row, name in enumerate(map(str, names)) for key in (Path(name).stem, name)}
    for trial in trials:
        if trial.stimulus not in rows:
            raise InputError(f"{path} has no vector for the stimulus {trial.stimulus}.")
    return np.asarray(vectors[[rows[str(trial.stimulus)] for trial in trials]])


def _unit(vectors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    try:
        matrix = np.asarray_chkfinite(np.vstack(list(vectors)), np.float32)
    except ValueError:
        raise InputError("Image vectors must be finite numbers, all of one length.") from None
    return functional.normalize(torch.from_numpy(matrix)).numpy()


class EegAndTargets:
    """Batches of EEG, target vectors and class numbers. The EEG is copied a batch at a time."""

    def __init__(
        self, trials: Sequence[Trial], signal: Signal, targets: np.ndarray, classes: Sequence[str]
    ) -> None:
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
        self.trials, self.signal, self.targets = trials, signal, targets
        self.classes = np.array([numbers.get(trial.true_label, NO_CLASS) for trial in trials])

    def __len__(self) -> int:
        return len(self.trials)

    def __getitem__(self, rows: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        eeg = self.signal.batch([self.trials[row] for row in rows])
        return eeg, self.targets[rows], self.classes[rows]


class Alignment(lightning.LightningModule):
    """Squared distance to the target plus cross-entropy. The score is minus that loss."""

    def __init__(self, encoder: nn.Module, settings: FrontendSettings) -> None:
        super().__init__()
        self.encoder, self.settings = encoder, settings

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        eeg, targets, classes = batch
        if self.training:  # responses and markers both jitter
            eeg = eeg.roll(int(torch.randint(-1, 2, ())), dims=2)
        latents, logits = self.encoder(eeg)
        distance: Tensor = (latents - targets).square().sum()
        confusion = functional.cross_entropy(
            logits, classes, ignore_index=NO_CLASS, reduction="sum"
        )
        return (distance + confusion) / len(eeg)

    def validation_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> None:
        self.log(SCORE, -self.training_step(batch), batch_size=len(batch[0]))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.settings.learning_rate, fused=True)


def train_network(
    run: Training,
    train: list[Trial],
    validation: list[Trial],
    signal: Signal,
    settings: FrontendSettings,
) -> tuple[NetworkEncoder, float]:
    """The encoder that `settings` name, and its validation score."""
    targets, source = alignment_targets(train + validation, settings)
    classes = sorted({trial.true_label for trial in train if trial.true_label})
    config = EncoderConfig(settings.encoder, targets.shape[1], classes if len(classes) > 1 else [])
    run.say(f"Aligning {config.name} to {source}, with {len(config.classes)} classes.")
    run.reseed()
    module = build_encoder(config.name, signal, config.n_outputs, len(config.classes))
    module.projector.bias.data = torch.from_numpy(targets[: len(train)].mean(0))
    score = run.fit(
        Alignment(module, settings),
        EegAndTargets(train, signal, targets[: len(train)], config.classes),
        EegAndTargets(validation, signal, targets[len(train) :], config.classes),
        stage="encoder",
    )
    return NetworkEncoder(module, config, signal), score
