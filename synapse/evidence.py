"""All that a decoder may know about a trial."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

from synapse.records import Exemplar, Fact
from synapse.trial_ids import id_of
from synapse.trials import Trial

if TYPE_CHECKING:
    import numpy as np


class Identity(NamedTuple):
    """What the leak guard knows a trial by, whichever streams are off."""

    id: str | None = None
    stimulus: str | None = None
    subject: str | None = None
    latent: "np.ndarray | None" = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(id_of(trial), trial.stimulus, trial.subject, trial.latent)


@dataclass(frozen=True, slots=True)
class Evidence:
    """The streams that are switched on. The trial's truth has no field here, so it cannot leak."""

    identity: Identity = field(default_factory=Identity)  # serves the leak guard alone
    kept: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # of the kept words, where known
    facts: list[Fact] = field(default_factory=list)
    exemplars: list[Exemplar] = field(default_factory=list)
    latent: "np.ndarray | None" = None  # (d,), unrefined; None when exemplars are off
    label: str | None = None
    label_confidence: float | None = None
    prompt: str = ""
