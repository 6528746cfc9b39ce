"""Arrays as NumPy, torch, safetensors, MATLAB and JSON hold them. No file can run code."""

import io
import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from synapse_common.arrays import ROW_BYTES, require_unpackable, unpack_array, unpack_arrays
from synapse_common.errors import InputError, SynapseError, needs_extra
from synapse_common.formats import Format
from synapse_common.tables import read_json

BARE = ""  # the name of an array that is all that its file holds

_SAFETENSORS_TYPES = {"F": "<f", "I": "<i", "U": "<u"}


def load_arrays(file: BinaryIO, found: Format, path: Path | str) -> dict[str, Any]:
    """The arrays of a `seekable` file, by name. What is nested is named as in ``test.latent``.

    `found` is one of `ARRAY_FORMATS`. Lists of uneven length stay lists.
    """
    try:
        return dict(_flattened(_LOADERS[found](file, path), BARE))
    except SynapseError:
        raise
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Split it into several files.") from None
    except Exception as error:  # each library has its own, and a damaged file can raise any
        raise InputError(f"{path} is truncated or damaged. Copy or save it again.") from error


def _flattened(content: Any, name: str) -> Iterator[tuple[str, Any]]:
    is_list = isinstance(content, list | tuple)
    if is_list and content and all(isinstance(row, Mapping) for row in content):
        keys = dict.fromkeys(key for row in content for key in row)
        content = {key: [row.get(key) for row in content] for key in keys}
    if isinstance(content, Mapping):
        for key, value in content.items():
            yield from _flattened(value, f"{name}.{key}" if name else str(key))
    elif content is not None:
        yield name, _stacked(content)


def _stacked(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return np.asarray(value)
    # MATLAB's empty text is an empty array.
    items = [None if isinstance(item, np.ndarray) and not item.size else item for item in value]
    if len({isinstance(item, str) for item in items}) > 1 or any(item is None for item in items):
        return items
    try:
        return np.asarray(items)
    except ValueError:
        return items


def _zip(file: BinaryIO, path: Path | str) -> Any:
    try:
        members = zipfile.ZipFile(file).infolist()
    except zipfile.BadZipFile:
        members = []
    packed = file.seek(0, io.SEEK_END)
    file.seek(0)
    if not any(member.filename.endswith("/data.pkl") for member in members):
        return unpack_arrays(file, path)
    require_unpackable(sum(member.file_size for member in members), packed, path)
    return _torch(file, path)


def _torch(file: BinaryIO, path: Path | str) -> Any:
    """`weights_only` builds tensors and plain values, and calls nothing that the file names."""
    import pickle

    with needs_extra("local"):
        import torch
    packed, size = file.seek(0, io.SEEK_END), 0
    file.seek(0)

    def plain(value: Any) -> Any:
        nonlocal size
        size += value.numel() * 4 if isinstance(value, torch.Tensor) else 8
        if size > packed:  # views and shared lists can stand for far more than is stored
            require_unpackable(size, packed, path)
        if isinstance(value, torch.Tensor):
            return (value.float() if value.is_floating_point() else value).detach().numpy()
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    rebuilders = np.zeros(1).__reduce__()[0], np.float32(0).__reduce__()[0]
    numpy_parts: list[Any] = [np.ndarray, np.dtype, *rebuilders]
    numpy_parts += [(part, f"numpy.core.multiarray.{part.__name__}") for part in numpy_parts[2:]]
    numpy_parts += {type(np.dtype(code)) for code in "?bBhHiIlLqQefdUSO"}
    try:
        with (
            torch.serialization.safe_globals(numpy_parts),
            warnings.catch_warnings(action="ignore"),
        ):
            return plain(torch.load(file, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError:
        raise _refused_pickle(path) from None


def _pickle(_: BinaryIO, path: Path | str) -> Any:
    raise _refused_pickle(path)


def _refused_pickle(path: Path | str) -> InputError:
    return InputError(
        f"{path} holds pickled Python objects, which are unsafe to load. Save plain arrays with "
        "np.savez, or tensors and lists with torch.save in its default format."
    )


def _safetensors(file: BinaryIO, path: Path | str) -> Any:
    from safetensors import deserialize

    def array(dtype: str, shape: list[int], data: bytes) -> Any:
        if dtype == "BF16":  # which NumPy lacks: the upper half of a float32
            return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
        if dtype == "BOOL":
            return np.frombuffer(data, bool).reshape(shape)
        if not dtype[1:].isdigit():
            raise InputError(f"{path} holds numbers of the type {dtype}. Save them as float32.")
        code = f"{_SAFETENSORS_TYPES[dtype[0]]}{int(dtype[1:]) // 8}"
        return np.frombuffer(data, code).reshape(shape)

    tensors = deserialize(file.read())  # type: ignore[no-untyped-call]
    return {name: array(**tensor) for name, tensor in sorted(tensors)}


def _matlab(file: BinaryIO, path: Path | str) -> Any:
    with needs_extra("files"):
        from pymatreader import read_mat, whosmat
    if isinstance(file, io.BytesIO):
        raise InputError(f"{path} is read only as a plain file. Unzip it, or save it to disk.")
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        size = sum(8 * math.prod(shape) + ROW_BYTES for _, shape, _ in _variables(whosmat, path))
        require_unpackable(size, file.seek(0, io.SEEK_END), path)
        content = read_mat(path)
    if any("Matlab string" in str(w.message) or "Complex objects" in str(w.message) for w in said):
        raise _matlab_objects(path)
    return {name: value for name, value in content.items() if not name.startswith(("__", "#"))}


def _variables(whosmat: Callable[[Any], list[Any]], path: Path | str) -> list[Any]:
    try:
        return whosmat(path)
    except TypeError:  # SciPy finds no shape for an object
        raise _matlab_objects(path) from None


def _matlab_objects(path: Path | str) -> InputError:
    return InputError(
        f"{path} holds a MATLAB string, table or other object, which only MATLAB can read. "
        "Convert text with cellstr, and save a table with writetable."
    )


_LOADERS: dict[Format, Callable[[BinaryIO, Path | str], Any]] = {
    "zip": _zip,
    "npy": unpack_array,
    "pickle": _pickle,
    "safetensors": _safetensors,
    "matlab": _matlab,
    "json matrix": read_json,
}
