"""Cypher as text to paste into Neo4j Browser or cypher-shell."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from synapse.denoising.pruning import denoise
from synapse.explain.explanation import Explanation
from synapse.pipeline import Pipeline
from synapse_graph.queries import query_text
from synapse_graph.reader import Snapshot
from synapse_graph.slices import SlicedRunner
from synapse_graph.store import QueryRunner, Rows


def denoising_queries(pipeline: Pipeline, keywords: Sequence[str]) -> list[str]:
    """Denoise `keywords`, and return each query that this sent to the store, in order."""
    settings, store = pipeline.settings, _Transcribed(pipeline.graph)
    sources = pipeline.reader.sources(settings.consensus_edges)
    runner = SlicedRunner(store, [source.load for source in sources.values()])
    denoise(Snapshot(runner, float(settings.min_weight), sources), [keywords], settings)
    return store.transcript


def browser_steps(pipeline: Pipeline, explanation: Explanation) -> list[str]:
    """What to run in Browser, one after the other: it draws only a query that runs alone."""
    style = (files("synapse_cypher") / "synapse.grass").read_text(encoding="utf-8")
    parameters = _parameter_lines(
        {
            "words": [word["concept"] for word in explanation["words"] if word["concept"]],
            "min_weight": pipeline.settings.min_weight,
            "sources": list(pipeline.reader.sources(pipeline.settings.consensus_edges)),
        }
    )
    return [
        " ".join([":style", *style.split()]),
        ":config autoComplete: false",  # or Browser adds the lighter edges among the words too
        parameters,
        _statement("browser_subgraph"),
    ]


def _parameter_lines(parameters: Mapping[str, Any]) -> str:
    return "\n".join(f":param {name} => {_literal(value)};" for name, value in parameters.items())


def _statement(query: str) -> str:
    """``cypher/<query>.cypher`` without its example parameters."""
    lines = query_text(query).splitlines()
    kept = (line for line in lines if line not in ("", "//") and not line.startswith("// :param"))
    return "\n".join(kept) + ";"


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
        self.transcript.append(f"{_parameter_lines(parameters)}\n{_statement(query)}")
        return self._store.run(query, **parameters)
