"""Reading the pickles that data sets come in, without running code from them."""

import codecs
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from synapse.errors import InputError


def _from_buffer(buffer: bytes, dtype: np.dtype, shape: Any, order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


# Stand-ins for the few things that a pickle of NumPy values calls.
_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): None,  # only ever an argument of _reconstruct
    ("numpy", "dtype"): np.dtype,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: np.frombuffer(data, dtype)[0],
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin-1"),
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _ALLOWED[key]


def read_numpy_pickle(path: Path) -> dict[str, Any]:
    """A dict of NumPy values, whether `np.save`, `pickle.dump` or `torch.save` wrote it."""
    with path.open("rb") as file:
        try:
            content = _ArraysOnly(_pickle_within(file)).load()
            return dict(content.item() if isinstance(content, np.ndarray) else content)
        except MemoryError:
            raise
        except Exception as error:  # a damaged pickle can raise anything
            raise _refusal(path, str(error)) from error


def _pickle_within(file: IO[bytes]) -> IO[bytes]:
    start = file.read(6)
    file.seek(0)
    if start.startswith(b"PK"):
        archive = zipfile.ZipFile(file)
        return archive.open(f"{archive.namelist()[0].partition('/')[0]}/data.pkl")
    if start == np.lib.format.MAGIC_PREFIX:
        np.lib.format.read_magic(file)
        if not np.lib.format.read_array_header_1_0(file)[2].hasobject:
            raise ValueError("it is a bare array, without ch_names and times")
    return file


def read_torch_pickle(path: Path) -> Any:
    """What `torch.save` wrote, if only tensors and NumPy values. Memory-mapped if it can be."""
    import torch

    makers = [np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0]]
    allowed: list[Any] = [np.ndarray, np.dtype, *(getattr(np.dtypes, n) for n in np.dtypes.__all__)]
    for package in ("core", "_core"):  # NumPy 1 and 2
        allowed += [(maker, f"numpy.{package}.multiarray.{maker.__name__}") for maker in makers]  # type: ignore[union-attr]
    mmap = zipfile.is_zipfile(path)
    try:
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
    except pickle.UnpicklingError as error:
        raise _refusal(path, "it holds more than tensors and plain values") from error
    except (RuntimeError, EOFError, LookupError, ValueError) as error:
        raise _refusal(path, "it is truncated or is not a torch file") from error


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"Cannot load {path} as plain data: {reason}. Get it again from its source.")
