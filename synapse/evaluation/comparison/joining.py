"""The runs of a comparison: their names, and several subjects' files as one."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.evaluation.caption_files import References
from synapse.evaluation.metrics.protocol import squeeze
from synapse.evaluation.rows import Run, RunLike
from synapse.evaluation.run_names import distinct_names

PathLike = str | os.PathLike[str]
RunsLike = Sequence[PathLike] | Mapping[str, RunLike | Sequence[PathLike]]


def read_parts(runs: RunsLike, references: References | None) -> dict[str, list[Run]]:
    """Each named run's files, or its records."""
    if isinstance(runs, str | os.PathLike) or len(runs) < 2:
        raise InputError("A comparison needs two runs or more. `synapse evaluate` scores one.")
    if not isinstance(runs, Mapping):
        if not all(isinstance(path, str | os.PathLike) for path in runs):
            raise InputError("Runs that are records need names: give a dict from name to run.")
        runs = dict(zip(distinct_names([os.fspath(path) for path in runs]), runs, strict=True))
    parts = {}
    for name, source in runs.items():
        given: list[Any] = [source] if isinstance(source, str | os.PathLike) else list(source)
        name = squeeze(str(name).encode(errors="replace").decode())
        if given and all(isinstance(path, str | os.PathLike) for path in given):
            if len({Path(path).resolve() for path in given}) < len(given):
                raise InputError(f"{name} has the same file twice.")
            parts[name] = [Run.read(path, references=references) for path in given]
        else:
            parts[name] = [Run.read(given, name, references)]
    return parts


def join(name: str, parts: Sequence[Run]) -> Run:
    """One run. Where a file's records name no subject, what sets its name apart does."""
    if len(parts) == 1:
        return replace(parts[0], name=name)
    if len({any(row.pooled for row in part.rows) for part in parts}) > 1:
        raise InputError(f"Only some of the files of {name} are pooled, so they are not one run.")
    rows = [
        row if row.subject else replace(row, subject=subject)
        for part, subject in zip(parts, _subjects([part.name for part in parts]), strict=True)
        for row in part.rows
    ]
    return replace(parts[0], name=name, rows=rows)


def _subjects(paths: Sequence[str]) -> list[str]:
    """``umbrae_sub01.json`` and ``umbrae_sub02.json`` are sub01 and sub02."""
    names = distinct_names(paths)
    split = [re.split(r"[_/. ]", name) for name in names]
    common = set.intersection(*map(set, split))
    short = ["_".join(word for word in words if word not in common) for words in split]
    return short if len(set(short) - {""}) == len(names) else names
