"""Trials in files: JSON Lines, CSV, Parquet or NPZ, gzipped or not."""

import io
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from synapse.errors import InputError
from synapse.trials import FIELDS, TRIAL_FIELDS, Trial, as_trial
from synapse.trials.columns import FIRST_COLUMNS, gather_numbered
from synapse.trials.fields import located
from synapse.trials.ids import with_ids
from synapse_common.arrays import read_arrays
from synapse_common.atomic import replacing
from synapse_common.formats import Rows, format_of, read_rows
from synapse_common.tables import open_bytes

_PADDING = {"keywords": "", "references": "", "scores": math.nan}
_ABOUT_THE_RECORDING = ("ch_names", "times")  # never one a trial, whatever their length


def read_trials(path: Path | str) -> list[Trial]:
    """The checked trials of a file, each with an id of its own.

    Args:
        path: A file in a format of docs/files.md. The content tells which.

    Raises:
        InputError: The file cannot be read, or a trial cannot be used. It names the line.
    """
    with open_bytes(path) as stream:
        if (found := format_of(stream, path)) in ("zip", "npy"):
            return _checked(_npz_rows(stream, path), path, "trial")
        rows = read_rows(stream, path, [*FIELDS, *FIRST_COLUMNS], gather_numbered)
        return _checked(rows, path, "row" if found == "parquet" else "line")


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


def _npz_rows(stream: io.BufferedReader, path: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    arrays = read_arrays(stream, path)
    lengths = {name: len(a) for name, a in arrays.items() if TRIAL_FIELDS.name(name) and a.ndim}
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

    arrays: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values: list[Any] = [row.get(name) for row in rows]
        if name in _PADDING and (name != "scores" or None not in values):
            pad, width = _PADDING[name], max(len(value or ()) for value in values)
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
