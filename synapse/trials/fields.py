"""Fields as people write them, for trials, the records of runs, and scoring alike.

A reader takes a value and its field's name. A table's cells all arrive as text.
"""

import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from synapse.errors import InputError
from synapse.trials.typed_lists import parse_number, split_keywords, split_numbers
from synapse_common.tables import name_key

Reader = Callable[[Any, str], Any]


class Fields:
    """Named fields with their readers. `aliases` are further names for some."""

    def __init__(self, readers: Mapping[str, Reader], **aliases: str) -> None:
        self.readers = readers
        self._spellings = {name_key(name): name for name in readers} | aliases
        self.name = lru_cache(maxsize=4096)(self._name)

    def _name(self, key: object) -> str | None:
        """The field that `key` spells, if any: ``True Label`` is ``true_label``."""
        return self._spellings.get(name_key(str(key)))

    def read(self, given: Mapping[Any, Any]) -> tuple[dict[str, Any], dict[Any, Any]]:
        """The fields that are given, None where missing, and all other items as they are."""
        fields: dict[str, Any] = {}
        others = {}
        for key, value in given.items():
            if (name := self.name(key)) is None:
                others[key] = value
            elif is_missing(value) and not (self.readers[name] is text and type(value) is str):
                fields.setdefault(name)
            elif not is_missing(fields.get(name)):
                raise InputError(f"{name} is given twice, in different spellings.")
            else:
                fields[name] = self.readers[name](value, name)
        return fields, others


@contextmanager
def located(where: str) -> Iterator[None]:
    """Begin the message of an `InputError` with the place at fault."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def wrong_type(name: str, wanted: str, value: Any) -> InputError:
    return InputError(f"{name} must be {wanted}, not {type(value).__name__} {value!r:.40}.")


def _plain(value: Any) -> Any:
    """NumPy's and torch's values as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def text(value: Any, name: str, limit: float = math.inf) -> str:
    """Text with its white space, even if that is all it has."""
    value = _plain(value)
    if type(value) in (int, float):  # pandas turns a column of integers with a gap into floats
        return "" if is_missing(value) else str(value).removesuffix(".0")
    if not isinstance(value, str):
        raise wrong_type(name, "text", value)
    if len(value) > limit:
        raise InputError(f"{name} has {len(value):,} characters, and the limit is {limit:,}.")
    return unicodedata.normalize("NFC", value)


def trimmed(value: Any, name: str, limit: float = math.inf) -> str | None:
    return text(value, name, limit).replace("\0", "").strip() or None


def number(value: Any, name: str) -> float | None:
    value = parse_number(value, name) if isinstance(value, str) else _plain(value)
    if type(value) not in (int, float):
        raise wrong_type(name, "a number", value)
    return None if is_missing(value) else float(value)


def flag(value: Any, name: str) -> bool | None:
    """True or false, as JSON, NumPy, pandas or a spreadsheet writes it."""
    if is_missing(value := _plain(value)):
        return None
    if (spelt := str(value).strip().lower().removesuffix(".0")) not in ("true", "1", "false", "0"):
        raise wrong_type(name, "true or false", value)
    return spelt in ("true", "1")


def words(value: Any, name: str) -> list[str]:
    value = split_keywords(value) if isinstance(value, str) else _plain(value)
    if not isinstance(value, list | tuple):
        raise wrong_type(name, "a list of words, best first", value)
    for word in value:
        if not isinstance(word, str):
            raise wrong_type("a keyword", "text", word)
    return list(value)


def numbers(value: Any, name: str) -> list[float]:
    """A blank is NaN."""
    value = split_numbers(value, name) if isinstance(value, str) else _plain(value)
    if not isinstance(value, list | tuple):
        raise wrong_type(name, "a list of numbers", value)
    if set(map(type, value)) <= {float}:
        return list(value)
    return [math.nan if is_missing(n) else parse_number(str(_plain(n)), name) for n in value]
