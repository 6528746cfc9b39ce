"""Features kept in a file for each picture or caption, so that a stopped extraction resumes."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from synapse.symbol.data.sources import cache_entry
from synapse_common.progress import in_steps

T = TypeVar("T", str, Path)
Extract = Callable[[list[T]], Sequence[np.ndarray | None]]


def cached(
    task: str, folder: Path, items: Sequence[T], extract: Extract[T], batch_size: int
) -> list[np.ndarray | None]:
    """The features of each text or file, by its content. None for one that cannot be read."""
    entries = [_entry(folder, item) for item in items]
    missing = {e: item for e, item in zip(entries, items, strict=True) if e and not e.exists()}
    for batch in in_steps(task, list(missing), batch_size) if missing else ():
        for entry, features in zip(batch, extract([missing[e] for e in batch]), strict=True):
            if features is not None:
                with cache_entry(entry) as scratch:
                    np.save(scratch, features)
    return [np.load(entry) if entry and entry.exists() else None for entry in entries]


def _entry(folder: Path, item: str | Path) -> Path | None:
    try:
        content = item.read_bytes() if isinstance(item, Path) else item.encode(errors="replace")
    except OSError:
        return None
    return folder / f"{hashlib.sha256(content).hexdigest()}.npy"
