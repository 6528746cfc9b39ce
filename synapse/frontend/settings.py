"""The settings of `synapse train`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from synapse.learning.folders import TrainingSettings

Loss = Literal["focal", "bce", "contrastive"]


class FrontendSettings(TrainingSettings):
    """What to train, and against which embeddings. Each field is a flag of `synapse train`.

    Attributes:
        encoder: "auto", "templates", "eegnet", "channelnet", ``module:name``, or the folder of a
            Thought2Text checkpoint. "auto" takes templates for a few classes, and else EEGNet.
        learning_rate: The encoder's, if it is a network.
        loss: The refiner's.
        min_count: How many training captions a word of the vocabulary must be in.
        text_model: Embeds words and captions. Templates need none.
        image_model: Embeds the `image` of each trial.
        image_vectors: An NPZ file of `stimulus` and `vector`, for a network to align to.
    """

    patience: int = Field(8, ge=1)
    encoder: str = "auto"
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
