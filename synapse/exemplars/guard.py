"""The leak guard: the indexed trials from which a trial may learn nothing."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from synapse.exemplars.entries import Entry, latent_digest, rows_by, unit_latent
from synapse.records import Exposure, Identity
from synapse.trials import Trial
from synapse.trials.stimuli import (
    CLASS_TRIALS,
    StimulusNames,
    caption_key,
    class_captions,
    same_stimulus,
)

_SAME_LATENT = 0.99  # the cosine to a copy that was rounded, or encoded in another batch


class Guard:
    """Finds a trial in the index by what is known before decoding, never by its truth."""

    def __init__(
        self, entries: Sequence[Entry], dimension: int | None, latent: Callable[[int], np.ndarray]
    ) -> None:
        self._entries, self._dimension, self._latent = entries, dimension, latent

    def hidden_from(self, trial: Identity) -> set[int]:
        """The rows of the trial itself and of its stimulus.

        Where a stimulus has no name, the caption under which the trial is indexed stands for it.
        """
        hidden = self._itself(trial).union(*map(self._itself, trial.members))
        selves = [self._entries[row] for row in hidden]
        for name in {trial.stimulus, *(entry.stimulus for entry in selves)}:
            hidden.update(self._rows_of_stimulus(name) if name else ())
        twins = {(e.caption, e.stimulus is None) for e in map(self._entries.__getitem__, hidden)}
        for caption, unnamed in twins if self._has_unnamed else ():
            rows = self._rows_of_picture(caption)
            hidden.update(row for row in rows if unnamed or not self._entries[row].stimulus)
        return hidden

    def exposure(self, trial: Trial) -> Exposure | None:
        """Whether the guard left the trial's own caption in view. For scoring, not for decoding."""
        if not (rows := self._rows_of_picture(trial.reference or "")):
            return None
        visible = [self._entries[row] for row in set(rows) - self.hidden_from(Identity.of(trial))]
        if not visible:
            return None
        are_others = all(
            (trial.stimulus and entry.stimulus) or _differ(trial.true_label, entry.true_label)
            for entry in visible
        )
        return "other_stimulus" if are_others else "unnamed_stimulus"

    def _itself(self, trial: Identity) -> set[int]:
        unit = digest = None
        if trial.latent is not None and np.size(trial.latent) == self._dimension:
            unit = unit_latent(trial.latent, self._dimension, trial.id)
            digest = latent_digest(unit)

        def is_namesake(row: int) -> bool:
            """Files often count from 1, so an id is believed only if nothing speaks against it."""
            entry = self._entries[row]
            if unit is not None and entry.latent_digest:
                return entry.latent_digest == digest or self._latent(row) @ unit > _SAME_LATENT
            return not (
                _differ(trial.subject, entry.subject) or (trial.stimulus and entry.stimulus)
            )

        renamed = self._by_latent.get(digest, ()) if digest else ()
        return {
            *filter(is_namesake, self._by_id.get(trial.id or "", ())),
            *(row for row in renamed if not (trial.stimulus and self._entries[row].stimulus)),
        }

    def _rows_of_stimulus(self, name: str) -> Sequence[int]:
        """None if it is a class, given as a stimulus: a class that is missing gives itself away."""
        rows = self._by_stimulus.rows(name)
        if len(rows) < CLASS_TRIALS:
            return rows
        shown = {(self._entries[row].true_label, self._entries[row].caption) for row in rows}
        is_class = all(
            label and same_stimulus(label, name) and caption_key(caption) in self._classes
            for label, caption in shown
        )
        return () if is_class else rows

    def _rows_of_picture(self, caption: str) -> Sequence[int]:
        rows = self._by_caption.get(key := caption_key(caption), ())
        return () if len(rows) > 1 and key in self._classes else rows

    @cached_property
    def _has_unnamed(self) -> bool:
        return not all(entry.stimulus for entry in self._entries)

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        return rows_by(entry.id for entry in self._entries)

    @cached_property
    def _by_stimulus(self) -> StimulusNames:
        return StimulusNames(entry.stimulus for entry in self._entries)

    @cached_property
    def _by_latent(self) -> dict[str, list[int]]:
        return rows_by(entry.latent_digest for entry in self._entries)

    @cached_property
    def _by_caption(self) -> dict[str, list[int]]:
        return rows_by(caption_key(entry.caption) for entry in self._entries)

    @cached_property
    def _classes(self) -> set[str]:
        return class_captions((entry.caption, entry.true_label) for entry in self._entries)


def _differ(first: str | None, second: str | None) -> bool:
    """Whether both are known, and are not two spellings of one name."""
    return bool(first and second and not same_stimulus(first, second))
