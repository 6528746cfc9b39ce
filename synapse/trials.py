"""A trial: one presentation of one stimulus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, slots=True)
class Trial:
    """Every field is optional, as long as there is something to decode."""

    id: str | None = None
    stimulus: str | None = None
    subject: str | None = None
    eeg: "np.ndarray | None" = None  # (channels, samples)
    latent: "np.ndarray | None" = None  # (d,)
    keywords: list[str] | None = None  # best first
    scores: list[float] | None = None
    label: str | None = None
    label_confidence: float | None = None
    reference: str | None = None
    true_label: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # such as recording or image_vector


TrialLike: TypeAlias = Trial | Mapping[str, Any] | Sequence[str] | str


def as_trial(value: TrialLike) -> Trial:
    """A checked trial from a mapping of fields, a list of keywords, or keywords as typed."""
    if isinstance(value, Trial):
        return value
    if isinstance(value, Mapping):
        return Trial(**value)
    return Trial(keywords=value.split(",") if isinstance(value, str) else list(value))
