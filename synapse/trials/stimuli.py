"""Telling which trials showed the same thing, however it was named, or if it was not."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol
from unicodedata import normalize

_PICTURE_SUFFIX = re.compile(r"\.(jpe?g|png|bmp|gif|tiff?|webp|avi|mp4|wav)$", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0*)?")

# What tells a class's caption from a picture's. See `class_captions`.
CLASS_TRIALS = 20
_CLASS_SHARE = 0.05
_FEW_CAPTIONS = 3
_FEW_CAPTIONS_TRIALS = 4

Key = tuple[str, ...]  # a name's folders, then the name


class Shown(Protocol):
    @property
    def stimulus(self) -> str | None: ...
    @property
    def reference(self) -> str | None: ...
    @property
    def true_label(self) -> str | None: ...


def without_suffix(name: str) -> str:
    return _PICTURE_SUFFIX.sub("", name)


@lru_cache(maxsize=1 << 16)
def stimulus_key(name: str) -> Key:
    """What spellings share: ``Dog 01.JPG`` and ``dog_01``, or ``007`` and ``7.0``."""
    text = without_suffix(normalize("NFC", name).strip().casefold())
    if number := _WHOLE_NUMBER.fullmatch(text):
        return (number[1],)
    parts = re.split(r"[/\\]", re.sub(r"[\s_-]+", "_", text))
    return tuple(part for part in parts if part.strip(".")) or (text,)


def same_stimulus(first: str, second: str) -> bool:
    """``images/dog.jpg`` is ``dog``, but ``dog/1.jpg`` is not ``cat/1.jpg``."""
    return _agree(stimulus_key(first), stimulus_key(second))


def _agree(first: Key, second: Key) -> bool:
    return all(a == b for a, b in zip(reversed(first), reversed(second), strict=False))


class StimulusNames:
    """A list of names, searched by any spelling."""

    def __init__(self, names: Iterable[str | None]) -> None:
        self._rows: dict[str, dict[Key, list[int]]] = defaultdict(dict)
        self._spellings: dict[Key, str] = {}
        for row, name in enumerate(names):
            if name:
                key = stimulus_key(name)
                self._rows[key[-1]].setdefault(key, []).append(row)
                self._spellings[key] = min(name, self._spellings.get(key, name))

    def rows(self, name: str) -> list[int]:
        """The positions at which this stimulus stands."""
        return [row for key in self._keys(name) for row in self._rows[key[-1]][key]]

    def first_spelling(self, name: str) -> str:
        """One spelling for all of a listed name's, whatever the order of the list."""
        return self._spellings[min(self._keys(name), key=len)]

    def _keys(self, name: str) -> list[Key]:
        key = stimulus_key(name)
        return [other for other in self._rows.get(key[-1], ()) if _agree(key, other)]


def caption_key(caption: str) -> str:
    return " ".join(caption.casefold().rstrip(". \n").split())


def class_captions(captions: Iterable[tuple[str, str | None]]) -> set[str]:
    """The keys of those (caption, true label) pairs that name a class, not one picture.

    Many trials have such a caption, and a good share of all trials have its wording, give or take
    their label. Every decoder may know it, so it gives no trial away.
    """
    uses, wordings = Counter[str](), {}
    for (caption, label), count in Counter(captions).items():
        uses[key := caption_key(caption)] += count
        wordings[key] = key.replace(caption_key(label or "").replace("_", " "), "")
    if len(uses) <= _FEW_CAPTIONS:
        return {key for key, count in uses.items() if count >= _FEW_CAPTIONS_TRIALS}
    common = {key: count for key, count in uses.items() if count >= CLASS_TRIALS}
    worded = Counter[str]()
    for key, count in common.items():
        worded[wordings[key]] += count
    least = _CLASS_SHARE * uses.total()
    return {key for key in common if worded[wordings[key]] >= least}


def stimuli_of(trials: Sequence[Shown]) -> list[str | None]:
    """One name for each trial's stimulus. A caption stands in for a missing one, unless a class's.

    This reads the truth, so it serves to split and to score trials, and never to decode them.
    """
    names = StimulusNames(trial.stimulus for trial in trials)
    stated = [names.first_spelling(trial.stimulus) if trial.stimulus else None for trial in trials]
    if all(stated):
        return stated
    captions = [caption_key(trial.reference or "") for trial in trials]
    classes = class_captions((t.reference, t.true_label) for t in trials if t.reference) | {""}
    # A caption goes by the name of a stimulus that has it, or else by its own text.
    named = dict(sorted(zip(captions, (t.reference or "" for t in trials), strict=True)))
    named |= sorted((c, name) for c, name in zip(captions, stated, strict=True) if name)
    return [
        name or (None if caption in classes else named[caption])
        for name, caption in zip(stated, captions, strict=True)
    ]
