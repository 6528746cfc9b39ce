"""Finding a recording's events among its annotations, trigger channels and marker streams."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import TRIGGER
from synapse.recordings.events import Events, EventTable, event_code
from synapse.recordings.recording import Event, Recording

_SUMS = ("STI 014", "STI101")  # of the other trigger channels, which then hold one bit each
_CODE_BITS = 0xFFFF  # above these, BioSemi's status channel describes the amplifier


class NoEventsError(InputError):
    """A recording has nothing to cut. Among others in a folder, it is passed over."""


class OtherEventsError(InputError):
    """A recording has none of the events that are wanted."""


class Found(NamedTuple):
    number: int  # among all the events, so that an id does not depend on the table
    sample: float
    code: str
    meaning: Mapping[str, str]


class Chosen(NamedTuple):
    events: list[Found]
    sources: list[str]
    others: list[str]  # the code of each event that the table does not list


def trigger_events(values: np.ndarray, before: float = 0) -> list[Event]:
    """An event wherever a trigger channel takes a new value other than 0."""
    codes = np.round(np.nan_to_num(np.append(before, values))).astype(np.int64) & _CODE_BITS
    starts = np.flatnonzero((np.diff(codes) != 0) & (codes[1:] != 0))
    # Input lines that nothing is plugged into read as ones.
    idle = int(np.bitwise_and.reduce(codes[1:])) & 0xFF00
    found = zip(starts.tolist(), codes[starts + 1].tolist(), strict=True)
    return [Event(at, (str(code), str(code - idle))) for at, code in found if code != idle]


def event_sources(
    recording: Recording, kinds: Sequence[str], markers: str | None, required: bool
) -> dict[str, list[Event]]:
    """The events by where they are, or only those of the source named `markers`, if it is there."""
    sources, names = dict(recording.events), [channel.name for channel in recording.channels]
    stated = {channel.name: channel.stated for channel in recording.channels}
    triggers = [name for name, kind in zip(names, kinds, strict=True) if kind == TRIGGER]
    wanted = [n for n in (*sources, *triggers) if n.casefold() == (markers or "").casefold()]
    if required and not wanted:
        raise InputError(
            f"{recording.name} has no channel, column or stream named {markers}. It has "
            f"{', '.join(dict.fromkeys([*sources, *names])):.400}."
        )
    for name in wanted or [name for name in triggers if name in _SUMS] or triggers:
        if name not in sources:
            [values] = recording.read([names.index(name)])
            # A file may call its codes microvolts, or volts.
            is_volts = np.allclose(values / 1e6, (values / 1e6).round(), 0, 0.3, equal_nan=True)
            is_volts &= bool(np.nanmax(abs(values)) > 0.7e6) and stated[name] != "stim"
            sources[name] = trigger_events(values / 1e6 if is_volts else values)
    return {wanted[0]: sources[wanted[0]]} if wanted else sources


def choose_events(
    recording: Recording, sources: Mapping[str, list[Event]], table: Events, take_all: bool
) -> Chosen:
    """The events that the `table` lists, with their meanings. With `take_all`, the others too.

    The same event is often in two sources, a sample apart. So each code is taken from one: the
    first among those that have the most of the table's codes.
    """

    def code_of(event: Event) -> str:
        own = event_code(event.meaning.get("label") or event.meaning.get("caption", ""))
        return next((code for code in (*event.codes, own) if code in table), event.codes[0])

    sources = {name: [e for e in found if not e.mark(table)] for name, found in sources.items()}
    listed = {name: set(map(code_of, found)) & table.keys() for name, found in sources.items()}
    ranked = sorted(sources, key=lambda name: -len(listed[name]))
    owners = {code: name for name in reversed(ranked) for code in listed[name]}
    used = [name for name in ranked if name in owners.values()]
    used = used or [name for name in ranked if take_all and sources[name]][:1]
    if not used:
        raise _none_listed(recording, sources, table)
    everything = {(round(e.sample), code_of(e)) for found in sources.values() for e in found}
    numbers = {event: number for number, event in enumerate(sorted(everything))}
    events, others = {}, []
    for name in used:
        for event in sources[name]:
            number = numbers[round(event.sample), code := code_of(event)]
            if owners.get(code) == name or (take_all and code not in table):
                events[number] = Found(number, event.sample, code, _meaning(event, table.get(code)))
            elif code not in table:
                others.append(code)
    return Chosen([events[number] for number in sorted(events)], used, others)


def table_for(
    recording: Recording, sources: Mapping[str, list[Event]], table: EventTable, may_be_empty: bool
) -> EventTable:
    """The user's `table`, or else a front end's, or the names that BIDS and epochs give events."""
    if table.is_own:
        return table
    events = [event for found in sources.values() for event in found if not event.mark()]
    # A name outlasts its number, which each script that makes epochs may choose afresh.
    known = {event_code(m["label"]): m for m in table.events.values() if "label" in m}
    known = {code: {n: m[n] for n in ("label", "caption") if n in m} for code, m in known.items()}
    labels = {event.meaning.get("label") or event.meaning.get("caption", "") for event in events}
    if any(code in table.events or code in known for event in events for code in event.codes):
        named = {code: known[code] for code in map(event_code, labels) if code in known}
        return table._replace(events=named | table.events)
    if own := {event_code(label): {"label": label} for label in sorted(labels - {""})}:
        return EventTable("its own names", own)
    if table.events or may_be_empty:
        return table
    raise OtherEventsError(f"{recording.name} needs a table {table.lack}")


def _meaning(event: Event, listed: Mapping[str, str] | None) -> Mapping[str, str]:
    """The table's. The recording adds which picture it was, and a caption of the same label."""
    own = dict(event.meaning)
    if listed and listed.get("label") != own.get("label"):
        own = {name: own[name] for name in ("stimulus", "image") if name in own}
    return own | dict(listed or {})


def _none_listed(
    recording: Recording, sources: Mapping[str, list[Event]], table: Events
) -> InputError:
    if codes := sorted({event.codes[0] for found in sources.values() for event in found}):
        return OtherEventsError(
            f"{recording.name} has none of the event table's codes ({', '.join(table):.200}). "
            f"It has: {', '.join(codes):.200}."
        )
    return no_events(recording, sources)


def no_events(recording: Recording, sources: Mapping[str, list[Event]]) -> NoEventsError:
    found = "no annotation, trigger channel or marker column"
    return NoEventsError(
        f"{recording.name} has no events: {f'nothing in {min(sources)}' if sources else found}. "
        f"If a channel or column holds them, name it with --markers. {recording.hint}".strip()
    )
