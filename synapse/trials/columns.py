"""Several columns of a table as one list: ``latent_0, latent_1, ...``, or candidates' scores."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.trials import TRIAL_FIELDS
from synapse.trials.fields import is_missing
from synapse_common.formats import Cells, Rows

_LISTS = {"latent": "latent", "keyword": "keywords", "score": "scores", "reference": "references"}
_NUMBERED_COLUMN = re.compile(rf"({'|'.join(_LISTS)})s?[ _.]?(\d+)", re.IGNORECASE)

FIRST_COLUMNS = ("latent_1", "keyword_1", "reference_1")  # by which a header is known


def gather_numbered(names: list[str], rows: Cells) -> Rows:
    """Rows as mappings, where each run of numbered columns makes one field."""
    single = {name: at for at, name in enumerate(names) if name}
    whole = set(map(TRIAL_FIELDS.name, names))
    lists: dict[str, list[int]] = {}
    matches = filter(None, map(_NUMBERED_COLUMN.fullmatch, single))
    for match in sorted(matches, key=lambda match: int(match[2])):
        if (field := _LISTS[match[1].lower()]) not in whole:
            lists.setdefault(field, []).append(single.pop(match[0]))
    for number, cells in rows:
        row = {name: cells[at] for name, at in single.items()}
        for field, positions in lists.items():
            row[field] = _joined([cells[at] for at in positions], field)
        yield number, row


def with_score_columns(rows: Rows, candidates: Sequence[str], path: Path | str) -> Rows:
    """Rows in which the column of each of the `candidates` holds its score."""
    names, columns = tuple(candidates), set(candidates)
    for number, row in rows:
        if lacking := columns - row.keys():
            raise InputError(f"{path} has no column for the candidate {min(lacking)!r}.")
        others = {name: value for name, value in row.items() if name and name not in columns}
        scores = _joined([row[name] for name in names], "scores")
        yield number, others | {"candidate_names": names, "candidate_scores": scores}


def _joined(cells: list[Any], field: str) -> list[Any] | str | None:
    """A blank cell keeps its place, so that nothing after it moves up."""
    if all(map(is_missing, cells)):
        return None
    if field in ("keywords", "references"):
        return ["" if is_missing(cell) else cell for cell in cells]
    return ";".join("nan" if is_missing(cell) else str(cell) for cell in cells).replace(",", ".")
