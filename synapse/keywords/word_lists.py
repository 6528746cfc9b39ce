"""Words for a vocabulary: from a list as people keep one, or from captions."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.keywords.parts_of_speech import tagged_lemmas
from synapse.trials import fields
from synapse.trials.typed_lists import printed_texts, split_keywords
from synapse_common.formats import ARRAY_FORMATS, Format, format_of, read_rows, suffix_of
from synapse_common.limits import limited_lines
from synapse_common.tables import name_key, open_bytes, read_json, seekable

#: Where a table or a file of arrays keeps its list. The first that is there counts.
COLUMNS = ("word", "candidate", "concept", "class", "true_label", "label", "stimulus", "name")
_PLURALS = {f"{name}{'e' * (name == 'class')}s": name for name in COLUMNS}


def read_names(path: Path) -> list[str]:
    """The entries of a list, in order and with any repeats: lines, a column, or an array."""
    with open_bytes(path) as stream:
        found = format_of(stream, path)
        if found in ARRAY_FORMATS:
            values = _from_arrays(stream, found, path)
        elif found == "text":
            values = _from_text(stream, path)
        elif found == "json array" and b"{" not in stream.peek(4096).partition(b'"')[0]:
            values = read_json(seekable(stream), path)
        else:
            values = _from_table(stream, path)
    with fields.located(str(path)):
        names = [fields.trimmed(v, "a word") for v in values if not fields.is_missing(v)]
    if not any(names):
        raise InputError(f"{path} holds no words.")
    return [name for name in names if name]


def _column(names: Iterable[str], path: Path) -> str:
    spellings = {name_key(_PLURALS.get(name.lower(), name)): name for name in names}
    for wanted in map(name_key, COLUMNS):
        if wanted in spellings:
            return spellings[wanted]
    raise InputError(f"{path} has none of: {', '.join(COLUMNS)}.")


def _from_arrays(stream: io.BufferedReader, found: Format, path: Path) -> Any:
    from synapse_common.array_files import load_arrays

    arrays = load_arrays(seekable(stream), found, path)
    values = arrays.popitem()[1] if len(arrays) == 1 else arrays[_column(arrays, path)]
    return values if isinstance(values, list) else values.squeeze().reshape(-1, *values.shape[2:])


def _from_table(stream: io.BufferedReader, path: Path) -> list[Any]:
    rows = [row for _, row in read_rows(stream, path, [*COLUMNS, *_PLURALS])]
    column = _column(dict.fromkeys(name for row in rows for name in row), path) if rows else ""
    return [row.get(column) for row in rows]


def _from_text(stream: io.BufferedReader, path: Path) -> list[Any]:
    """A list in a ``.txt`` file has no header, since ``label`` may be a word of it."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig") as file:
        lines = [line for line in limited_lines(file, path) if line.strip()]
    if (listed := printed_texts(text := "".join(lines), "the list")) is not None:
        return listed
    if len(lines) == 1:
        return split_keywords(text)
    if suffix_of(path) not in (".csv", ".tsv") and not re.search(r"\S\t+\S", text):
        return lines
    rows = [[cell for cell in row if cell.strip()] for row in csv.reader(lines)]
    if re.search(r"[\t;|]", text) or any(len(row) > 1 for row in rows):
        return _from_table(io.BufferedReader(io.BytesIO(text.encode())), path)
    words = [row[0] for row in rows if row]
    return words[1:] if words and words[0].strip().lower() in (*COLUMNS, *_PLURALS) else words


def frequent_words(captions: Iterable[str], min_count: int, most: int | None = None) -> list[str]:
    """The nouns, verbs and adjectives of at least `min_count` captions, commonest first."""
    counts = Counter(word for text in captions for word in {w for w, _ in tagged_lemmas(text)})
    common = (word for word, count in counts.items() if count >= min_count)
    return sorted(common, key=lambda word: (-counts[word], word))[:most]
