"""Captions as the field shares them: COCO's result and annotation files, and plain maps."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import orjson

from synapse.errors import InputError
from synapse.records import Record
from synapse.runs import read_run
from synapse.runs.reading import as_record
from synapse.trials import fields
from synapse.trials.columns import gather_numbered
from synapse.trials.references import captions
from synapse.trials.stimuli import StimulusNames
from synapse_common.formats import read_rows, suffix_of
from synapse_common.limits import read_whole
from synapse_common.tables import name_key, open_bytes
from synapse_ingest.captions.formats import IMAGE_COLUMNS, read_caption_file

ReferencesLike = str | os.PathLike[str] | Mapping[Any, Any]

_NAMES = (*IMAGE_COLUMNS, "id")
_TEXTS = ("references", "reference", "caption")
_RECORD_FIELDS = {name_key(name) for name in ("caption", "reference", "references", "label")}


def read_records(path: Path) -> list[Record]:
    """A run's records, from COCO's results, a map from id to caption, or as `read_run` reads."""
    document = _json_document(path)
    if isinstance(document, dict) and {"annotations", "images"} & document.keys():
        raise InputError(f"{path} holds references, not results. Give it as --references.")
    if isinstance(document, dict):
        if nested := [name for name, texts in document.items() if isinstance(texts, dict)]:
            raise InputError(
                f"{path} is no run, nor a map from id to caption: see {nested[0]!r:.60}. Give what "
                "`synapse decode` wrote as its output."
            )
        rows = [{"id": name, "caption": _only(path, name, t)} for name, t in document.items()]
    elif document and all(isinstance(row, dict) and "image_id" in row for row in document):
        rows = document
    else:
        return read_run(path)
    return [as_record(row, f"{path}, record {number}") for number, row in enumerate(rows, 1)]


class References:
    """Reference captions, by the name or the id of a picture or trial."""

    def __init__(self, name: str, named: Iterable[tuple[Any, Any]]) -> None:
        """From (name, a caption or a list of them) pairs, in which a name may come again."""
        self.name = name
        self._texts = defaultdict[str, list[str]](list)
        with fields.located(name):
            for key, texts in named:
                if not fields.is_missing(key) and (found := captions(_plain(texts), "reference")):
                    self._texts[fields.text(key, "a name").strip()] += found
        if not self._texts:
            raise InputError(f"{name} holds no references with an id or a stimulus beside them.")

    @classmethod
    def read(cls, source: ReferencesLike) -> Self:
        if isinstance(source, Mapping):
            return cls("the references", source.items())
        return cls(os.fspath(source), _named_captions(Path(source)))

    def added_to(self, records: Sequence[Record], run: str) -> list[Record]:
        """The records with these references in place of their own, found by stimulus or by id.

        One field must find them all: ids that match only in part are another set's.
        """
        tried = []
        for field in ("stimulus", "image_id", "id"):
            names = [record.get(field) for record in records]
            found = [None if n is None else self._find(fields.text(n, field)) for n in names]
            if all(found):
                return [
                    record | {"reference": texts[0], "references": texts}
                    for record, texts in zip(records, filter(None, found), strict=True)
                ]
            lacking = [name for name, texts in zip(names, found, strict=True) if not texts]
            tried.append((len(lacking), lacking[0] is None, f"{field} {lacking[0]!r:.60}"))
        count, unnamed, first = min(tried)
        which = "They have no id or stimulus" if unnamed else f"The first has the {first}"
        raise InputError(
            f"{self.name} has no reference for {count:,} of the {len(records):,} trials of {run}. "
            f"{which}, and its own names are like {next(iter(self._texts))!r:.60}."
        )

    def _find(self, name: str) -> list[str] | None:
        if name in self._texts:
            return _without_repeats(self._texts[name])
        names = (self._names[row] for row in self._spellings.rows(name))
        found = {tuple(_without_repeats(self._texts[name])) for name in names}
        return list(found.pop()) if len(found) == 1 else None

    @cached_property
    def _names(self) -> list[str]:
        return list(self._texts)

    @cached_property
    def _spellings(self) -> StimulusNames:
        return StimulusNames(self._names)


def _named_captions(path: Path) -> list[tuple[Any, Any]]:
    """COCO's captions go by the picture's id and by its file's name, and a row's by all it has."""
    document = _json_document(path)
    if isinstance(document, dict) and "annotations" in document:
        try:
            files = {image["id"]: image.get("file_name") for image in document.get("images", ())}
            notes = [(note["image_id"], note["caption"]) for note in document["annotations"]]
            return notes + [(files.get(number), text) for number, text in notes]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{path} has annotations that lack an image_id or a caption. Give COCO's "
                "captions file, not its instances."
            ) from error
    if isinstance(document, dict) and "images" not in document:
        return list(document.items())
    if isinstance(document, dict) or suffix_of(path) in (".txt", ".token"):
        return [(caption.image, caption.text) for caption in read_caption_file(path)]
    with open_bytes(path) as stream:
        rows = read_rows(stream, path, (*_NAMES, *_TEXTS), gather_numbered)
        records: list[Any] = [as_record(row, f"{path}, line {number}") for number, row in rows]
    # In a run, `caption` is what was decoded.
    texts = _TEXTS[:2] if any("reference" in record for record in records) else _TEXTS
    return [
        (record.get(name), next(filter(None, map(record.get, texts)), []))
        for record in records
        for name in _NAMES
    ]


def _json_document(path: Path) -> dict[str, Any] | list[Any] | None:
    """What a ``.json`` file holds, unless that is JSON Lines or a single record."""
    if suffix_of(path) != ".json":
        return None
    with open_bytes(path) as stream, suppress(orjson.JSONDecodeError):
        document = orjson.loads(read_whole(stream).getvalue().decode("utf-8-sig"))
        if isinstance(document, dict) and _RECORD_FIELDS.isdisjoint(map(name_key, document)):
            return document
        return document if isinstance(document, list) else None
    return None


def _plain(texts: Any) -> Any:
    """pycocoevalcap's maps hold ``[{"caption": ...}]``."""
    if isinstance(texts, list):
        return [text.get("caption") if isinstance(text, dict) else text for text in texts]
    return [] if texts is None else texts


def _only(path: Path, name: str, texts: Any) -> Any:
    if isinstance(texts := _plain(texts), list) and len(texts) > 1:
        raise InputError(
            f"{path} has {len(texts):,} captions for {name!r:.60}, and a run has one. If they are "
            "references, give the file as --references."
        )
    return next(iter(texts), None) if isinstance(texts, list) else texts


def _without_repeats(texts: list[str]) -> list[str]:
    """A table of trials repeats a picture's references whole, once for each trial of it."""
    if len(set(texts)) == len(texts):
        return texts
    counts = Counter(texts)
    times = math.gcd(*counts.values())
    return [text for text, count in counts.items() for _ in range(count // times)]
