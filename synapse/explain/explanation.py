"""Why a caption came out: each stage of one trial. The command line and the page both show this."""

from typing import Literal

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from synapse import stages
from synapse.decoders import Decoder
from synapse.denoising.facts import fact
from synapse.denoising.pruning import match_concepts, reason
from synapse.errors import InputError, StoreError
from synapse.pipeline import Pipeline
from synapse.records import Exemplar, Fact, Record
from synapse.trials import Trial, TrialLike, as_trial
from synapse_graph.reader import Snapshot

#: What a run's manifest or a request may set. No path, address or model is among them.
TUNABLE = (
    *("method", "protected", "min_weight", "consensus_edges"),
    *("max_facts", "fact_relations", "max_exemplars", "without", "within_claim"),
)

Status = Literal["protected", "kept", "dropped"]
_CLAIM = ("claim", "claim_words", "claim_worth", "probabilities", "none_of_these", "candidates")
_RECORD = TypeAdapter(Record)
_EXEMPLARS = TypeAdapter(list[Exemplar])


class Word(TypedDict):
    word: str
    concept: str | None  # its name in the graph, if it is there
    score: float | None
    degree: int
    status: Status  # protected: among the first m, so kept whatever its degree
    reason: str


class Explanation(TypedDict):
    record: Record
    words: list[Word]
    edges: list[Fact]  # the subgraph of equation 2, heaviest first
    no_claim_because: str | None  # what the trial lacks for the calibration
    same_as_run: bool | None  # whether the prompt is the run's; None for a trial from no run


def explain(pipeline: Pipeline, trial: TrialLike, decoder: Decoder | None = None) -> Explanation:
    """Work `trial` through the pipeline, and through `decoder` if one is given.

    `trial` may be a record of a run. A record has no latent to search by, so its exemplars and
    its claim are taken as they stand.
    """
    trial = as_trial(trial)
    steps, lack = dict(stages.STAGES), None
    if "claim" in trial.extra and trial.latent is None:
        steps["claim"] = _recorded_claims
    elif trial.latent is None and trial.eeg is None and (calibration := pipeline.calibration):
        lack = calibration.lacks(trial)
    if lack:  # typed keywords are worth explaining all the same
        del steps["claim"]
    [state] = stages.run(steps.values(), pipeline, [trial])
    if trial.latent is None and trial.extra.get("exemplars"):
        recorded = state.adding({"exemplars": _recorded_exemplars(pipeline, trial)})
        [state] = stages.write_prompts(pipeline, [recorded])
    record = state.record
    if decoder:
        try:
            [record] = pipeline.caption([(record, state.evidence)], decoder)
        except StoreError as error:  # the earlier stages are worth seeing even with no index
            record |= {"caption": None, "decoder": decoder.name, "error": str(error)}

    concepts, edges = pipeline.read_graph(lambda graph: _subgraph(graph, record))
    run_prompt = trial.extra.get("prompt")
    return Explanation(
        record=record,
        words=_words(record, concepts, pipeline.settings.protected),
        edges=edges,
        no_claim_because=lack,
        same_as_run=run_prompt == record["prompt"] if run_prompt else None,
    )


def _recorded_exemplars(pipeline: Pipeline, trial: Trial) -> list[Exemplar]:
    off = pipeline.settings.without
    try:
        exemplars = _EXEMPLARS.validate_python(trial.extra["exemplars"])
    except ValidationError:
        raise InputError("Each of exemplars needs id, stimulus, caption and score.") from None
    if "label" in off:  # those without a score were found by the label
        exemplars = [exemplar for exemplar in exemplars if exemplar["score"] is not None]
    return [] if "exemplars" in off else exemplars[: pipeline.settings.max_exemplars]


def _recorded_claims(pipeline: Pipeline, states: list[stages.State]) -> list[stages.State]:
    [state] = states
    if {"claim", "keywords", "label"}.intersection(pipeline.settings.without):
        return states
    try:
        recorded = {name: value for name, value in state.given.extra.items() if name in _CLAIM}
        return [state.adding(_RECORD.validate_python(recorded))]
    except ValidationError as error:
        raise InputError(f"The record's {error.errors()[0]['loc'][0]} cannot be read.") from None


def _subgraph(graph: Snapshot, record: Record) -> tuple[dict[str, str], list[Fact]]:
    """The concept of each word that has one, and the edges among them in the user's spelling."""
    [spelling], known = match_concepts(graph, [record.get("keywords", [])])
    concepts = {word: name for name, word in spelling.items() if name in known}
    edges = sorted(graph.subgraph(list(concepts.values())), key=lambda edge: -edge.weight)
    return concepts, [fact(*edge, spelling) for edge in edges]


def _words(record: Record, concepts: dict[str, str], protected: int) -> list[Word]:
    def status(rank: int, word: str) -> Status:
        if word not in record["kept"]:
            return "dropped"
        return "protected" if rank < protected else "kept"

    keywords, scores = record.get("keywords", []), record.get("scores")
    return [
        Word(
            word=word,
            concept=concepts.get(word),
            score=scores[keywords.index(word)] if scores else None,
            degree=degree,
            status=status(rank, word),
            reason=reason(record, word),
        )
        for rank, (word, degree) in enumerate(record["degree"].items())
    ]
