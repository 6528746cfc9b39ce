"""The text of the queries in `cypher/`."""

from functools import cache
from importlib.resources import files


@cache
def query_text(name: str) -> str:
    return (files("synapse_cypher") / f"{name}.cypher").read_text(encoding="utf-8")
