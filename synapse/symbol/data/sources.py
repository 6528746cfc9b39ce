"""What DATA may be: a caption file, a folder, an archive of one, or a trials file. No torch."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from synapse.errors import InputError
from synapse.learning.checkpoints import fingerprint
from synapse.settings import Settings
from synapse_common.atomic import writing
from synapse_common.formats import format_of, suffix_of
from synapse_common.limits import limited_lines
from synapse_common.tables import open_bytes

CAPTION_SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".json", ".jsonl", ".token"})
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".zip")


def cache_folder() -> Path:
    """Where unpacked archives and extracted features are kept. It is safe to delete."""
    return Settings.load().home / "symbol-cache"


@contextmanager
def cache_entry(path: Path) -> Iterator[Path]:
    """A scratch path to write, which becomes `path` once whole, whoever else is writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        if not path.is_dir():
            Path(scratch, path.name).replace(path)


def file_stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """What changes when one of the files does, without reading them."""
    return [(str(file.absolute()), (s := file.stat()).st_size, s.st_mtime_ns) for file in files]


def model_stamp(name: str) -> object:
    """What identifies a Hugging Face model in the cache: its name, or its folder's files."""
    return file_stamps(sorted(Path(name).iterdir())) if Path(name).is_dir() else name


def holds_trials(path: Path) -> bool:
    """Whether `path` holds arrays, or rows with a `latent` field on the first line."""
    if not path.is_file() or _is_archive(path):
        return False
    with open_bytes(path) as stream:
        if suffix_of(path) in (".jsonl", ".csv", ".tsv"):
            line = next(limited_lines(stream, path), b"").lower()
            return b"latent" in line and b"reference" in line
        return format_of(stream, path) in ("zip", "parquet")


def unpacked(path: Path) -> Path:
    """`path` itself, or the contents of the archive that it is, or that is its only corpus."""
    archives = [path] if _is_archive(path) else []
    if path.is_dir() and not any(_may_hold_captions(entry) for entry in path.iterdir()):
        archives = sorted(filter(_is_archive, path.iterdir()))
    if not archives:
        return path
    folder = cache_folder() / "archives" / fingerprint(file_stamps(archives))
    if not folder.is_dir():
        with cache_entry(folder) as scratch:
            for archive in archives:
                _unpack(archive, scratch)
    return folder


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES) and path.is_file()


def _may_hold_captions(path: Path) -> bool:
    visible = not path.name.lower().startswith((".", "readme", "license"))
    return visible and (path.is_dir() or path.suffix in CAPTION_SUFFIXES)


def _unpack(archive: Path, folder: Path) -> None:
    try:
        if archive.suffix.lower() == ".zip":
            shutil.unpack_archive(archive, folder, "zip")
        else:
            shutil.unpack_archive(archive, folder, "tar", filter="data")
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"Cannot unpack {archive} ({error}). Download it again.") from error
