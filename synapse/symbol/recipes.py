"""SYMBOL's settings, and the presets that fill them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat
from pydantic_settings import SettingsConfigDict

from synapse.errors import InputError
from synapse.learning.folders import TrainingSettings
from synapse.symbol.data.concepts import MAX_CONCEPTS

Width = Annotated[int, Field(ge=2, le=8192)]
ConceptCount = Annotated[int, Field(ge=2, le=MAX_CONCEPTS)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0.025)]


class Recipe(TrainingSettings):
    """Read from ``SYNAPSE_SYMBOL_<FIELD>``. The defaults here are the paper's (section 4.2)."""

    model_config = SettingsConfigDict(env_prefix="SYNAPSE_SYMBOL_")

    backbone: str = "facebook/dinov2-small"
    encoders: Literal["paper", "frozen"] = "paper"
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"  # of the frozen encoders
    word_vectors: Path | None = None
    width: Width = 1024  # d
    hidden: Width = 1024  # of the frozen encoders
    dropout: Dropout = 0.4

    consensus: bool = True
    concepts: ConceptCount = 300  # q
    graph: Literal["scaled", "unscaled", "none"] = "scaled"
    graph_hidden: Width = 512
    sharpness: PositiveFloat = 10  # lambda
    alpha: Share = 0.35
    beta: Share = 0.75

    loss: Literal["triplet", "contrastive"] = "triplet"
    margin: PositiveFloat = 0.2  # gamma
    temperature: Temperature = 0.07  # of the contrastive loss
    fused_weight: PositiveFloat = 3
    instance_weight: NonNegativeFloat = 5
    consensus_weight: NonNegativeFloat = 1
    kl_weight: NonNegativeFloat = 2

    epochs: int = Field(30, ge=1)
    patience: int = Field(30, ge=1)
    batch_size: int = Field(128, ge=2)
    batch_of: Literal["captions", "images"] = "captions"
    learning_rate: PositiveFloat = 2e-4
    weight_decay: NonNegativeFloat = 0
    schedule: Literal["step", "cosine"] = "step"

    memory: int = Field(6000, ge=1)  # training samples that inference may consult
    neighbours: int = Field(3, ge=0)  # k
    hubness: Share = 0


class Recommended(Recipe):
    """Small heads on frozen pretrained models, trained contrastively. Chosen on Flickr8k's dev."""

    encoders: Literal["paper", "frozen"] = "frozen"
    width: Width = 512
    dropout: Dropout = 0.3
    concepts: ConceptCount = 150
    graph_hidden: Width = 128
    alpha: Share = 0.1
    loss: Literal["triplet", "contrastive"] = "contrastive"
    temperature: Temperature = 0.045
    fused_weight: PositiveFloat = 8
    instance_weight: NonNegativeFloat = 0
    consensus_weight: NonNegativeFloat = 0
    kl_weight: NonNegativeFloat = 0.5
    epochs: int = Field(14, ge=1)
    batch_size: int = Field(256, ge=2)
    batch_of: Literal["captions", "images"] = "images"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.2
    schedule: Literal["step", "cosine"] = "cosine"
    hubness: Share = 0.6


PRESETS: dict[str, type[Recipe]] = {"recommended": Recommended, "paper": Recipe}


def load_recipe(preset: str = "recommended", **given: Any) -> Recipe:
    """A preset, changed by the environment and then by `given`."""
    if preset.lower() not in PRESETS:
        raise InputError(f"There is no recipe '{preset}'. Choose {' or '.join(PRESETS)}.")
    return PRESETS[preset.lower()].load(**given)
