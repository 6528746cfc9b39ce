"""What the index needs from a Qdrant back end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol
from uuid import NAMESPACE_OID, uuid5

import numpy as np

from synapse.exemplars.catalog import Catalog
from synapse.exemplars.entries import Entry
from synapse_common.progress import in_steps

FORMAT = 2
VECTOR = "latent"  # named, because a point may then go without one
_NUMBERS_A_REQUEST = 500_000  # about 10 MB of JSON; a server refuses over 32 MiB

Point = tuple[str, dict[str, Any], dict[str, Any]]  # id, vectors, payload


def point_id(entry: Entry) -> str:
    """Qdrant's id for a trial: writing a trial again overwrites it."""
    return str(uuid5(NAMESPACE_OID, ascii(entry.key)))


@dataclass(frozen=True)
class Change:
    """The step from one version of the index to the next."""

    entries: Sequence[Entry]  # all of the next version, in order
    dimension: int | None
    written: dict[Entry, np.ndarray | None]  # those to store, each with its unit latent (d,)
    base: Catalog | None  # holds the rest; None when `written` is everything

    def points(
        self, pack: Callable[[np.ndarray], Any] = np.ndarray.tolist
    ) -> Iterator[list[Point]]:
        """What is to be stored, a request at a time, with each latent as `pack` gives it."""
        size = max(1, _NUMBERS_A_REQUEST // max(self.dimension or 0, 500))
        for batch in in_steps("Indexing", list(self.written.items()), size):
            yield [
                (point_id(entry), {} if unit is None else {VECTOR: pack(unit)}, entry._asdict())
                for entry, unit in batch
            ]


class ExemplarStore(Protocol):
    location: str

    def read(self) -> Catalog | None:
        """The current version, if there is one. Cheap while nothing has changed."""

    def write(self, change: Change) -> None:
        """Store the change. However this ends, no trial that was stored before is lost."""

    def verify(self) -> bool:
        """Raise a `StoreError` if any file is damaged. False if there is no checksum to go by."""

    def close(self) -> None: ...
