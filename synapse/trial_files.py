"""Trials in files: JSON Lines, CSV, Parquet or NPZ, gzipped or not."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from synapse.errors import InputError
from synapse.trials import FIELDS, Trial, as_trial, field_name, is_missing
from synapse.trials.ids import with_ids
from synapse_common.arrays import read_arrays, read_parquet
from synapse_common.atomic import replacing
from synapse_common.tables import json_lines, open_bytes, table_rows

Rows = Iterable[tuple[int, Mapping[str, Any]]]

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\"])")
_LISTS = {"latent": "latent", "keyword": "keywords", "score": "scores"}
_NUMBERED_COLUMN = re.compile(rf"({'|'.join(_LISTS)})s?[ _.]?(\d+)", re.IGNORECASE)
_ABOUT_THE_RECORDING = ("ch_names", "times")  # never one a trial, whatever their length


def read_trials(path: Path | str) -> list[Trial]:
    """The checked trials of a file, each with an id of its own. The content tells the format."""
    with open_bytes(path) as stream:
        start = stream.peek(1024)
        if start.startswith((b"PK\x03\x04", b"\x93NUMPY")):
            return _checked(_npz_rows(stream, path), path, "trial")
        if start.startswith(b"PAR1"):
            return _checked(_parquet_rows(stream, path), path, "row")
        if _JSON_START.match(start) or ".jsonl" in Path(path).name.lower():
            return _checked(json_lines(stream, path), path, "line")
        return _checked(_table_rows(stream, path), path, "line")


def _checked(rows: Rows, path: Path | str, unit: str) -> list[Trial]:
    trials: list[Trial] = []
    places: dict[str, int] = {}
    latent_size = 0
    for number, row in rows:
        try:
            trial = as_trial(row)
            if trial.id and (first := places.setdefault(trial.id, number)) != number:
                raise InputError(f"{unit} {first} has the id {trial.id!r} too. Ids must differ.")
            if trial.latent is not None:
                latent_size = latent_size or trial.latent.size
                if trial.latent.size != latent_size:
                    raise InputError(
                        f"latent has {trial.latent.size} values; earlier ones have {latent_size}."
                    )
        except InputError as error:
            raise InputError(f"{path}, {unit} {number}: {error}") from None
        trials.append(trial)
    if not trials:
        raise InputError(f"{path} holds no trials.")
    return with_ids(trials)


def _table_rows(stream: io.BufferedReader, path: Path | str) -> Rows:
    return _gather_numbered(*table_rows(stream, path, [*FIELDS, "latent_1", "keyword_1"]))


def _gather_numbered(names: list[str], rows: Iterable[tuple[int, Sequence[Any]]]) -> Rows:
    """Rows as mappings, where columns such as ``latent_0, latent_1, ...`` make one list."""
    single = {name: at for at, name in enumerate(names) if name}
    whole = set(map(field_name, names))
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


def _joined(cells: list[Any], field: str) -> list[Any] | str | None:
    """A blank cell keeps its place, so that nothing after it moves up."""
    if all(map(is_missing, cells)):
        return None
    if field == "keywords":
        return ["" if is_missing(cell) else cell for cell in cells]
    return ";".join("nan" if is_missing(cell) else str(cell) for cell in cells).replace(",", ".")


def _parquet_rows(stream: io.BufferedReader, path: Path | str) -> Rows:
    table = read_parquet(stream, path)
    columns = [_parquet_cells(column) for column in table.columns]
    return _gather_numbered(table.column_names, enumerate(zip(*columns, strict=True), 1))


def _parquet_cells(column: Any) -> list[Any]:
    if not hasattr(column.type, "value_field"):
        return list(column.to_pylist())
    cells = column.to_numpy()  # views of the column, where Python lists would be far larger
    return [cell if cell is None or cell.dtype != object else list(cell) for cell in cells]


def _npz_rows(stream: io.BufferedReader, path: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    arrays = read_arrays(stream, path)
    lengths = {name: len(a) for name, a in arrays.items() if field_name(name) and a.ndim}
    if not lengths:
        raise InputError(
            f"{path} has no eeg, latent, keywords or label array. It has: {', '.join(arrays)}."
        )
    count, *others = set(lengths.values())
    if others:
        sizes = ", ".join(f"{name} {arrays[name].shape}" for name in lengths)
        raise InputError(f"{path}: each array needs one row for each trial, but there are {sizes}.")
    shared, columns = {}, {}
    for name, array in arrays.items():
        if array.shape[:1] != (count,) or name in _ABOUT_THE_RECORDING:
            shared[name] = array if array.ndim else array.item()
        else:
            columns[name] = array if array.ndim > 1 else array.tolist()
    for index in range(count):
        yield index + 1, shared | {name: column[index] for name, column in columns.items()}


def write_trials(trials: Iterable[Trial], path: Path | str) -> None:
    """Write a ``.jsonl`` or ``.npz`` file. An earlier one is replaced only by a whole one."""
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

    arrays: dict[str, Any] = {}
    width = max((len(row.get("keywords", ())) for row in rows), default=0)
    for name in dict.fromkeys(name for row in rows for name in row):
        values: list[Any] = [row.get(name) for row in rows]
        if name == "keywords" or (name == "scores" and None not in values):
            pad = "" if name == "keywords" else np.nan
            values = [[*(value or ()), *[pad] * (width - len(value or ()))] for value in values]
        elif name in _ABOUT_THE_RECORDING and all(np.array_equal(v, values[0]) for v in values):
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
