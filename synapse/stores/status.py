"""Which stores are in use, what is in them, and what is missing."""

from collections.abc import Callable
from typing import NamedTuple

from synapse.errors import SynapseError
from synapse.pipeline import Pipeline
from synapse_graph.store import READ_ON_REQUEST

_UNCHECKED = "It has no checksums, so damage may go unseen."


class StoreStatus(NamedTuple):
    engine: str
    location: str | None
    state: str  # "ready", "empty" or "error"
    contents: dict[str, object]
    message: str  # what it holds, or what is wrong and the command that fixes it


def store_statuses(pipeline: Pipeline) -> dict[str, StoreStatus]:
    settings = pipeline.settings
    graph = "Neo4j" if settings.neo4j_uri else "embedded (Ladybug)"
    index = "Qdrant server" if settings.qdrant_url else "embedded (Qdrant Edge)"
    return {
        "graph": _check(_graph, pipeline, graph),
        "exemplars": _check(_exemplars, pipeline, index),
    }


def _check(
    inspect: Callable[[Pipeline, str], StoreStatus], pipeline: Pipeline, engine: str
) -> StoreStatus:
    try:
        return inspect(pipeline, engine)
    except (SynapseError, OSError) as error:
        return StoreStatus(engine, None, "error", {}, str(error))


def _graph(pipeline: Pipeline, engine: str) -> StoreStatus:
    is_checked, sources = pipeline.graph.verify(), pipeline.graph.sources()
    lines = [
        f"{name}: {source.edges:,} edges among {source.concepts:,} concepts"
        + (f", from {source.origin}" if source.origin else ".")
        for name, source in sorted(sources.items())
    ]
    if ready := sources.keys() - READ_ON_REQUEST:
        pipeline.graph.run("known", words=["probe"], loads=[0])  # the reader would tidy it
    else:
        lines.append("No edges of ConceptNet or your own. Run `synapse ingest`.")
    lines += pipeline.graph.unfinished()
    if not is_checked:
        lines.append(f"{_UNCHECKED} `synapse ingest --repair` rebuilds it with them.")
    contents: dict[str, object] = {name: source._asdict() for name, source in sources.items()}
    state = "ready" if ready else "empty"
    return StoreStatus(engine, pipeline.graph.location, state, contents, "\n".join(lines))


def _exemplars(pipeline: Pipeline, engine: str) -> StoreStatus:
    is_checked, summary = pipeline.index.verify(), pipeline.index.summary()
    if summary is None:
        return StoreStatus(engine, None, "empty", {}, "Empty. Run `synapse index TRIALS`.")
    latents = f"latents of size {summary['dimension']}" if summary["dimension"] else "no latents"
    message = f"{summary['count']:,} trials with {latents}."
    if not is_checked:
        message += f"\n{_UNCHECKED} `synapse index TRIALS --replace` writes it with them."
    return StoreStatus(engine, summary["location"], "ready", dict(summary), message)
