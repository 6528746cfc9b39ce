"""The kinds that have everyday names."""

from functools import cache
from pathlib import Path
from typing import NamedTuple


class EverydayKind(NamedTuple):
    senses: list[str]  # such as bird.n.01
    phrase: str  # what a sentence calls it; empty where that is "a bird"


@cache
def everyday_kinds() -> dict[str, EverydayKind]:
    """By concept name."""
    kinds = {}
    for line in Path(__file__).with_name("everyday_kinds.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            names, _, phrase = line.partition(" | ")
            word, _, senses = names.rpartition(" = ")
            kinds[word or senses.split(".")[0]] = EverydayKind(senses.split(), phrase)
    return kinds
