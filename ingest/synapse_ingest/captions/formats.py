"""One reader for each layout in which caption corpora are published."""

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from synapse_common.errors import InputError
from synapse_common.formats import format_of, read_rows, suffix_of
from synapse_common.limits import limited_lines, read_whole
from synapse_common.tables import open_bytes

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
CAPTION_COLUMNS = ("caption", "reference", "comment", "text", "sentence", "description")
IMAGE_COLUMNS = ("image", "image_name", "file_name", "filename", "file", "stimulus", "image_id")

_TOKEN_LINE = re.compile(r'"?([^\s"].*?\S)#\d+"?(?:[\s,;](.*))?')


class Caption(NamedTuple):
    """A caption, with the name of its image and its split where the corpus states them."""

    image: str | None
    text: str
    split: str | None = None


def read_caption_file(path: Path) -> list[Caption]:
    """Every caption of a file, empty ones included."""
    if suffix_of(path) == ".json":
        return _read_json(path)
    with open_bytes(path) as stream:
        is_text = format_of(stream, path) == "text"
    if not is_text or suffix_of(path) in (".csv", ".tsv"):
        return _read_table(path)
    lines = [line for line in map(str.strip, read_lines(path)) if line]
    if any(map(_TOKEN_LINE.fullmatch, lines[:5])):
        matches = map(_TOKEN_LINE.fullmatch, lines)
        return [Caption(m[1], m[2] or "") if m else Caption(None, "") for m in matches]
    if any(map(_is_header, lines[:5])):
        return _read_table(path)
    return [Caption(None, line) for line in lines]


def read_beside_images(images: list[Path], folder: Path) -> list[Caption]:
    """The lines of `cat.txt` for each `cat.jpg`. A top folder such as `train` names the split."""
    return [
        Caption(name.as_posix(), line, name.parts[0] if split_named(name.parts[0]) else None)
        for image in images
        if image.with_suffix(".txt").is_file() and (name := image.relative_to(folder))
        for line in list(filter(str.strip, read_lines(image.with_suffix(".txt")))) or [""]
    ]


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, gzipped or not. Blank lines keep their place."""
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
        return [line.rstrip("\n") for line in limited_lines(text, path)]


def split_named(name: str) -> str | None:
    """``train``, ``dev`` or ``test``, for any of their usual names."""
    for split, pattern in [
        ("train", "train(ing)?|restval"),
        ("dev", "dev|val|valid|validation"),
        ("test", "test(ing|all)?"),
    ]:
        if re.fullmatch(pattern, name.strip().lower()):
            return split
    return None


def _is_header(line: str) -> bool:
    names = {name.strip(' "') for name in re.split(r"[,;|\t]", line.lower())}
    return not names.isdisjoint(CAPTION_COLUMNS) and not names.isdisjoint(IMAGE_COLUMNS)


def _read_table(path: Path) -> list[Caption]:
    with open_bytes(path) as stream:
        rows = read_rows(stream, path, (*CAPTION_COLUMNS, *IMAGE_COLUMNS, "split"))
        return _from_records(path, [row for _, row in rows])


def _from_records(path: Path, records: list[Any]) -> list[Caption]:
    fields = {name for record in records for name in record}
    text = next((name for name in CAPTION_COLUMNS if name in fields), None)
    image = next((name for name in IMAGE_COLUMNS if name in fields), None)
    if records and text is None:
        raise InputError(f"{path} has no caption column. Name one {' or '.join(CAPTION_COLUMNS)}.")
    return [
        Caption(
            _text(record.get(image)) or None, _text(caption), _text(record.get("split")) or None
        )
        for record in records
        for caption in _several(record.get(text))
    ]


def _several(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _text(value: object) -> str:
    return "" if value is None else str(value).strip("\0").strip()


def _read_json(path: Path) -> list[Caption]:
    with open_bytes(path) as stream:
        text = read_whole(stream).getvalue().decode("utf-8-sig")
    try:
        document = orjson.loads(text)
        if isinstance(document, list):
            return _from_records(path, [dict(record) for record in document])
        if "annotations" in document:
            names = {image["id"]: _text(image["file_name"]) for image in document["images"]}
            return [
                Caption(names.get(note["image_id"]), _text(note["caption"]))
                for note in document["annotations"]
            ]
        return [
            Caption(_text(image["filename"]), _text(sentence["raw"]), _text(image["split"]))
            for image in document["images"]
            for sentence in image["sentences"]
        ]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is neither COCO captions nor Karpathy's JSON "
            f"({type(error).__name__}: {error}). Check that it is the captions file, and whole."
        ) from error
