"""Lists in one piece of text, as people type them and as Python, NumPy and pandas print them."""

import ast
import re
from typing import Any

import orjson

from synapse.errors import InputError

_PRINTED = re.compile(r"(?:array\(|tensor\()?(\[.*\])(?:,\s*\w+=.*)?\)?|c?(\(['\"].*\))", re.DOTALL)
_LITERAL = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PRINTED_ITEM = re.compile(rf"(?:np\.str_\()?({_LITERAL})\)?[,\s]*")
_SEPARATORS = ",;|\t\r\n，、；"
_TYPED_ITEM = re.compile(
    rf"""(?:"([^"]*)"|'([^']*)'|“([^“”]*)”|‘([^‘’]*)’)(?= *(?:[{_SEPARATORS}]|$)| +["“])"""
    rf"|([^\s{_SEPARATORS}][^{_SEPARATORS}]*)"
)
_BLANK_ITEM = re.compile(r"([,;|]\s*)(?=[,;|])")
_ABRIDGED = "was abridged with '...' when it was printed. Save it with .tolist(), or as NPZ."


def split_keywords(text: str) -> list[str]:
    """The words of ``Ice Cream, dog; "null"``, ``['ice cream', 'dog']`` or ``['a' 'b']``."""
    text = text.strip()
    if printed := _PRINTED.fullmatch(text):
        inside = (printed[1] or printed[2])[1:-1].strip()
        if _PRINTED_ITEM.match(inside):
            return _printed_words(inside, "keywords")
        if not re.search(r"[][(]", inside):  # [dog, cat], but not [CLS], dog, [SEP]
            text = inside
    if re.match(r"[\[({]+\s*['\"]", text):
        raise InputError(f"keywords must be one whole list of words, not {text!r:.40}.")
    return ["".join(groups).strip() for groups in _TYPED_ITEM.findall(text)]


def printed_texts(text: str, name: str) -> list[str] | None:
    """The items of a printed list of texts. None for other text, such as ``[Noise] A dog``."""
    text = text.strip()
    if not re.match(r"(array|c)?[\[(]+\s*(np\.str_\()?['\"]|\[\s*\]$", text):
        return None
    if not (printed := _PRINTED.fullmatch(text)):
        if text[0] == "[":
            raise InputError(f"{name} begins as a list, but does not end as one: {text!r:.40}.")
        return None
    inside = (printed[1] or printed[2])[1:-1].strip()
    inside = re.sub(r"[\s,]+(nan|None|null)\b(?=[^'\"]*$)", "", inside)  # padding at the end
    return _printed_words(inside, name) if inside else []


def _printed_words(text: str, name: str) -> list[str]:
    plain = text[1:-1].split("', '")  # what pandas writes, unless a word holds a quote
    if text[0] == text[-1] == "'" and not re.search(r"['\\]", "".join(plain)):
        return plain
    words, position = [], 0
    while item := _PRINTED_ITEM.match(text, position):
        word = literal(item[1]) if "\\" in item[1] else item[1]
        words.append(word[1:-1] if word == item[1] else word)
        position = item.end()
    if rest := text[position:]:
        problem = _ABRIDGED if rest.startswith("...") else f"lacks quotes at {rest!r:.30}."
        raise InputError(f"the list of {name} {problem}")
    return words


def literal(cell: str) -> Any:
    """What text holds as JSON, or as a Python literal. If it is neither, the text itself."""
    for parse in (orjson.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return cell


def split_numbers(text: str, name: str) -> list[float] | list[list[float]]:
    """The numbers of ``0.5, 0.25``, ``0,5; 0,25`` or ``[0.5  0.25]``, or rows of such lists.

    A blank between two separators is NaN, so that the numbers after it keep their places.
    """
    text = text.strip()
    if "..." in text:
        raise InputError(f"{name} {_ABRIDGED}")
    if printed := _PRINTED.fullmatch(text):
        text = (printed[1] or printed[2])[1:-1]
    if rows := re.findall(r"\[([^][]*)\]", text):
        return [_flat_numbers(row, name) for row in rows]
    return _flat_numbers(text, name)


def _flat_numbers(text: str, name: str) -> list[float]:
    if "(" in text:
        text = re.sub(r"np\.\w+\(|[()]", "", text)
    text = _BLANK_ITEM.sub(r"\1nan", f";{text}".rstrip(",;| "))
    items = text.replace(", ", " ").replace(";", " ").replace("|", " ").split()
    if "." in text or len(items) == 1:  # so its commas are not decimal commas
        items = " ".join(items).replace(",", " ").split()
    try:
        return list(map(float, items))
    except ValueError:
        return [parse_number(item.rstrip(","), name) for item in items]


def parse_number(text: str, name: str) -> float:
    """A number with a decimal point or a decimal comma."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{name} holds {text!r:.40}, which is not a number.") from None
