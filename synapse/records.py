"""What the pipeline says about a trial: the lines of a run file."""

from typing import Literal

from typing_extensions import TypedDict  # pydantic needs this one on Python 3.11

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


class Record(TypedDict, total=False):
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

    caption: str | None
    decoder: str
    model: str  # as served
    tokens: dict[str, int]
    samples: list[str]
    error: str | None
