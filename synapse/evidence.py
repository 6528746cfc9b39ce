"""All that a decoder may know about a trial."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from synapse.records import Exemplar, Fact

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, slots=True)
class Evidence:
    """The streams that are switched on. The trial's truth has no field here, so it cannot leak."""

    id: str | None = None  # id and stimulus serve the leak guard alone
    stimulus: str | None = None
    kept: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # of the kept words, where known
    facts: list[Fact] = field(default_factory=list)
    exemplars: list[Exemplar] = field(default_factory=list)
    latent: "np.ndarray | None" = None  # (d,), unrefined; None when exemplars are off
    label: str | None = None
    label_confidence: float | None = None
    prompt: str = ""
