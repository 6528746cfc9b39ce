"""Finding a recording's events among its annotations, trigger channels and marker streams."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.recordings.channels import TRIGGER
from synapse.recordings.events import Events, EventTable, event_code
from synapse.recordings.recording import Event, Recording

_SUMS = ("STI 014", "STI101")  # of the other trigger channels, which then hold one bit each
SAME_EVENT = 0.15  # seconds by which two sources may differ, as a marker and a photodiode do

_ROUNDING = 2  # samples
_STRAYS = 2  # so few events of a source may be anything, such as a mark of the start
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
    unused: dict[str, int]  # how many events each source has beyond those that were taken


def trigger_events(values: np.ndarray) -> list[Event]:
    """An event wherever a trigger channel takes a new value other than 0.

    A port's lines may switch a sample apart, and a button may add its own during a stimulus's
    code. What is left over on either side is no event.
    """
    whole = np.round(np.nan_to_num(values)).astype(np.int64)
    codes = whole & _CODE_BITS
    # Input lines that nothing is plugged into read as ones.
    idle = int(np.bitwise_and.reduce(codes)) & 0xFF00
    starts = np.flatnonzero(np.diff(codes, prepend=idle))
    own, lengths = codes[starts] - idle, np.diff(starts, append=len(codes))

    def moved(runs: np.ndarray, by: int) -> np.ndarray:
        return np.pad(runs, 3)[3 + by :][: len(runs)]

    def is_rest_of(by: int) -> np.ndarray:
        return np.asarray((moved(own, by) & own == own) & (moved(own, -by) == 0))

    is_switching = (lengths == 1) & np.any(
        [is_rest_of(by) & (moved(lengths, by) > 1) for by in (-1, 1)], axis=0
    )
    is_resumed = is_rest_of(-1) & (moved(own, -2) == own) & (moved(own, -3) == 0)
    return [
        Event(at, tuple(dict.fromkeys(map(str, (codes[at], codes[at] - idle, whole[at])))))
        for at in starts[(own != 0) & ~is_switching & ~is_resumed].tolist()
    ]


def event_sources(
    recording: Recording, kinds: Sequence[str], markers: str | None, required: bool
) -> dict[str, list[Event]]:
    """The events by where they are, or only those of the source named `markers`, if it is there."""
    sources, names = dict(recording.events), [channel.name for channel in recording.channels]
    triggers = [name for name, kind in zip(names, kinds, strict=True) if kind == TRIGGER]
    wanted = [n for n in (*sources, *triggers) if n.casefold() == (markers or "").casefold()]
    if required and not wanted:
        raise InputError(
            f"{recording.name} has no channel, column or stream named {markers}. It has "
            f"{', '.join(dict.fromkeys([*sources, *names])):.400}."
        )
    for name in wanted or [name for name in triggers if name in _SUMS] or triggers:
        if name not in sources:
            found = trigger_events(recording.codes(names.index(name)))
            if recording.epoch:  # only the event at time zero is the epoch's own
                length, zero = recording.epoch
                near = [abs(e.sample % length - zero) <= _ROUNDING for e in found]
                found = list(compress(found, near))
            # Where each kind of event has a line of its own, the line's name is its code.
            line = [event_code(name)] * (len({event.codes for event in found}) == 1)
            sources[name] = [event._replace(codes=(*event.codes, *line)) for event in found]
    return {wanted[0]: sources[wanted[0]]} if wanted else sources


def choose_events(
    recording: Recording, sources: Mapping[str, list[Event]], table: Events, take_all: bool
) -> Chosen:
    """The events that the `table` lists, with their meanings. With `take_all`, the others too.

    The same event is often in two sources, a sample apart. So each code is taken from one: the
    first among those that have the most of the table's codes. A source that takes over from
    another, as after a restart, counts as well.
    """

    def code_of(event: Event) -> str:
        own = event_code(event.meaning.get("label") or event.meaning.get("caption", ""))
        return next((code for code in (*event.codes, own) if code in table), event.codes[0])

    sources = {name: [e for e in found if not e.mark(table)] for name, found in sources.items()}
    listed = {name: set(map(code_of, found)) & table.keys() for name, found in sources.items()}
    ranked = sorted(sources, key=lambda name: -len(listed[name]))
    owners = {code: name for name in reversed(ranked) for code in listed[name]}
    times = {
        name: {
            code: np.sort([e.sample for e in found if code_of(e) == code]) / recording.sfreq
            for code in listed[name]
        }
        for name, found in sources.items()
    }
    relays, unused = _compare_sources(recording, times, owners)
    used = [name for name in ranked if name in (*owners.values(), *relays)]
    used = used or [name for name in ranked if take_all and sources[name]][:1]
    if not used:
        raise _none_listed(recording, sources, table)
    everything = {(round(e.sample), code_of(e)) for found in sources.values() for e in found}
    numbers = {event: number for number, event in enumerate(sorted(everything))}
    events, others = {}, []
    for name in used:
        for event in sources[name]:
            number = numbers[round(event.sample), code := code_of(event)]
            if (owners[code] == name or name in relays) if code in table else take_all:
                events[number] = Found(number, event.sample, code, _meaning(event, table.get(code)))
            elif code not in table:
                others.append(code)
    return Chosen([events[number] for number in sorted(events)], used, others, unused)


def _compare_sources(
    recording: Recording, times: Mapping[str, Mapping[str, np.ndarray]], owners: Mapping[str, str]
) -> tuple[list[str], dict[str, int]]:
    """The sources that cover another part of the recording, and how many more events the rest have.

    `times` gives the seconds of each code in each source, and `owners` the source of each code.
    """
    relays, unused = list[str](), {}
    spans = {name: np.concatenate([*own.values()]) for name, own in times.items() if own}
    for name, span in spans.items():
        shared = [c for c in times[name] if recording.curated != owners[c] != name]
        if not shared:
            continue
        taken = (spans[other] for other in (*map(owners.__getitem__, shared), *relays))
        apart = min(max(span.min() - other.max(), other.min() - span.max()) for other in taken)
        if apart > SAME_EVENT and len(span) > _STRAYS:
            relays.append(name)
            continue
        pairs = [(times[name][code], times[owners[code]][code]) for code in shared]
        same = sum(
            np.count_nonzero(
                ours.searchsorted(at + SAME_EVENT) - ours.searchsorted(at - SAME_EVENT)
            )
            for at, ours in pairs
        )
        if max(2 * same, _STRAYS) < sum(min(map(len, pair)) for pair in pairs):
            code = min(shared)
            raise InputError(
                f"{recording.name} has the code {code} in both {owners[code]} and {name}, at "
                "different times. Name the one that marks the stimuli with --markers or "
                "SYNAPSE_MARKERS. If each line marks one kind, give its name as the table's code."
            )
        if more := sum(len(at) for at, _ in pairs) - same:
            unused[name] = int(more)
    return relays, unused


def table_for(
    recording: Recording, sources: Mapping[str, list[Event]], table: EventTable, may_be_empty: bool
) -> EventTable:
    """The user's `table`, or else a front end's, or the names that BIDS and epochs give events."""
    events = [event for found in sources.values() for event in found if not event.mark()]
    codes = {code for event in events for code in event.codes}
    if table.is_own and codes & table.events.keys():
        return table
    # A name outlasts its number, which each script that makes epochs may choose afresh.
    known: Events = {}
    for meaning in table.events.values():
        if code := event_code(meaning.get("label", "")):  # with a caption if its rows agree
            shared = dict(known.get(code, meaning).items() & meaning.items())
            known[code] = {"label": meaning["label"]}
            known[code] |= {"caption": shared["caption"]} if "caption" in shared else {}
    labels = {event.meaning.get("label") or event.meaning.get("caption", "") for event in events}
    if table.is_own or codes & {*table.events, *known}:
        names = set(map(event_code, labels))
        names |= set() if codes & table.events.keys() else {c for c in codes if not c.isdigit()}
        named = {code: known[code] for code in sorted(names & known.keys())}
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
