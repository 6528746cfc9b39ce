"""SYMBOL's settings, and the presets that fill them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat
from pydantic_settings import SettingsConfigDict

from synapse.errors import InputError
from synapse.learning.folders import TrainingSettings
from synapse.symbol.data.concepts import MAX_CONCEPTS

Encoders = Literal["paper", "frozen", "pretrained", "adapted"]
Width = Annotated[int, Field(ge=2, le=8192)]
ConceptCount = Annotated[int, Field(ge=2, le=MAX_CONCEPTS)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0.001)]


class Recipe(TrainingSettings):
    """Read from ``SYNAPSE_SYMBOL_<FIELD>``. The defaults here are the paper's (section 4.2)."""

    model_config = SettingsConfigDict(env_prefix="SYNAPSE_SYMBOL_")

    backbone: str = "facebook/dinov2-small"
    encoders: Encoders = "paper"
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

    @property
    def is_pretrained(self) -> bool:
        """Whether the backbone is an image-text model, whose own vectors are the instances."""
        return self.encoders in ("pretrained", "adapted")


class Frozen(Recipe):
    """Small heads that join any image features to a frozen text model. Chosen on Flickr8k's dev."""

    encoders: Encoders = "frozen"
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


class Pretrained(Frozen):
    """The consensus branch on an image-text model, from zero-shot. Chosen on Flickr8k's dev."""

    backbone: str = "google/siglip2-base-patch16-224"
    encoders: Encoders = "pretrained"
    dropout: Dropout = 0.2
    concepts: ConceptCount = 300
    graph_hidden: Width = 256
    sharpness: PositiveFloat = 20
    temperature: Temperature = 0.01
    kl_weight: NonNegativeFloat = 0
    epochs: int = Field(4, ge=1)
    learning_rate: PositiveFloat = 1e-3
    hubness: Share = 0.4


PRESETS: dict[str, type[Recipe]] = {"pretrained": Pretrained, "frozen": Frozen, "paper": Recipe}


def load_recipe(preset: str = "recommended", has_pictures: bool = False, /, **given: Any) -> Recipe:
    """A preset, changed by the environment and then by `given`.

    ``recommended`` is ``pretrained`` wherever an image-text model can read the data.
    """
    if (name := preset.lower()) == "recommended":
        is_possible = has_pictures and _names_an_image_text_model(Pretrained.load(**given))
        name = "pretrained" if is_possible else "frozen"
    if name not in PRESETS:
        raise InputError(
            f"There is no recipe '{preset}'. Choose from recommended, {', '.join(PRESETS)}."
        )
    return PRESETS[name].load(**given)


def _names_an_image_text_model(recipe: Recipe) -> bool:
    from synapse.learning.embeddings import has_both_towers

    if not recipe.is_pretrained or "text_model" in recipe.model_fields_set:
        return False
    return "backbone" not in recipe.model_fields_set or has_both_towers(recipe.backbone)
