"""The exemplar index: add captioned trials, and look up the nearest."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypedDict

import numpy as np

from synapse.errors import InputError, needs_extra
from synapse.exemplars.catalog import Catalog, Query
from synapse.exemplars.entries import GIVEN, Entry, latent_digest, unit_latent
from synapse.exemplars.store import Change, ExemplarStore
from synapse.records import Exemplar, Identity
from synapse.settings import Settings
from synapse.trials import Trial, TrialLike, as_trial
from synapse.trials.ids import id_of, with_ids

MAX_CAPTION_LENGTH = 2000
MAX_DIMENSION = 65_536  # Qdrant's limit


class IndexSummary(TypedDict):
    location: str
    count: int
    dimension: int | None  # None when no trial has a latent
    fingerprint: str
    encoder_id: str | None  # "given" where the latents name none; None where it is not known


class IndexReport(NamedTuple):
    """What became of the trials that were given."""

    added: int
    updated: int
    unchanged: int
    without_caption: int


class ExemplarIndex:
    """Thread-safe. Any number of processes may read while one adds, and each sees the addition."""

    def __init__(self, settings: Settings, store: ExemplarStore | None = None) -> None:
        self._home = settings.home
        self._store = store or _open_store(settings)
        self._thread = threading.local()

    def add(
        self, trials: Iterable[TrialLike], *, update: bool = False, replace: bool = False
    ) -> IndexReport:
        """Index each trial's `reference` under its latent and `true_label`.

        A trial that is already indexed with other content is refused, unless `update` lets it
        overwrite the old one. With `replace`, these trials become the whole index.
        """
        from filelock import FileLock

        given = with_ids([as_trial(trial) for trial in trials])
        captioned = [trial for trial in given if (trial.reference or "").strip()]
        if not captioned:
            raise InputError("No trial has a `reference`, the caption that the index stores.")
        self._home.mkdir(parents=True, exist_ok=True)
        with FileLock(self._home / "exemplars.lock"):
            stored = self._store.read()  # refuses a newer format, even to replace it
            base = None if replace else stored
            known = {entry.key: entry for entry in base.entries} if base else {}
            if base:
                base.require_encoder(trial.encoder_id for trial in captioned)
            latents, dimension = _entries(captioned, base.dimension if base else None)
            written = {e: unit for e, unit in latents.items() if known.get(e.key) != e}
            revised = [e for e in written if known.get(e.key, e).content != e.content]
            if revised and not update:
                raise InputError(
                    f"Trial {revised[0].id} is already indexed with another caption, label or "
                    f"latent ({len(revised):,} in all), so nothing was added. Give new trials "
                    "new ids, or pass --update to overwrite the old ones."
                )
            added = sum(entry.key not in known for entry in written)
            if written:
                merged = known | {entry.key: entry for entry in written}
                entries = [merged[key] for key in sorted(merged)]
                if base and base.dimension != dimension:  # the first latents fix the size
                    base, written = None, dict.fromkeys(entries) | written
                self._store.write(Change(entries, dimension, written, base))
        unchanged = len(captioned) - added - len(revised)
        return IndexReport(added, len(revised), unchanged, len(given) - len(captioned))

    def lookup(self, trials: Sequence[Trial], count: int) -> list[list[Exemplar]]:
        """Up to `count` exemplars for each trial, as `Catalog.lookup` chooses them."""
        if (catalog := self.catalog()) is None:
            return [[] for _ in trials]
        return catalog.lookup(guarded(catalog, trials), count)

    def catalog(self) -> Catalog | None:
        """All that is indexed at this moment, or None."""
        held: list[Catalog | None] = getattr(self._thread, "held", [])
        return held[0] if held else self._store.read()

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Meanwhile this thread reads the index as it is now, whatever is added to it."""
        before = getattr(self._thread, "held", [])
        self._thread.held = [self.catalog()]
        try:
            yield
        finally:
            self._thread.held = before

    def summary(self) -> IndexSummary | None:
        """Where the index is and what it holds, or None when nothing is indexed."""
        catalog = self.catalog()
        if catalog is None:
            return None
        encoder_id, *others = catalog.encoder_ids or [GIVEN]
        return IndexSummary(
            location=self._store.location,
            count=len(catalog.entries),
            dimension=catalog.dimension,
            fingerprint=catalog.fingerprint,
            encoder_id=None if others else encoder_id,
        )

    def verify(self) -> bool:
        """Check every byte, and raise a `StoreError` at damage. False if there are no checksums."""
        return self._store.verify()

    def close(self) -> None:
        self._store.close()


def guarded(catalog: Catalog, trials: Sequence[Trial]) -> list[Query]:
    """The trials as queries, each kept from the rows that would give it away."""
    catalog.require_encoder(trial.encoder_id for trial in trials if trial.latent is not None)
    return [
        Query(trial.id, trial.latent, trial.label, catalog.guard.hidden_from(Identity.of(trial)))
        for trial in trials
    ]


def _open_store(settings: Settings) -> ExemplarStore:
    if settings.qdrant_url:
        with needs_extra("qdrant"):
            from synapse.exemplars.server import ServerStore

        return ServerStore.connect(settings)
    from synapse.exemplars.embedded import EmbeddedStore

    return EmbeddedStore(settings.home / "exemplars")


def _entries(
    trials: Sequence[Trial], dimension: int | None
) -> tuple[dict[Entry, np.ndarray | None], int | None]:
    """Each distinct trial as an entry with its unit latent, and the size that the latents share."""
    if len({trial.encoder_id for trial in trials} - {None}) > 1:
        raise InputError("These latents come from several encoders. An index holds those of one.")
    latents: dict[Entry, np.ndarray | None] = {}
    by_key: dict[tuple[str, str, str], Entry] = {}
    for trial in trials:
        unit = None
        if trial.latent is not None:
            unit = unit_latent(trial.latent, dimension, trial.id)
            dimension = len(unit)
        entry = _entry(trial, unit)
        if by_key.setdefault(entry.key, entry) != entry:
            raise InputError(f"Two different trials have the id {entry.id}. Give each its own.")
        latents[entry] = unit
    return latents, dimension


def _entry(trial: Trial, unit: np.ndarray | None) -> Entry:
    caption = " ".join((trial.reference or "").split())
    if len(caption) > MAX_CAPTION_LENGTH:
        raise InputError(
            f"The reference of trial {trial.id} has {len(caption):,} characters; "
            f"the limit for a caption is {MAX_CAPTION_LENGTH:,}."
        )
    if unit is None and trial.eeg is not None:
        raise InputError(f"Trial {trial.id} has raw EEG and no latent. Pass --frontend DIR.")
    if unit is not None and len(unit) > MAX_DIMENSION:
        raise InputError(
            f"Trial {trial.id} has a latent of size {len(unit):,}; the limit is {MAX_DIMENSION:,}."
        )
    digest = None if unit is None else latent_digest(unit)
    about = trial.stimulus, trial.subject, caption, trial.true_label
    return Entry(id_of(trial), *about, digest, digest and (trial.encoder_id or GIVEN))
