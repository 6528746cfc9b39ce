"""Text on its way to a terminal, which would obey control codes in a user's names."""

import re
import sys

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all but tab and line feed


def without_controls(text: str) -> str:
    """Each control code spelt out as an escape that JSON and Cypher read back."""
    return _CONTROLS.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


def say(message: str) -> None:
    """A line on standard error."""
    print(without_controls(message), file=sys.stderr, flush=True)
