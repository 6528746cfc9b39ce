"""SYMBOL's settings, and the presets that fill them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from pydantic_settings import SettingsConfigDict

from synapse.errors import InputError
from synapse.symbol.concepts import MAX_CONCEPTS
from synapse.training import TrainingSettings

_MAX_WIDTH = 8192


class Recipe(TrainingSettings):
    """Read from ``SYNAPSE_SYMBOL_<FIELD>``. The defaults here are the paper's (section 4.2)."""

    model_config = SettingsConfigDict(env_prefix="SYNAPSE_SYMBOL_")

    backbone: str = "facebook/dinov2-small"
    encoders: Literal["paper", "frozen"] = "paper"
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"  # of the frozen encoders
    word_vectors: Path | None = None
    width: int = Field(1024, ge=2, le=_MAX_WIDTH)  # d
    hidden: int = Field(1024, ge=2, le=_MAX_WIDTH)  # of the frozen encoders
    dropout: float = Field(0.4, ge=0, lt=1)

    consensus: bool = True
    concepts: int = Field(300, ge=2, le=MAX_CONCEPTS)  # q
    graph: Literal["scaled", "unscaled", "none"] = "scaled"
    graph_hidden: int = Field(512, ge=2, le=_MAX_WIDTH)
    sharpness: float = Field(10, gt=0)  # lambda
    alpha: float = Field(0.35, ge=0, le=1)
    beta: float = Field(0.75, ge=0, le=1)

    loss: Literal["triplet", "contrastive"] = "triplet"
    margin: float = Field(0.2, gt=0)  # gamma
    temperature: float = Field(0.07, ge=0.025)  # of the contrastive loss
    fused_weight: float = Field(3, gt=0)
    instance_weight: float = Field(5, ge=0)
    consensus_weight: float = Field(1, ge=0)
    kl_weight: float = Field(2, ge=0)

    epochs: int = Field(30, ge=1)
    patience: int = Field(30, ge=1)
    batch_size: int = Field(128, ge=2)
    batch_of: Literal["captions", "images"] = "captions"
    learning_rate: float = Field(2e-4, gt=0)
    weight_decay: float = Field(0, ge=0)
    schedule: Literal["step", "cosine"] = "step"

    memory: int = Field(6000, ge=1)  # training samples that inference may consult
    neighbours: int = Field(3, ge=0)  # k
    hubness: float = Field(0, ge=0, le=1)


class Recommended(Recipe):
    """Small heads on frozen pretrained models, trained contrastively. Chosen on Flickr8k's dev."""

    encoders: Literal["paper", "frozen"] = "frozen"
    width: int = Field(512, ge=2, le=_MAX_WIDTH)
    dropout: float = Field(0.3, ge=0, lt=1)
    concepts: int = Field(150, ge=2, le=MAX_CONCEPTS)
    graph_hidden: int = Field(128, ge=2, le=_MAX_WIDTH)
    alpha: float = Field(0.1, ge=0, le=1)
    loss: Literal["triplet", "contrastive"] = "contrastive"
    temperature: float = Field(0.045, ge=0.025)
    fused_weight: float = Field(8, gt=0)
    instance_weight: float = Field(0, ge=0)
    consensus_weight: float = Field(0, ge=0)
    kl_weight: float = Field(0.5, ge=0)
    epochs: int = Field(14, ge=1)
    batch_size: int = Field(256, ge=2)
    batch_of: Literal["captions", "images"] = "images"
    learning_rate: float = Field(2e-3, gt=0)
    weight_decay: float = Field(0.2, ge=0)
    schedule: Literal["step", "cosine"] = "cosine"
    hubness: float = Field(0.6, ge=0, le=1)


PRESETS: dict[str, type[Recipe]] = {"recommended": Recommended, "paper": Recipe}


def load_recipe(preset: str = "recommended", **given: Any) -> Recipe:
    """A preset, changed by the environment and then by `given`."""
    if preset.lower() not in PRESETS:
        raise InputError(f"There is no recipe '{preset}'. Choose {' or '.join(PRESETS)}.")
    return PRESETS[preset.lower()].load(**given)
