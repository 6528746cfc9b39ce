"""Text on its way to a terminal, which would obey control codes in a user's names."""

import logging
import re
import sys

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # all but tab and line feed


def without_controls(text: str) -> str:
    """Each control code spelt out as an escape that JSON and Cypher read back."""
    return _CONTROLS.sub(lambda code: f"\\u{ord(code[0]):04x}", text)


class _StandardError(logging.Handler):
    """Whichever stream that is at the time, since commands and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


# Messages show until the user turns them down, or a script would hide the trials that it drops.
_logger = logging.getLogger("synapse")
_logger.addHandler(_StandardError())
_logger.setLevel(_logger.level or logging.INFO)
_logger.propagate = False


def say(message: str) -> None:
    """Log what is being done, to the logger `synapse`."""
    _logger.info(without_controls(message))


def warn(message: str) -> None:
    """Log what went otherwise than the user would expect."""
    _logger.warning(without_controls(message))
