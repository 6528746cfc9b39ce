"""The settings of `synapse train`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from synapse.learning.training import TrainingSettings

Loss = Literal["focal", "bce", "contrastive"]


class FrontendSettings(TrainingSettings):
    """What to train, and against which embeddings."""

    patience: int = Field(8, ge=1)
    encoder: str = "eegnet"
    learning_rate: float = Field(3e-3, gt=0)
    loss: Loss = "contrastive"
    refiner_learning_rate: float = Field(1e-3, gt=0)
    min_count: int = Field(1, ge=1)
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    image_model: str = "openai/clip-vit-base-patch32"
    image_vectors: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _suit_channelnet(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Thought2Text's values. A batch of 128 at 128 x 440 would not fit in most GPUs."""
        suited = {"batch_size": 16, "learning_rate": 2e-5}
        return suited | given if given.get("encoder") == "channelnet" else given
