"""Cypher as text to paste into Neo4j Browser or cypher-shell."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any, get_args

from synapse.denoising.pruning import denoise
from synapse.explain.explanation import Explanation, Status
from synapse.pipeline import Pipeline
from synapse.records import Record, claim_flows
from synapse_graph.names import concept_name
from synapse_graph.queries import query_text
from synapse_graph.reader import Snapshot
from synapse_graph.store import Rows


def denoising_queries(pipeline: Pipeline, keywords: Sequence[str]) -> list[str]:
    """Denoise `keywords`, and return each query that this sent to the store, in order."""

    def transcribe(graph: Snapshot) -> list[str]:
        # Loads differ from store to store, so the text looks them up by their sources' names.
        names = _literal(graph.selected)
        lookup = f"COLLECT {{ MATCH (s:SynapseSource) WHERE s.name IN {names} RETURN s.load }}"
        transcript = []

        def run(query: str, loads: list[int], **parameters: Any) -> Rows:
            lines = f"{_parameter_lines(parameters)}\n:param loads => {lookup};".lstrip()
            transcript.append(f"{lines}\n{_statement(query)}")
            return graph.run(query, loads=loads, **parameters)

        denoise(replace(graph, run=run), [keywords], pipeline.settings)
        return transcript

    return pipeline.read_graph(transcribe)


def browser_steps(pipeline: Pipeline, explanation: Explanation) -> list[str]:
    """What to run in Browser, one after the other: it draws only a query that runs alone."""
    style = (files("synapse_cypher") / "synapse.grass").read_text(encoding="utf-8")
    words = [word for word in explanation["words"] if word["concept"]]
    marks = {s: [w["concept"] for w in words if w["status"] == s] for s in get_args(Status)}
    record = explanation["record"]
    marks["claim"] = [concept_name(claim["concept"])] if (claim := record.get("claim")) else []
    marks["members"] = list(map(concept_name, record["claim_words"])) if claim_flows(record) else []
    parameters = _parameter_lines(
        {
            "words": [word["concept"] for word in words],
            **marks,
            "min_weight": pipeline.settings.min_weight,
            "sources": pipeline.read_graph(lambda graph: graph.selected),
        }
    )
    return [
        " ".join([":style", *style.split()]),
        ":config autoComplete: false",  # or Browser adds the lighter edges among the words too
        f"{parameters}\n{_statement('browser_marks')}",
        *([_statement("browser_subgraph")] if words else []),
        *_claim_steps(pipeline, record),
    ]


def _claim_steps(pipeline: Pipeline, record: Record) -> list[str]:
    if not (claim := record.get("claim")) or not claim_flows(record):
        return []
    parameters = {
        "words": list(map(concept_name, record["claim_words"])),
        "kind": concept_name(claim["concept"]),
        "sources": pipeline.reader.read_kinds(lambda taxonomy: taxonomy.givers),
    }
    return [_parameter_lines(parameters), _statement("browser_claim")]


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
