"""Reading the pickles that data sets come in, without running code from them.

`torch.load(weights_only=True)` will not do: it refuses pickle protocol 5, which UBP uses, and
the format that torch wrote before 1.6.
"""

import io
import pickle
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from synapse.errors import InputError
from synapse_common.arrays import require_unpackable
from synapse_common.formats import format_of

_OLD_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {"Half": "<f2", "Float": "<f4", "Double": "<f8", "Int": "<i4", "Long": "<i8"}


def _tensor(storage: np.ndarray | None, offset: int, shape: Any, strides: Any, *_: Any) -> Any:
    if storage is None:
        return None
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [n * size for n in strides])


def _array(buffer: bytes, dtype: np.dtype, shape: Any, order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


# Stand-ins for the few things that a pickle of arrays and tensors calls.
_ALLOWED: dict[str, Any] = {
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
    "numpy.core.numeric._frombuffer": _array,
    "_codecs.encode": lambda text, _: text.encode("latin-1"),
    "collections.OrderedDict": dict,
    "torch._utils._rebuild_tensor_v2": _tensor,
    **{f"torch.{name}Storage": np.dtype(code) for name, code in _STORAGE_TYPES.items()},
}


class _DataOnly(pickle.Unpickler):
    """`storage` gives the bytes of a tensor, by their key, or None while they are not located."""

    def __init__(
        self, file: IO[bytes], storage: Callable[[str], np.ndarray | None] = lambda _: None
    ) -> None:
        super().__init__(file)
        self.storage = storage
        self.item_sizes: dict[str, int] = {}

    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core", "numpy.core")
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {key}")
        return _ALLOWED[key]

    def persistent_load(self, reference: Any) -> np.ndarray | None:
        _, dtype, key, *_ = reference
        self.item_sizes[key] = dtype.itemsize
        content = self.storage(key)
        return None if content is None else content.view(dtype)


def read_pickle(path: Path) -> dict[str, Any]:
    """A dict that `np.save`, `pickle.dump` or `torch.save` wrote. Tensors are memory-mapped."""
    with path.open("rb") as file:
        try:
            content = _load(file, np.asarray(np.memmap(path, np.uint8, "r")), path)
            return dict(content.item() if isinstance(content, np.ndarray) else content)
        except (MemoryError, InputError):
            raise
        except Exception as error:  # a damaged pickle can raise anything
            raise InputError(
                f"Cannot load {path} as plain data: {error}. Get it again from its source."
            ) from error


def _load(file: io.BufferedReader, whole: np.ndarray, path: Path) -> Any:
    if (found := format_of(file, path)) == "zip":
        archive = zipfile.ZipFile(file)
        # What is stored as it is gets memory-mapped, at any size.
        packed = [e for e in archive.infolist() if e.compress_type != zipfile.ZIP_STORED]
        require_unpackable(sum(entry.file_size for entry in packed), len(whole), path)
        return _load_torch_archive(archive, whole)
    if found == "npy":
        np.lib.format.read_magic(file)
        if not np.lib.format.read_array_header_1_0(file)[2].hasobject:
            raise ValueError("it is a bare array, without ch_names and times")
    first = _DataOnly(file).load()
    is_old_torch = isinstance(first, int) and first == _OLD_TORCH_MAGIC
    return _load_old_torch(file, whole) if is_old_torch else first


def _load_torch_archive(archive: zipfile.ZipFile, whole: np.ndarray) -> Any:
    root = archive.namelist()[0].partition("/")[0]

    def storage(key: str) -> np.ndarray:
        entry = archive.getinfo(f"{root}/data/{key}")
        if entry.compress_type != zipfile.ZIP_STORED:
            return np.frombuffer(archive.read(entry), np.uint8)
        name_and_extra = struct.unpack_from("<HH", whole.data, entry.header_offset + 26)
        return whole[entry.header_offset + 30 + sum(name_and_extra) :][: entry.file_size]

    return _DataOnly(archive.open(f"{root}/data.pkl"), storage).load()


def _load_old_torch(file: IO[bytes], whole: np.ndarray) -> Any:
    """Pickles of a version, a platform, the content and its keys; then a count and bytes a key."""
    _DataOnly(file).load()
    _DataOnly(file).load()
    content_start, survey = file.tell(), _DataOnly(file)
    survey.load()
    keys, storages = _DataOnly(file).load(), {}
    end = file.tell()
    for key in keys:
        start = end + 8
        end = start + struct.unpack_from("<Q", whole.data, end)[0] * survey.item_sizes[key]
        storages[key] = whole[start:end]
    file.seek(content_start)
    return _DataOnly(file, storages.__getitem__).load()
