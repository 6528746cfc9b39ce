"""The shape of what `synapse evaluate --json` prints. Scores are on a scale of 0 to 100."""

from typing import Any, NotRequired, TypedDict

Interval = list[float] | None  # 95%: [low, high], or None where too little is known


class Contrast(TypedDict):
    """A metric beside a control, or another run, on the trials that both have."""

    score: float  # the control's
    gain: float  # the run's score less the control's
    interval: Interval  # of the gain
    trials: int
    same_as: NotRequired[str]  # the control whose figures these repeat


class Estimates(TypedDict):
    """Each by the name of its metric."""

    metrics: dict[str, float]
    intervals: dict[str, Interval]
    trials_scored: dict[str, int]
    controls: dict[str, dict[str, Contrast]]  # by control, then by metric


class Group(Estimates):
    """One subject's or one class's."""

    trials: int


class Counts(TypedDict):
    trials: int
    stimuli: int
    pooled_from: int  # the trials behind pooled records, or 0
    captions: int
    failed: int
    empty: int
    without_reference: int
    most_references: int  # of any one trial
    keyword_sets: int
    seen_in_training: int
    stimuli_in_training: int
    reference_in_index: int
    unchecked_labels: int  # with neither a true_label nor a confidence to show it is predicted


class Failure(TypedDict):
    id: str
    error: str


class Candidates(TypedDict):
    """What the answers were ranked among."""

    count: int  # the most that any trial had
    trials: int
    held_answer: int  # the trials whose answer was a candidate


class Against(TypedDict):
    """A run's gains over another."""

    run: str
    paired_by: str
    failed: int
    metrics: dict[str, Contrast]
    judge: NotRequired[dict[str, Any]]


class Provenance(TypedDict, total=False):
    """How a run was made, as far as its manifest or its records say."""

    input: str
    decoder: dict[str, Any]
    frontend: dict[str, Any]
    index: dict[str, Any]
    calibration: dict[str, Any]
    crossvalidation: dict[str, Any]


class Summary(Estimates, Provenance):
    """A run's scores and controls, with what was scored and how."""

    run: str
    conclusion: str
    unknown_provenance: list[str]
    protocol: str
    method: str
    seed: int
    counts: Counts
    no_signal_captions: list[str]
    claims: dict[str, Any]  # empty without a calibration
    pruning: dict[str, float]  # empty without kept words
    candidates: Candidates | None
    confusion: dict[str, dict[str, int]]  # trials, by true label and then by label
    failures: list[Failure]
    by_subject: dict[str, Group]
    by_class: dict[str, Group]
    comparison: NotRequired[Against]
    judge: NotRequired[dict[str, Any]]
