"""What the pipeline says about a trial: its record, and the evidence that a decoder gets."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from typing_extensions import TypedDict  # pydantic needs this one on Python 3.11

from synapse.trials import Trial
from synapse.trials.ids import id_of

if TYPE_CHECKING:
    import numpy as np
    from langchain_core.prompt_values import PromptValue

# Whose caption it is, where an indexed one that a trial may see is the trial's own reference too.
Exposure = Literal["unnamed_stimulus", "other_stimulus"]


class Fact(TypedDict):
    start: str
    relation: str
    end: str
    weight: float
    text: str


class Exemplar(TypedDict):
    id: str
    stimulus: str | None
    caption: str
    score: float | None  # the cosine of equation 5; None when found by label


class Reply(TypedDict, total=False):
    """What a decoder says to one request, and then of a whole trial."""

    caption: str | None
    decoder: str
    model: str  # as served
    tokens: dict[str, int]
    samples: list[str]
    error: str | None


class Record(Reply, total=False):
    """A trial's small fields (those that it has), then each stage's results."""

    id: str
    stimulus: str
    subject: str
    keywords: list[str]
    scores: list[float]
    label: str
    label_confidence: float
    reference: str
    true_label: str
    recording: str
    fold: str

    encoder_id: str
    seen_in_training: bool
    stimulus_in_training: bool
    reference_in_index: Exposure

    kept: list[str]
    dropped: list[str]
    unknown: list[str]
    degree: dict[str, int]
    facts: list[Fact]

    exemplars: list[Exemplar]
    prompt: str


class Identity(NamedTuple):
    """What the leak guard knows a trial by, whichever streams are off."""

    id: str | None = None
    stimulus: str | None = None
    subject: str | None = None
    latent: "np.ndarray | None" = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        return cls(id_of(trial), trial.stimulus, trial.subject, trial.latent)


class Neighbours(NamedTuple):
    """The indexed trials nearest to a latent, from the search that found its exemplars."""

    key: int  # names the index, the latent and what the guard hid
    rows: "np.ndarray"  # (k,), nearest first
    cosines: "np.ndarray"  # (k,)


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
    neighbours: Neighbours | None = field(default=None, repr=False, compare=False)
    own_prompt: "bool | PromptValue" = False  # true if the user wrote it: the reply is kept whole
