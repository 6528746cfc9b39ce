"""What the index needs from a Qdrant back end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from synapse.errors import StoreError
from synapse.exemplars.catalog import Catalog
from synapse.exemplars.entries import Entry
from synapse.exemplars.search import NUMBERS_A_REQUEST
from synapse_common.progress import in_steps

FORMAT = 3  # points are numbered; before, their ids were UUIDs
VECTOR = "latent"  # named, because a point may then go without one

Point = tuple[int, dict[str, Any], dict[str, Any]]  # id, vectors, payload


class VersionGoneError(StoreError):
    """The version that a reader was searching has given way to another."""


@dataclass(frozen=True)
class Change:
    """The step from one version of the index to the next."""

    entries: Sequence[Entry]  # all of the next version, in order
    dimension: int | None
    written: dict[Entry, np.ndarray | None]  # the new ones, each with its unit latent (d,)
    base: Catalog | None  # holds the rest

    def points(
        self, entries: Sequence[Entry], first_id: int, pack: Callable[[np.ndarray], Any]
    ) -> Iterator[list[Point]]:
        """`entries` as points, a request at a time, with each latent as `pack` gives it."""
        base = self.base
        id_of = dict(zip(base.entries, base.ids, strict=True)) if base else {}
        size = NUMBERS_A_REQUEST // max(self.dimension or 0, 500)
        for batch in in_steps("Indexing", list(enumerate(entries, first_id)), size):
            units = {e: self.written.get(e) for _, e in batch if e.latent_digest}
            if base and (kept := [entry for entry, unit in units.items() if unit is None]):
                units.update(zip(kept, base.points.latents([id_of[e] for e in kept]), strict=True))
            vectors = {e: {VECTOR: pack(unit)} for e, unit in units.items() if unit is not None}
            yield [(point, vectors.get(entry, {}), entry._asdict()) for point, entry in batch]


class ExemplarStore(Protocol):
    location: str

    def read(self) -> Catalog | None:
        """The current version, if there is one. Cheap while nothing has changed."""

    def locked(self) -> AbstractContextManager[object]:
        """Keeps out writers from other homes."""

    def write(self, change: Change) -> None:
        """Store all of the change or, however this ends, none of it."""

    def verify(self) -> bool:
        """Raise a `StoreError` if any file is damaged. False if there is no checksum to go by."""

    def close(self) -> None: ...
