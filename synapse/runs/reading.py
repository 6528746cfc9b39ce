"""Reading a run, ours or another system's."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

import orjson

from synapse.errors import InputError
from synapse.records import Record
from synapse.runs.manifest import journal_path, manifest_path, read_manifest
from synapse.trials import parse_flag
from synapse.trials.typed_lists import parse_number, split_keywords, split_numbers
from synapse_common.tables import json_lines, name_key, open_bytes, table_rows

_FIELDS = {name_key(name): name for name in Record.__annotations__}
_WORD_LISTS = ("keywords", "kept", "dropped", "unknown", "samples")
_SPACE_KEPT = ("caption", "reference", "prompt")
_CONTENT = ("caption", "error", "reference", "true_label", "label")
_FLAGS = ("seen_in_training", "stimulus_in_training")
_NESTED = {"facts": list, "exemplars": list, "degree": dict, "tokens": dict}


def read_run(path: Path | str) -> list[Record]:
    """The records of a whole run, from JSON Lines or CSV, gzipped or not.

    Field names may be in any letter case. A missing value leaves its field out, except that a
    failed trial's `caption` is None. Text keeps its white space, which some protocols score.
    """
    path = Path(path)
    if path.suffix == ".journal" or journal_path(path.resolve()).exists():
        raise InputError(
            f"{path} is unfinished. Run the same `synapse decode` command again to finish it."
        )
    with open_bytes(path) as stream:
        start = stream.peek(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
        rows: Iterable[tuple[int, Mapping[str, Any]]]
        if start.startswith((b"{", b"[")) or ".jsonl" in path.name.lower():
            rows = json_lines(stream, path)
        else:
            names, cells = table_rows(stream, path, list(_FIELDS.values()))
            rows = ((number, dict(zip(names, row, strict=True))) for number, row in cells)
        records = []
        for number, row in rows:
            records.append(record := as_record(row, f"{path}, line {number}"))
            if not any(record.get(name) for name in _CONTENT) and "kept" not in record:
                raise InputError(
                    f"{path}, line {number}: no caption, reference, label or error. "
                    "If it is a total or a note, remove it."
                )
    if not records:
        raise InputError(f"{path} holds no records.")
    if (manifest := read_manifest(path)) and manifest["trials"] != len(records):
        raise InputError(
            f"{path} has {len(records):,} records, but its manifest counts {manifest['trials']:,}. "
            f"Decode it again or, if you changed it on purpose, delete {manifest_path(path).name}."
        )
    return records


def as_record(row: Mapping[str, Any], where: str) -> Record:
    """A checked record from fields in any spelling. A message begins with `where`."""
    record: dict[str, Any] = {}
    for key, value in row.items():
        name = key if key in Record.__annotations__ else _FIELDS.get(name_key(str(key)))
        if name is None:
            if key:
                record[key] = value
        elif value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            if name in ("caption", "error"):
                record.setdefault(name, value if name == "caption" and value == "" else None)
        elif record.get(name) is not None:
            raise InputError(f"{where}: {name} is given twice, in different spellings.")
        else:
            try:
                record[name] = _value(name, value)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
    if record.get("error") and not record.get("caption"):
        record["caption"] = None
    return cast(Record, record)


def _value(name: str, value: Any) -> Any:
    """`value` as the field `name` holds it. A table's cells all arrive as text."""
    if name in _FLAGS:
        return parse_flag(value, name)
    is_text = isinstance(value, str)
    if name in _WORD_LISTS:
        value = split_keywords(value) if is_text else value
        valid = isinstance(value, list) and all(isinstance(word, str) for word in value)
    elif name == "scores":
        value = split_numbers(value, name) if is_text else value
        valid = isinstance(value, list) and all(isinstance(score, int | float) for score in value)
    elif name == "label_confidence":
        value = parse_number(value, name) if is_text else value
        valid = isinstance(value, int | float)
    elif name in _NESTED:
        value = _literal(value) if is_text else value
        valid = isinstance(value, _NESTED[name])
    else:
        if type(value) in (int, float):  # pandas turns integers with a gap into floats
            value = str(value).removesuffix(".0")
        if valid := isinstance(value, str):
            value = unicodedata.normalize("NFC", value if name in _SPACE_KEPT else value.strip())
    if not valid:
        raise InputError(f"{name} cannot be {value!r:.60}.")
    return value


def _literal(cell: str) -> Any:
    """A cell that holds JSON, or a Python literal as pandas saves it."""
    import ast

    for parse in (orjson.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell
