"""An indexed trial, and the names that are derived from its content."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import orjson

from synapse.errors import InputError
from synapse.records import Exemplar

GIVEN = "given"  # the encoder of latents that came with their trials and name none


class Entry(NamedTuple):
    """An indexed trial, less its latent."""

    id: str
    stimulus: str | None
    subject: str | None
    caption: str
    true_label: str | None
    latent_digest: str | None
    encoder_id: str | None = None  # None without a latent, and in format 1

    @property
    def key(self) -> tuple[str, str, str]:
        """What makes it the same trial. Files often reuse ids, so the id alone does not."""
        return self.id, self.stimulus or "", self.subject or ""

    @property
    def content(self) -> tuple[str | None, ...]:
        """All that bears on a caption."""
        return self[:-1]

    def exemplar(self, score: float | None) -> Exemplar:
        return Exemplar(id=self.id, stimulus=self.stimulus, caption=self.caption, score=score)


def fingerprint(entries: Sequence[Entry]) -> str:
    """Names the content, whichever store holds it and in whatever order it arrived."""
    return sha256(orjson.dumps([entry.content for entry in entries])).hexdigest()[:16]


def unit_latent(latent: np.ndarray, dimension: int | None, trial: str | None) -> np.ndarray:
    """The latent (d,) of `trial` at length 1, checked against the `dimension` of the index."""
    latent = np.asarray(latent, dtype=np.float64).ravel()
    name = "The trial" if trial is None else f"Trial {trial}"
    if dimension not in (None, len(latent)):
        raise InputError(
            f"{name} has a latent of size {len(latent)}, but the index holds size {dimension}. "
            "Use one encoder for both, or start again with `synapse index --replace`."
        )
    length = np.sqrt(np.square(latent).sum())
    if not 0 < length < np.inf:
        raise InputError(f"{name} has a latent that is all zeros, NaN or infinite. Remove it.")
    return np.asarray(latent / length, dtype=np.float32)


def latent_digest(unit: np.ndarray) -> str:
    """Names a `unit_latent`."""
    return sha256(unit.tobytes()).hexdigest()[:16]


def rows_by(values: Iterable[str | None]) -> dict[str, list[int]]:
    """The positions at which each value stands."""
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if value:
            rows[value].append(row)
    return dict(rows)
