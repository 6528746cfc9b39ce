"""The exemplar index: add captioned trials, and look up the nearest."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypedDict

import numpy as np

from synapse.errors import InputError, needs_extra
from synapse.exemplars.catalog import NEIGHBOURS, NOTHING_INDEXED, Catalog, Found
from synapse.exemplars.entries import GIVEN, Entry, latent_digest, unit_latent
from synapse.exemplars.store import Change, ExemplarStore, VersionGoneError
from synapse.records import Exemplar
from synapse.settings import Settings
from synapse.trials import Trial, TrialLike, as_trial
from synapse.trials.batches import listed
from synapse.trials.ids import id_of, with_ids
from synapse_common.atomic import writing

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
    """Captioned trials in Qdrant, and the lookup of the nearest (equation 5).

    Thread-safe. Any number of processes may read while one adds, and each sees the addition.
    Every method raises a `StoreError` if the index is unreachable, damaged or of a newer format.

    Args:
        settings: `qdrant_url` selects a server. Without it, the index is embedded in `home`.

    Example:
        >>> index = ExemplarIndex(Settings.load())
        >>> index.add(read_trials("train.npz"))
        >>> exemplars = index.lookup(read_trials("test.npz"), 2)
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._store = _open_store(settings)
        self._pinned: ContextVar[list[Catalog | None]] = ContextVar("pinned")

    def add(
        self, trials: Iterable[TrialLike], *, update: bool = False, replace: bool = False
    ) -> IndexReport:
        """Index each trial's `reference` under its latent and `true_label`: all of them, or none.

        Args:
            trials: Those without a `reference` are skipped.
            update: Overwrite a trial that is already indexed with other content.
            replace: Make these trials the whole index.

        Returns:
            How many trials were added, updated, unchanged and skipped.

        Raises:
            InputError: No trial has a caption, a latent does not fit the index, or a trial is
                indexed with other content and `update` is off.
        """
        from filelock import FileLock

        given = with_ids([as_trial(trial) for trial in listed(trials)])
        captioned = [trial for trial in given if (trial.reference or "").strip()]
        if not captioned:
            raise InputError("No trial has a `reference`, the caption that the index stores.")
        home = self.settings.home
        with writing(home):
            home.mkdir(parents=True, exist_ok=True)
            turn = FileLock(home / "exemplars.lock").acquire()
        with turn, self._store.locked():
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
                self._store.write(Change(entries, dimension, written, base))
        unchanged = len(captioned) - added - len(revised)
        return IndexReport(added, len(revised), unchanged, len(given) - len(captioned))

    def lookup(self, trials: Sequence[Trial], count: int) -> list[list[Exemplar]]:
        """Find each trial's exemplars, among those that the leak guard lets it see.

        Args:
            trials: Each is looked up by its latent, or else by its `label`.
            count: The most exemplars that a trial gets.

        Returns:
            For each trial, exemplars with distinct captions, best first and ties by id.

        Raises:
            InputError: A latent is not finite, or is of another size or encoder than the index.
        """
        return [found.exemplars for found in self.search(trials, count, neighbours=0)]

    def search(
        self, trials: Sequence[Trial], count: int, neighbours: int = NEIGHBOURS
    ) -> list[Found]:
        """Do as `lookup` does, and find the `consensus` decoder's neighbours in the same search.

        Args:
            trials: As for `lookup`.
            count: As for `lookup`.
            neighbours: How many of the nearest rows of the catalog to keep.

        Returns:
            For each trial, its exemplars and its neighbours.
        """
        while True:
            catalog = self.catalog() or NOTHING_INDEXED
            try:
                return catalog.search(catalog.queries(trials), count, neighbours)
            except VersionGoneError:
                if self.catalog() is catalog:  # pinned
                    raise

    def catalog(self) -> Catalog | None:
        """Return the current or pinned version of the index, or None when nothing is indexed."""
        pinned = self._pinned.get([])
        return pinned[0] if pinned else self._store.read()

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Keep this thread or task to the index as it is now, for the length of a `with` block.

        Raises:
            StoreError: From a lookup in the block, if a server's index was updated or replaced.
        """
        token = self._pinned.set([self.catalog()])
        try:
            yield
        finally:
            self._pinned.reset(token)

    def summary(self) -> IndexSummary | None:
        """Return where the index is and what it holds, or None when nothing is indexed."""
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
        """Check every byte for damage. Return False if there are no checksums to go by."""
        return self._store.verify()

    def close(self) -> None:
        """Release the shard, or the connection to the server."""
        self._store.close()


def _open_store(settings: Settings) -> ExemplarStore:
    if settings.qdrant_url:
        with needs_extra("qdrant"):
            from synapse.exemplars.server import ServerStore

        return ServerStore(settings)
    from synapse.exemplars.embedded import EmbeddedStore

    return EmbeddedStore(settings.home / "exemplars", settings.exact_search)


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
