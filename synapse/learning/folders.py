"""The folder that a model is trained into, and the recipe that it was trained by. No torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from synapse.errors import InputError
from synapse.learning.checkpoints import (
    MANIFEST,
    claim_model_folder,
    read_manifest,
    save_checkpoint,
)
from synapse.settings import SynapseSettings
from synapse_common.messages import say


class TrainingSettings(SynapseSettings):
    """How long to train, and on what hardware."""

    epochs: int = Field(50, ge=1)
    patience: int = Field(5, ge=1)
    batch_size: int = Field(128, ge=2)  # on each device
    seed: int = Field(0, ge=0, lt=1 << 31)
    accelerator: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["32-true", "bf16-mixed", "16-mixed"] = "32-true"
    devices: int = Field(1, ge=1)
    nodes: int = Field(1, ge=1)
    overwrite: bool = False


class ModelFolder:
    """Where one model goes.

    `data` names fingerprints of the input. With the settings they form the recipe, and a folder
    made from another recipe is refused unless `settings.overwrite` is set.
    """

    def __init__(
        self, folder: Path, kind: str, settings: TrainingSettings, data: Mapping[str, str]
    ) -> None:
        claim_model_folder(folder)
        self.folder, self.kind, self.settings = folder, kind, settings
        recipe = settings.model_dump(mode="json", exclude={"overwrite", "accelerator"})
        self.recipe: dict[str, Any] = {**recipe, **data}
        self.is_main = True  # False in all but one of several processes, once they have started
        self.finished = (
            (folder / MANIFEST).exists()
            and not settings.overwrite
            and self._is_ours(read_manifest(folder, kind).get("recipe", {}), "a model")
        )

    def say(self, message: str) -> None:
        say(message)

    def save(self, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        """Write the finished model."""
        save_checkpoint(self.folder, self.kind, {"recipe": self.recipe, **config}, arrays)

    def _is_ours(self, recipe: Mapping[str, Any], what: str) -> bool:
        changed = [name for name, value in self.recipe.items() if recipe.get(name) != value]
        if changed and not self.settings.overwrite:
            name = changed[0]
            raise InputError(
                f"{self.folder} holds {what} with other {name} ({recipe.get(name)}, now "
                f"{self.recipe[name]}). Choose another folder, or replace it with --overwrite."
            )
        return not changed
