"""A trial's subgraph for notebooks that use py2neo, which is end-of-life and used nowhere else."""

from synapse.errors import InputError, needs_extra
from synapse.explain.explanation import explain
from synapse.pipeline import Pipeline
from synapse.trials import TrialLike

with needs_extra("py2neo"):
    from py2neo import Node, Relationship, Subgraph


def to_py2neo(pipeline: Pipeline, trial: TrialLike) -> Subgraph:
    """A `Keyword` node for each word, and a relationship typed by its relation for each edge.

    The nodes are copies, not the store's `Concept`s, so saving them leaves the store's graph alone.
    """
    explanation = explain(pipeline, trial)
    if not explanation["words"]:
        raise InputError("The trial has no keywords, so it has no subgraph.")
    nodes = {word["word"]: Node("Keyword", **word) for word in explanation["words"]}
    relationships = [
        Relationship(nodes[e["start"]], e["relation"], nodes[e["end"]], weight=e["weight"])
        for e in explanation["edges"]
    ]
    return Subgraph(nodes.values(), relationships)
