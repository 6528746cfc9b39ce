"""Why a caption came out: each stage of one trial. The command line and the page both show this."""

from collections.abc import Mapping
from typing import Any, Literal

from typing_extensions import TypedDict

from synapse.decoders import Decoder
from synapse.denoising.facts import fact
from synapse.denoising.pruning import match_concepts, reason
from synapse.errors import StoreError
from synapse.explain.origin import Inputs, Manifest
from synapse.explain.replay import Replay
from synapse.pipeline import Pipeline
from synapse.records import Fact, Record
from synapse.trials import TrialLike, as_trial
from synapse_graph.reader import Snapshot

#: What a run's manifest or a request may set. No path, address or model is among them.
TUNABLE = (
    *("top_k", "method", "protected", "min_weight", "consensus_edges"),
    *("max_facts", "fact_relations", "max_exemplars", "without", "within_claim"),
)

Status = Literal["protected", "kept", "dropped"]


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
    lacks: list[str]  # what `decode` had or would need; if empty, `record` is just what it writes
    notes: list[str]  # how typed words were read, and what else differs from the run


def explain(
    pipeline: Pipeline,
    trial: TrialLike,
    decoder: Decoder | None = None,
    *,
    edits: Mapping[str, Any] | None = None,
    manifest: Manifest | None = None,
    inputs: Inputs | None = None,
) -> Explanation:
    """Work `trial` through the pipeline, and through `decoder` if one is given.

    `trial` may be a record of a run, whose `manifest` and `inputs` make up for what a record does
    not hold. `edits` replace its checked `keywords`, `scores` or `label`, and it stays the same
    trial to the leak guard.
    """
    trial = as_trial(trial)
    replay = Replay(pipeline, trial, edits or {}, manifest, inputs)
    state = replay.run(decoder)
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
        no_claim_because=replay.no_claim_because,
        same_as_run=run_prompt == record["prompt"] if run_prompt else None,
        lacks=replay.lacks,
        notes=replay.notes,
    )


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
