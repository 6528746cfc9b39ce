"""Reading a run, ours or another system's."""

from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, cast, get_args, get_origin, get_type_hints

from synapse.errors import InputError
from synapse.records import Record
from synapse.runs.manifest import journal_path, manifest_path, read_manifest
from synapse.trials import fields
from synapse.trials.columns import gather_numbered
from synapse.trials.references import captions, settle_references
from synapse.trials.typed_lists import literal
from synapse_common.formats import format_of, read_rows, unit_of
from synapse_common.tables import open_bytes

_SPACE_KEPT = ("caption", "prompt")
_NULL_KEPT = ("caption", "error", "claim", "word_claim")
_CONTENT = ("caption", "error", "reference", "true_label", "label")
_BY_TYPE: dict[Any, fields.Reader] = {
    str: fields.trimmed,
    Literal: fields.trimmed,
    bool: fields.flag,
    float: fields.number,
    int: lambda value, name: round(fields.number(value, name) or 0),
    list[str]: fields.words,
    list[float]: fields.numbers,
}


def _reader(name: str, hint: Any) -> fields.Reader:
    """By the field's type in `Record`, so that a new field needs nothing here."""
    hint = get_args(hint)[0] if get_origin(hint) in (Union, UnionType) else hint
    shape = list if get_origin(hint) is list else dict

    def nested(value: Any, name: str) -> Any:
        if not isinstance(value := literal(value) if isinstance(value, str) else value, shape):
            raise fields.wrong_type(name, f"a {shape.__name__}", value)
        return value

    usual = _BY_TYPE.get(hint) or _BY_TYPE.get(get_origin(hint), nested)
    return fields.text if name in _SPACE_KEPT else usual


_READERS = {name: _reader(name, hint) for name, hint in get_type_hints(Record).items()}
_FIELDS = fields.Fields(_READERS | {"reference": captions, "references": captions})


def read_run(path: Path | str) -> list[Record]:
    """The records of a whole run, from JSON, CSV, Parquet or a workbook, gzipped or not.

    Field names may be in any letter case. A missing value leaves its field out, except that a
    failed trial's `caption` is None. Text keeps its white space, which some protocols score.

    Raises:
        InputError: The run is unfinished, cut short or unreadable.
    """
    path = Path(path)
    if path.suffix == ".journal" or journal_path(path.resolve()).exists():
        raise InputError(
            f"{path} is unfinished. Run the same `synapse decode` command again to finish it."
        )
    with open_bytes(path) as stream:
        records, unit = [], unit_of(format_of(stream, path))
        for number, row in read_rows(stream, path, _FIELDS.readers, gather_numbered):
            records.append(record := as_record(row, f"{path}, {unit} {number}"))
            if not any(record.get(name) for name in _CONTENT) and "kept" not in record:
                raise InputError(
                    f"{path}, {unit} {number}: no caption, reference, label or error. "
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
    with fields.located(where):
        known, others = _FIELDS.read(row)
    settle_references(known)
    record = {n: v for n, v in known.items() if v not in (None, "") or n in _NULL_KEPT}
    if record.get("error") and not record.get("caption"):
        record["caption"] = None
    return cast(Record, record | {key: value for key, value in others.items() if key})
