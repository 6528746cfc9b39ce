"""What the pipeline says about a trial: its record, and the evidence that a decoder gets."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from typing_extensions import TypedDict  # pydantic needs this one on Python 3.11

from synapse.trials import Trial
from synapse.trials.ids import id_of

if TYPE_CHECKING:
    import numpy as np
    from langchain_core.prompt_values import PromptValue

NOTHING_TO_CLAIM = "Nothing can be told from this trial."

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


class Claim(TypedDict):
    concept: str  # a keyword, a label, or a kind such as bird
    text: str
    probability: float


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
    references: list[str]  # all of them, if there are several
    true_label: str
    recording: str
    fold: str
    marker: str  # live: the event, and its time on the Lab Streaming Layer clock
    onset: float
    pooled: int  # how many trials this record combines

    encoder_id: str
    seen_in_training: bool
    stimulus_in_training: bool
    reference_in_index: Exposure

    ranked_among: int  # how many candidates the keywords were chosen from, if the truth is known
    best_candidates: list[str]  # the first five
    true_candidate: str  # the one that is right, if any is
    true_rank: int  # its place, from 1

    kept: list[str]
    dropped: list[str]
    unknown: list[str]
    degree: dict[str, int]
    facts: list[Fact]

    claim: Claim | None
    claim_words: list[str]  # the likeliest candidates of its kind
    claim_worth: float  # in bits, if it is true
    probabilities: dict[str, float]  # of the likeliest candidates
    none_of_these: float  # that it is no candidate at all
    candidates: int
    word_claim: str | None  # the control's, which knows no kinds

    exemplars: list[Exemplar]
    prompt: str


def claim_flows(record: Record) -> dict[str, float]:
    """The words that add most to a claim of a kind, then the rest. Empty for one of a word."""
    claim, shares = record.get("claim"), record.get("probabilities", {})
    flows = {word: shares[word] for word in record.get("claim_words", [])[:5] if word in shares}
    if not claim or not flows or list(flows) == [claim["concept"]]:
        return {}
    rest = round(claim["probability"] - sum(flows.values()), 2)
    return flows | {"(others)": max(0, rest)} if rest > 0.01 or len(flows) == 1 else flows


class Identity(NamedTuple):
    """What the leak guard knows a trial by, whichever streams are off."""

    id: str | None = None
    stimulus: str | None = None
    subject: str | None = None
    latent: "np.ndarray | None" = None
    members: "tuple[Identity, ...]" = ()  # of a pool

    @classmethod
    def of(cls, trial: Trial) -> Self:
        members = tuple(map(cls.of, trial.members))
        return cls(id_of(trial), trial.stimulus, trial.subject, trial.latent, members)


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
    probabilities: dict[str, float] = field(default_factory=dict)  # only if they are calibrated
    claim: Claim | None = None
    within_claim: bool = False  # the caption may assert no more, so the other streams are empty
    prompt: str = ""
    neighbours: Neighbours | None = field(default=None, repr=False, compare=False)
    own_prompt: "bool | PromptValue" = False  # true if the user wrote it: the reply is kept whole
