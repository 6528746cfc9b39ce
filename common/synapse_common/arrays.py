"""NumPy's files, measured from their headers before anything is unpacked."""

import io
import math
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO

from synapse_common.errors import InputError
from synapse_common.tables import seekable

if TYPE_CHECKING:
    import zipfile

MAX_UNPACKED_BYTES = 32 << 30  # all ten subjects of THINGS-EEG2, averaged, take 10 GiB
MAX_COMPRESSION = 100  # real signals barely compress, while zeros reach a thousand
ANY_COMPRESSION_BYTES = 256 << 20
ROW_BYTES = 256  # a row costs this much as a trial, however little it holds


def require_unpackable(size: int, packed: int, path: Path | str) -> None:
    """Refuse a file of `packed` bytes that would take `size` bytes of memory, past the limits."""
    if Path(path).is_file():  # it is smaller still if it is gzipped
        packed = min(packed, Path(path).stat().st_size)
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. Split it into several files."
        )
    if size > max(ANY_COMPRESSION_BYTES, MAX_COMPRESSION * packed):
        raise InputError(
            f"{path} unpacks from {packed:,} bytes to {size / 2**20:,.0f} MiB. Above "
            f"{ANY_COMPRESSION_BYTES >> 20} MiB, the limit is {MAX_COMPRESSION} times a file's "
            "size. If it is sound, save it without compression, as np.savez does."
        )


def read_arrays(stream: io.BufferedReader, path: Path | str) -> dict[str, Any]:
    """The arrays of an open NPZ file."""
    return unpack_arrays(seekable(stream), path)


def unpack_arrays(file: BinaryIO, path: Path | str) -> dict[str, Any]:
    """`read_arrays` for a `seekable` file. Nothing is unpickled, since that can run code."""
    import zipfile
    import zlib

    import numpy as np

    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip
            _measure_npz(archive.zip, file.seek(0, io.SEEK_END), path)
            arrays = dict(archive)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(
            f"{path} is truncated, damaged or not NPZ. Write it with np.savez(path, name=array)."
        ) from error
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Split it into several files.") from None
    return {n: np.strings.decode(a) if a.dtype.kind == "S" else a for n, a in arrays.items()}


def unpack_array(file: BinaryIO, path: Path | str) -> Any:
    """The array of a `seekable` NPY file."""
    import numpy as np

    size, rows = _measure_npy(file, path)
    if size > (packed := file.seek(0, io.SEEK_END)):
        raise EOFError
    require_unpackable(size + rows * ROW_BYTES, packed, path)
    file.seek(0)
    array = np.load(file, allow_pickle=False)
    return np.strings.decode(array) if array.dtype.kind == "S" else array


def _measure_npy(file: IO[bytes], path: Path | str) -> tuple[int, int]:
    """The bytes and the rows that its header states."""
    from numpy.lib import format as npy

    is_first = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} holds Python objects, which are unsafe to load. "
            "Save text as np.array(values, dtype=str), and numbers as floats."
        )
    return abs(math.prod(shape)) * max(dtype.itemsize, 1), max((0, *shape[:1]))


def _measure_npz(archive: "zipfile.ZipFile", packed: int, path: Path | str) -> None:
    members = archive.infolist()
    if not all(member.filename.endswith(".npy") for member in members):
        raise InputError(
            f"{path} is an archive of other files, not NPZ. Unpack it, and give one of them."
        )
    require_unpackable(sum(member.file_size for member in members), packed, path)
    size, rows, is_cut_short = 0, 0, False
    for member in members:
        with archive.open(member) as file:
            stated, length = _measure_npy(file, path)
        size, rows = size + stated, max(rows, length)
        is_cut_short |= stated > member.file_size
    require_unpackable(size + rows * ROW_BYTES, packed, path)
    if is_cut_short:
        raise EOFError
