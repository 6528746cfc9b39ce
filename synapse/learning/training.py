"""The Lightning loop that the EEG front end and SYMBOL share."""

import io
import logging
import math
import pickle
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only
from torch.utils.data import DataLoader, Sampler

from synapse.errors import InputError, StoreError, SynapseError
from synapse.learning.checkpoints import (
    DRAFT,
    FORMAT_VERSION,
)
from synapse.learning.folders import ModelFolder, TrainingSettings
from synapse_common.atomic import replacing
from synapse_common.errors import require_format
from synapse_common.messages import say
from synapse_common.progress import progress

SCORE = "score"


class Training(ModelFolder):
    """One training run in `folder`, which the same command resumes after a kill."""

    def __init__(
        self, folder: Path, kind: str, settings: TrainingSettings, data: Mapping[str, str]
    ) -> None:
        super().__init__(folder, kind, settings, data)
        self._progress_files: list[Path] = []
        stopped = [] if self.finished else folder.glob("[!.]*.resume")
        recipes = {path: _read(path)["recipe"] for path in stopped}
        self._resumable = {p for p in recipes if self._is_ours(recipes[p], "a stopped training")}
        self.resumed_recipes = [recipes[path] for path in self._resumable]
        folder.mkdir(parents=True, exist_ok=True)
        self.reseed()

    def reseed(self) -> None:
        """Make the next model's first weights independent of what ran, or was resumed, before."""
        torch.manual_seed(self.settings.seed)

    def say(self, message: str) -> None:
        """A line on standard error, from the main process only."""
        _say(message)

    def fit(
        self,
        model: lightning.LightningModule,
        train: Any,
        validation: Any,
        *,
        stage: str = "model",
        clip: float | None = None,
    ) -> float:
        """Train `model`, leave it on the CPU with its best weights, and return their score.

        `train` and `validation` have a length and turn a list of rows into a batch, as
        `TensorDataset` does. The model logs ``"score"`` when validating; higher is better. Every
        process validates on every row, so a score over the whole set needs no gathering.
        """
        settings = self.settings
        path = self.folder / f"{stage}.resume"
        self._progress_files.append(path)
        keeper = _Keeper(path, stage, self.recipe, settings)
        if not (resume := path in self._resumable):
            for later in self._resumable - set(self._progress_files):
                later.unlink(missing_ok=True)  # it was built on an earlier run of this stage
            self._resumable.clear()
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            trainer = _trainer(settings, keeper, clip)
            self.is_main = trainer.is_global_zero
            shuffled = _Batches(len(train), settings.batch_size, settings.seed, trainer)
            rows, size = range(len(validation)), settings.batch_size
            in_order = [list(rows[start : start + size]) for start in rows[::size]]
            trainer.fit(
                model.train(),
                # With its own generator, the loader takes nothing from dropout's random numbers.
                DataLoader(train, batch_size=None, sampler=shuffled, generator=torch.Generator()),
                DataLoader(validation, batch_size=None, sampler=in_order),
                ckpt_path=path if resume else None,
            )
        if not keeper.best.weights:
            raise SynapseError(
                f"Training the {stage} gave no finite score. Lower the learning rate."
            )
        model.cpu().eval().load_state_dict(keeper.best.weights)
        return keeper.best.score

    def save(self, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """Write the finished model, from the main process only, and drop the resume files."""
        if self.is_main:
            super().save(config, arrays)
            for path in self._progress_files:
                for file in (path, *self.folder.glob(DRAFT + path.name)):
                    file.unlink(missing_ok=True)


def arrays_of(module: torch.nn.Module, prefix: str = "") -> dict[str, np.ndarray]:
    """A module's state as the arrays of a checkpoint."""
    return {name: value.cpu().numpy() for name, value in module.state_dict(prefix=prefix).items()}


def _trainer(
    settings: TrainingSettings, keeper: "_Keeper", clip: float | None
) -> lightning.Trainer:
    try:
        return lightning.Trainer(
            accelerator=settings.accelerator,
            devices=settings.devices,
            num_nodes=settings.nodes,
            strategy="ddp" if settings.devices * settings.nodes > 1 else "auto",
            precision=settings.precision,
            max_epochs=settings.epochs,
            gradient_clip_val=clip,
            callbacks=[keeper],
            plugins=[_ResumeFiles()],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
        )
    except MisconfigurationException as error:
        raise InputError(" ".join(str(error).split())) from error


class _Batches(Sampler[list[int]]):
    """This process's share of an epoch. The order depends on the seed and the epoch alone."""

    def __init__(self, count: int, size: int, seed: int, trainer: lightning.Trainer) -> None:
        self.count, self.size, self.seed, self.trainer = count, size, seed, trainer

    def __len__(self) -> int:
        return math.ceil(self.count / (self.size * self.trainer.world_size))

    def __iter__(self) -> Iterator[list[int]]:
        trainer = self.trainer
        order = np.random.default_rng([self.seed, trainer.current_epoch]).permutation(self.count)
        # Batches of near-equal size, because a last batch of one row breaks batch normalisation.
        batches = np.array_split(order, len(self) * trainer.world_size)
        for batch in batches[trainer.global_rank :: trainer.world_size]:
            yield batch.tolist()


@dataclass
class _Best:
    score: float = -math.inf
    epoch: int = -1
    weights: dict[str, torch.Tensor] = field(default_factory=dict)


class _Keeper(lightning.Callback):
    """Shows progress, keeps the best weights, stops early, and saves after every epoch.

    Lightning's own callbacks keep the best and the last state in two files, which a kill can
    leave in disagreement.
    """

    def __init__(
        self, path: Path, stage: str, recipe: Mapping[str, Any], settings: TrainingSettings
    ) -> None:
        self.path, self.stage, self.recipe, self.settings = path, stage, recipe, settings
        self.best = _Best()

    def on_train_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        if trainer.current_epoch:
            _say(f"Resuming the {self.stage} after epoch {trainer.current_epoch}.")
        trainer.should_stop = self._is_stale(trainer.current_epoch - 1)

    def on_train_epoch_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        # A resumed run then draws the same dropout masks as one that was never stopped.
        seeds = [self.settings.seed, trainer.current_epoch, trainer.global_rank]
        torch.manual_seed(np.random.default_rng(seeds).integers(1 << 31))
        self.bar = progress(
            f"Training the {self.stage}",
            total=trainer.num_training_batches,
            unit="batch",
            leave=False,
            disable=not trainer.is_global_zero,
        )

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: torch.nn.Module) -> None:
        self.bar.close()
        epoch = trainer.current_epoch
        score = trainer.strategy.broadcast(float(trainer.callback_metrics[SCORE]))
        if score > self.best.score:
            weights = {k: v.to("cpu", copy=True) for k, v in pl_module.state_dict().items()}
            self.best = _Best(score, epoch, weights)
        trainer.should_stop = self._is_stale(epoch)
        trainer.save_checkpoint(self.path, weights_only=False)
        _say(
            f"{self.stage} epoch {epoch + 1}/{self.settings.epochs}: "
            f"validation {score:.4f}, best {self.best.score:.4f}",
        )

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(format_version=FORMAT_VERSION, recipe=self.recipe, best=vars(self.best))

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        now, then = pl_module.state_dict(), checkpoint["state_dict"]
        if {k: v.shape for k, v in now.items()} != {k: v.shape for k, v in then.items()}:
            raise InputError(f"{self.path} is of another network. Delete it to train afresh.")
        self.best = _Best(**checkpoint["best"])

    def _is_stale(self, epoch: int) -> bool:
        return epoch - self.best.epoch >= self.settings.patience


class _ResumeFiles(TorchCheckpointIO):
    """Lightning's checkpoints, replaced atomically and read without running code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        torch.save(checkpoint, content := io.BytesIO())  # torch would not say why a write failed
        with replacing(Path(path)) as draft:
            draft.write_bytes(content.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return _read(Path(path))


def _read(path: Path) -> dict[str, Any]:
    try:
        checkpoint: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        require_format(str(path), checkpoint["format_version"], FORMAT_VERSION)
    except (RuntimeError, EOFError, LookupError, TypeError, pickle.UnpicklingError) as error:
        raise StoreError(
            f"{path} is damaged, or is not SYNAPSE's. Move it away to train from the start."
        ) from error
    return checkpoint


@rank_zero_only
def _say(message: str) -> None:
    say(message)
