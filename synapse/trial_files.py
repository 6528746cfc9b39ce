"""Trials in files: tables, JSON, or arrays with or without a table beside them."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from synapse.errors import InputError
from synapse.trials import FIELDS, Trial, as_trial, joining
from synapse.trials.columns import FIRST_COLUMNS, gather_numbered, with_score_columns
from synapse.trials.fields import located
from synapse.trials.ids import with_ids
from synapse_common.atomic import replacing
from synapse_common.formats import (
    ARRAY_FORMATS,
    Format,
    Rows,
    format_of,
    is_npz,
    read_rows,
    unit_of,
)
from synapse_common.tables import open_bytes, seekable

_PADDING = {"keywords": "", "references": "", "scores": math.nan}
_COLUMNS = [
    *(name for name in FIELDS if not name.startswith("candidate")),
    *FIRST_COLUMNS,
    *(name for names in joining.SYNONYMS.values() for name in names),
]


def read_trials(
    path: Path | str,
    table: Path | str | None = None,
    *,
    array: str | None = None,
    candidates: Path | str | Sequence[str] | None = None,
) -> list[Trial]:
    """The checked trials of a file, each with an id of its own.

    Args:
        path: A file in a format of docs/files.md. The content tells which.
        table: A file of the trials' other fields. For a lone array, such as ``latents.npy``, it is
            by default the table of the same name, such as ``latents.csv``.
        array: The array that holds the latents or scores, where the file has several.
        candidates: The word or stimulus of each column of a matrix of scores, or a file of them.

    Raises:
        InputError: The file cannot be read, or a trial cannot be used. It names the line.
    """
    if isinstance(candidates, str | Path):
        from synapse.keywords.word_lists import read_names

        candidates = read_names(Path(candidates))
    with open_bytes(path) as stream:
        if (found := format_of(stream, path)) in ARRAY_FORMATS:
            rows = _array_rows(stream, found, Path(path), table, array, candidates)
            return _checked(enumerate(rows, 1), path, "trial")
        if array:
            raise InputError(f"{path} is a table, so it has no array {array!r}.")
        if candidates is None:
            numbered = read_rows(stream, path, _COLUMNS, gather_numbered)
            numbered = ((number, joining.as_captioned(row)) for number, row in numbered)
        else:
            known = [*_COLUMNS, *candidates]
            numbered = with_score_columns(read_rows(stream, path, known), candidates, path)
        if table and (numbered := list(numbered)):
            numbers, rows = [number for number, _ in numbered], [row for _, row in numbered]
            numbered = zip(numbers, _joined(rows, path, _read_table(table), table), strict=True)
        return _checked(numbered, path, unit_of(found))


def _array_rows(
    stream: io.BufferedReader,
    found: Format,
    path: Path,
    table: Path | str | None,
    array: str | None,
    candidates: Sequence[str] | None,
) -> Sequence[Mapping[str, Any]]:
    from synapse.trials.arrays import rows_of, with_signal_named
    from synapse_common.array_files import load_arrays

    # An NPZ file with our names is a whole trial file, in which `label` has our meaning.
    is_whole = is_npz(stream) and not (array or candidates)
    given = load_arrays(seekable(stream), found, path)
    with located(str(path)):
        arrays = with_signal_named(given, array, candidates, not (is_whole and "label" in given))
        if not is_whole and arrays.keys() & {"latent", "candidate_scores"}:
            arrays = joining.in_our_names(arrays)
            joining.require_predicted_label(arrays)
    if not (table or is_whole or arrays.keys() & {"reference", "references", "true_label"}):
        table = joining.table_beside(path)
    others = _read_table(table) if table else []
    with located(str(path)):
        rows = list(rows_of(arrays, len(others) or None))
    return _joined(rows, path, others, table) if table and rows else rows


def _read_table(path: Path | str) -> list[dict[str, Any]]:
    with open_bytes(path) as stream:
        numbered = read_rows(stream, path, _COLUMNS, gather_numbered)
        if not (rows := [joining.in_our_names(row) for _, row in numbered]):
            raise InputError(f"{path} holds no rows.")
    with located(str(path)):
        joining.require_predicted_label(rows[0])
    return rows


def _joined(
    rows: Sequence[joining.Row], path: Path | str, others: Sequence[joining.Row], table: Path | str
) -> list[joining.Row]:
    with located(f"{path} with {table}"):
        return joining.joined(rows, others)


def _checked(rows: Rows, path: Path | str, unit: str) -> list[Trial]:
    trials: list[Trial] = []
    places: dict[str, int] = {}
    latent_size = 0
    for number, row in rows:
        with located(f"{path}, {unit} {number}"):
            trial = as_trial(row)
            if trial.id and (first := places.setdefault(trial.id, number)) != number:
                raise InputError(f"{unit} {first} has the id {trial.id!r} too. Ids must differ.")
            if trial.latent is not None:
                latent_size = latent_size or trial.latent.size
                if trial.latent.size != latent_size:
                    raise InputError(
                        f"latent has {trial.latent.size} values; earlier ones have {latent_size}."
                    )
        trials.append(trial)
    if not trials:
        raise InputError(f"{path} holds no trials.")
    return with_ids(trials)


def write_trials(trials: Iterable[Trial], path: Path | str) -> None:
    """Write a ``.jsonl`` or ``.npz`` file. An earlier one is replaced only by a whole one.

    Raises:
        InputError: `path` has another ending, or the trials do not fit the format.
    """
    path = Path(path)
    write = {".jsonl": _write_json_lines, ".npz": _write_npz}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"Trials are written as .jsonl or .npz, and {path} is neither.")
    rows = [
        {name: value for name in FIELDS if (value := getattr(trial, name)) is not None}
        | dict(trial.extra)
        for trial in trials
    ]
    with replacing(path) as draft, draft.open("wb") as file:
        write(rows, file)


def _write_json_lines(rows: list[dict[str, Any]], file: io.BufferedWriter) -> None:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    file.writelines(orjson.dumps(row, lambda array: array.tolist(), options) for row in rows)


def _write_npz(rows: list[dict[str, Any]], file: io.BufferedWriter) -> None:
    import numpy as np

    from synapse.trials.arrays import SHARED

    arrays: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values: list[Any] = [row.get(name) for row in rows]
        if name in _PADDING and (name != "scores" or None not in values):
            pad, width = _PADDING[name], max(len(value or ()) for value in values)
            values = [[*(value or ()), *[pad] * (width - len(value or ()))] for value in values]
        elif name in SHARED and all(v is values[0] or np.array_equal(v, values[0]) for v in values):
            values = values[0]
        else:
            gap = "" if any(isinstance(value, str) for value in values) else np.nan
            values = [gap if value is None else value for value in values]
        try:
            arrays[name] = np.asarray(values)
            if arrays[name].dtype == object:
                raise ValueError
        except ValueError:
            raise InputError(f"{name} differs in shape between trials. Write .jsonl.") from None
    np.savez(file, **arrays)
