"""Keywords as people type and paste them, with a word on whatever had to be interpreted."""

import re
from typing import NamedTuple

from synapse.denoising.pruning import match_concepts
from synapse.errors import InputError
from synapse.pipeline import Pipeline
from synapse.trials import as_trial
from synapse.trials.typed_lists import parse_number, split_keywords
from synapse_graph.names import concept_name

_BULLET = re.compile(r"^(?:[-*+–—]\s+|[•◦▪‣·\uf0b7]\s*|\(?\d+[.)]\s+|\d+\t)")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_SCORED = re.compile(rf"([^\t,;]*?[^\s,;:])[\s,;:]+\(?({_NUMBER})\)?")
_HEADING = re.compile(r"(?:rank\W+)?(?:key)?words?\W+\w+", re.IGNORECASE)
_LONGEST_LINE = 300  # of a word and its score
_LONGEST_TEXT = 200_000
_COLUMNS = "Paste one column of keywords, or two: keywords, then their scores."


class Typed(NamedTuple):
    keywords: list[str] | None
    scores: list[float] | None
    notes: list[str]


def read_typed(pipeline: Pipeline, text: str) -> Typed:
    """A list with commas, spaces or bullets, or a spreadsheet's words and scores."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"Typed keywords may have {_LONGEST_TEXT:,} characters in all.")
    lines = list(filter(None, map(str.strip, text.splitlines())))
    if not lines:
        return Typed(None, None, [])
    notes = []
    if any(map(_BULLET.match, lines)):
        lines = [_BULLET.sub("", line).strip() for line in lines]
        notes.append("Bullets and numbering were left out.")
    if columns := _two_columns(lines):
        trial = as_trial({"keywords": columns[0], "scores": columns[1]})
        kind = "scores" if trial.scores else "ranks"
        return Typed(trial.keywords, trial.scores, [*notes, f"The numbers were read as {kind}."])
    if len(lines) > 1 and any("\t" in line for line in lines):
        raise InputError(_COLUMNS)

    words = split_keywords(text := "\n".join(lines))
    if words == [text] and " " in text and not _is_concept(pipeline, text):
        words = text.split()
        notes.append(f"Read as {len(words)} keywords. Put a phrase in quotes to keep it whole.")
    elif odd := [word for word in words if re.search(r"^\d+$|\d\.\d", word)]:
        notes.append(f"{odd[0]} was read as a keyword. Scores need one on each word's line.")
    return Typed(as_trial({"keywords": words}).keywords if any(words) else None, None, notes)


def _two_columns(lines: list[str]) -> tuple[list[str], list[float]] | None:
    rows = lines[1:] if len(lines) > 2 and _HEADING.fullmatch(lines[0]) else lines
    pairs = [len(row) <= _LONGEST_LINE and _SCORED.fullmatch(row) for row in rows]
    found = [pair for pair in pairs if pair]
    if len(found) < max(len(rows), 2):  # a lone "boeing 747" is a name
        return None
    return [pair[1] for pair in found], [parse_number(pair[2], "scores") for pair in found]


def _is_concept(pipeline: Pipeline, phrase: str) -> bool:
    _, known = pipeline.read_graph(lambda graph: match_concepts(graph, [[concept_name(phrase)]]))
    return bool(known)
