"""Choosing channels by name. A trigger channel carries the answer, so it is never chosen."""

import re
from collections.abc import Sequence
from functools import lru_cache

from synapse.errors import InputError

_TRIGGER = re.compile(
    r"(eeg)?(sti|stim|stimulus|stimuli|status|trig|trigger|trg|marker|mrk|event)s?"
    r"(channel|chan|ch|code|id|value|valueint)?\d*"
)


@lru_cache(maxsize=4096)
def is_trigger(name: str) -> bool:
    """Whether a name is such as ``stim``, ``STI 014``, ``Status``, ``Trigger`` or ``Marker0``."""
    return bool(_TRIGGER.fullmatch(re.sub(r"[\W_]", "", name).lower()))


def without_triggers(names: Sequence[str]) -> list[str]:
    return [name for name in names if not is_trigger(name)]


def eeg_rows(found: Sequence[str], wanted: Sequence[str], owner: str) -> list[int]:
    """Where each wanted channel is, in any letter case. With none wanted, all but the triggers."""
    if not wanted:
        if not (kept := [row for row, name in enumerate(found) if not is_trigger(name)]):
            raise InputError(f"{owner} has no EEG channels. It has {', '.join(found)}.")
        return kept
    if triggers := list(filter(is_trigger, wanted)):
        raise trigger_chosen(triggers[0])
    rows = {name.casefold(): row for row, name in enumerate(found)}
    if missing := [name for name in wanted if name.casefold() not in rows]:
        raise InputError(
            f"{owner} lacks the channels {', '.join(missing)}. It has {', '.join(found)}."
        )
    return [rows[name.casefold()] for name in wanted]


def trigger_chosen(name: str) -> InputError:
    return InputError(
        f"{name} is a trigger channel, which would tell the encoder what was shown. "
        "Leave it out of --channels."
    )
