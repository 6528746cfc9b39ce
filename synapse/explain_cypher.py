"""Cypher as text to paste into Neo4j Browser or cypher-shell."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from synapse.denoising import denoise
from synapse.explain import Explanation
from synapse.pipeline import Pipeline
from synapse_graph.queries import query_text
from synapse_graph.reader import Snapshot
from synapse_graph.slices import SlicedRunner
from synapse_graph.store import QueryRunner, Rows


def denoising_queries(pipeline: Pipeline, keywords: Sequence[str]) -> list[str]:
    """Denoise `keywords`, and return each query that this sent to the store, in order."""
    settings, store = pipeline.settings, _Transcribed(pipeline.graph)
    runner = SlicedRunner(store, pipeline.reader.loads(settings.graph_sources))
    denoise(Snapshot(runner, float(settings.min_weight)), [keywords], settings)
    return store.transcript


def drawing_query(pipeline: Pipeline, explanation: Explanation) -> str:
    """The query that makes Browser draw the trial's subgraph."""
    parameters = {
        "words": [word["concept"] for word in explanation["words"] if word["concept"]],
        "min_weight": pipeline.settings.min_weight,
        "sources": pipeline.settings.graph_sources,
    }
    return pasteable("browser_subgraph", parameters)


def style_command() -> str:
    """The command that makes Browser caption nodes by name, and edges by relation."""
    style = (files("synapse_cypher") / "synapse.grass").read_text(encoding="utf-8")
    return ":style " + " ".join(style.split())


def pasteable(query: str, parameters: Mapping[str, Any]) -> str:
    """``cypher/<query>.cypher``, with real `:param` lines in place of its examples."""
    lines = [f":param {name} => {_literal(value)};" for name, value in parameters.items()]
    examples = ("// :param", "//\n")
    text = query_text(query).splitlines(keepends=True)
    body = "".join(line for line in text if not line.startswith(examples))
    return "\n".join([*lines, f"{body.rstrip()};"])


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    # JSON's strings, numbers and booleans are Cypher's too.
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


class _Transcribed:
    """A store that writes down what it is asked."""

    def __init__(self, store: QueryRunner) -> None:
        self._store = store
        self.transcript: list[str] = []

    def run(self, query: str, **parameters: Any) -> Rows:
        self.transcript.append(pasteable(query, parameters))
        return self._store.run(query, **parameters)
