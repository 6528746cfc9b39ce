"""From a file's arrays to the fields of each trial."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from synapse.errors import InputError
from synapse.trials import TRIAL_FIELDS
from synapse_common.array_files import BARE

Arrays = dict[str, Any]

#: Never one a trial, whatever their length.
SHARED = ("ch_names", "times", "candidate_names")

_SIGNALS = {"eeg", "latent", "keywords", "candidate_scores"}
# Weights and scores are no latents, and an embedding of the stimulus would give the answer away.
_NOT_LATENTS = re.compile(
    r"(?i)^vectors?$|weight|score|logit|prob|sim|dist"
    r"|image|img|text|txt|caption|target|true|truth|(^|_)gt"
)


def with_signal_named(
    arrays: Arrays, array: str | None, candidates: Sequence[str] | None, may_guess: bool
) -> Arrays:
    """The arrays, with the one that holds the latents or the scores under its field's name.

    That is `array` if given, or else the only matrix. With `candidates` it holds their scores.
    """
    arrays, array = _in_scope(arrays, array)
    arrays = {TRIAL_FIELDS.name(name) or name: value for name, value in arrays.items()}
    array = array and (TRIAL_FIELDS.name(array) or array)
    has_signal = bool(_SIGNALS & arrays.keys())
    if candidates is None and not has_signal and "candidates" in arrays:
        candidates = np.ravel(arrays.pop("candidates")).tolist()
    if array is None and candidates is None and (has_signal or not may_guess):
        return arrays
    if _are_keyed_vectors(arrays):
        arrays = {
            "id": np.array(list(arrays)),
            BARE: np.stack(list(map(np.ravel, arrays.values()))),
        }
    if array is None and (array := _only_matrix(arrays, candidates is not None)) is None:
        return arrays
    matrix = arrays.pop(array)
    if candidates is None:
        return arrays | {"latent": matrix}
    return arrays | {"candidate_scores": matrix, "candidate_names": tuple(candidates)}


def _in_scope(arrays: Arrays, array: str | None) -> tuple[Arrays, str | None]:
    """Of ``train.x`` and ``test.x``, those beside `array`. A lone struct needs no naming."""
    groups = {name.rpartition(".")[0] for name in arrays}
    if array is None:
        group = next(iter(groups)) if len(groups) == 1 else ""
        is_struct = group and not _are_keyed_vectors(arrays)
        return (_group(arrays, group) if is_struct else arrays), None
    if array in arrays:
        group, _, name = array.rpartition(".")
        return (_group(arrays, group), name) if group else (arrays, array)
    if array in groups:
        return _group(arrays, array), None
    if len(groups) == 1 and array in (inner := _group(arrays, min(groups))):
        return inner, array
    raise InputError(f"there is no array {array!r}. It has: {described(arrays)}.")


def _group(arrays: Arrays, group: str) -> Arrays:
    start = f"{group}."
    return {n.removeprefix(start): a for n, a in arrays.items() if n.startswith(start)}


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _are_keyed_vectors(arrays: Arrays) -> bool:
    """As ``{"dog_01.jpg": tensor, ...}``, where each key names a trial."""
    shapes = {a.squeeze().shape if _is_float(a) else () for a in arrays.values()}
    is_one_shape = len(arrays) > 1 and len(shapes) == 1 and len(min(shapes)) == 1
    return is_one_shape and not any(map(TRIAL_FIELDS.name, arrays))


def _only_matrix(arrays: Arrays, of_scores: bool) -> str | None:
    if BARE in arrays:
        if getattr(arrays[BARE], "ndim", 2) < 2:
            raise InputError("it holds a list, not a matrix with one row for each trial.")
        return BARE
    if of_scores and "scores" in arrays:
        return "scores"
    matrices = [name for name, a in arrays.items() if _is_float(a) and a.squeeze().ndim > 1]
    if len(matrices) > 1 or (of_scores and not matrices):
        raise InputError(
            f"it is not clear which array holds the {'scores' if of_scores else 'latents'}: "
            f"{described(arrays)}. Name it, with `synapse trials FILE --array NAME`."
        )
    return next((name for name in matrices if of_scores or not _NOT_LATENTS.search(name)), None)


def described(arrays: Arrays) -> str:
    shapes = (f"{name} {getattr(a, 'shape', None) or ''}".strip() for name, a in arrays.items())
    return f"{', '.join(shapes) or 'nothing':.300}"


def rows_of(arrays: Arrays, expected: int | None = None) -> Iterator[dict[str, Any]]:
    """Each trial's fields. `expected` is the length of a table that goes with them."""
    fields = [name for name in arrays if TRIAL_FIELDS.name(name) and name not in SHARED]
    if not {*_SIGNALS, "label", "reference", "references", "true_label"}.intersection(fields):
        raise InputError(
            f"there is no eeg, latent, keywords or label array. It has: {described(arrays)}. "
            "For latents under another name, or a matrix of scores, see `synapse trials --help`."
        )
    matrices = {"latent", "candidate_scores"}.intersection(fields)
    others = [arrays[name] for name in fields if name not in matrices]
    count = next((len(a) for a in others if getattr(a, "ndim", 1)), expected)
    arrays = arrays | {name: _trials_first(arrays, name, count) for name in matrices}
    lengths = {name: len(arrays[name]) for name in fields if getattr(arrays[name], "ndim", 1)}
    if len(counts := set(lengths.values())) > 1:
        sizes = described({name: arrays[name] for name in lengths})
        raise InputError(f"each array needs one row for each trial, but there are {sizes}.")
    count = min(counts, default=1)
    shared: Arrays = {}
    columns: Arrays = {}
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            (columns if len(array) == count and name not in SHARED else shared)[name] = array
        elif array.shape[:1] != (count,) or name in SHARED:
            shared[name] = array if array.ndim else array.item()
        else:
            columns[name] = array if array.ndim > 1 else array.tolist()
    if isinstance(names := shared.get("candidate_names"), np.ndarray):
        shared["candidate_names"] = tuple(names.tolist())
    for index in range(count):
        yield shared | {name: column[index] for name, column in columns.items()}


def _trials_first(arrays: Arrays, name: str, count: int | None) -> Any:
    """(trials, size), also from (trials, 1, size), or from (size, trials) as MATLAB users keep."""
    if not isinstance(matrix := arrays[name], np.ndarray):
        return matrix
    if matrix.ndim != 2 and (matrix := np.atleast_2d(matrix.squeeze())).ndim != 2:
        raise InputError(
            f"the array has the shape {matrix.shape}, and must have one row for each trial. "
            "Average its repeats or reshape it, or name it eeg if it is raw EEG."
        )
    rows, size = matrix.shape
    if name == "candidate_scores":
        width = len(arrays.get("candidate_names", ()))
        return matrix.T if size != width == rows else matrix
    return matrix.T if rows != count == size else matrix
