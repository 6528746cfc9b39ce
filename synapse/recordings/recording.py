"""A recording in the one form that every format is read into. Times are in samples."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Self

from synapse.recordings.channels import Channel
from synapse.recordings.events import event_code

if TYPE_CHECKING:
    import numpy as np

Span = tuple[float, float]

_MARKS = {
    # EEGLAB, ERPLAB, BrainVision, GDF, MNE, EDF+ and Mind Monitor, in that order.
    "pause": re.compile(
        r"boundary|-99(\.0*)?|(new segment|dc correction)(/.*)?|32766|bad[ _]boundary|edge\b.*"
        r"|recording[ _](start|end|stop|pause|resume)\w*|/muse/event/(dis)?connected\b.*"
    ),
    "gap": re.compile(r"bad_(acq_skip|disconnection|nan)"),
    "bad": re.compile(r"bad([^a-z].*)?|bad(blink|seg|int|data|epoch|trial).*"),
}


class Event(NamedTuple):
    sample: float
    codes: tuple[str, ...]  # its spellings, of which the event table may list any
    meaning: Mapping[str, str] = {}  # what the recording itself says was shown
    length: float = 0

    def mark(self, table: Container[str] = ()) -> str | None:
        """What it says of the signal, unless it or the `table` says that something was shown."""
        is_shown = "stimulus" in self.meaning or any(code in table for code in self.codes)
        marks = () if is_shown else _MARKS.items()
        return next((mark for mark, text in marks if any(map(text.fullmatch, self.codes))), None)


@dataclass
class Recording:
    name: str  # for messages
    sfreq: float
    channels: list[Channel]
    read: "Callable[[list[int]], np.ndarray]"  # a copy of these rows, in microvolts
    events: dict[str, list[Event]] = field(default_factory=dict)  # by source, the best first
    breaks: list[float] = field(default_factory=list)  # each the first sample after a pause
    gaps: list[Span] = field(default_factory=list)  # samples that hold no signal
    bad: list[Span] = field(default_factory=list)
    band: Span = (0.0, float("inf"))  # in hertz, if it says that it has been filtered
    epoch: tuple[int, float] | None = None  # of epochs end to end: their length, and time zero
    hint: str = ""  # what usually causes trouble with its device
    curated: str = ""  # a source of events that overrules the others, wherever it puts them

    def codes(self, row: int) -> "np.ndarray":
        """A channel of whole numbers, which a file may call microvolts, or volts."""
        values: np.ndarray = self.read([row])[0]
        known = abs(values[values == values]) / 1e6
        is_volts = known.max(initial=0) > 0.7 and abs(known - known.round()).max() <= 0.3
        return values / 1e6 if is_volts and self.channels[row].stated != "stim" else values

    def annotate(self, source: str, notes: Iterable[tuple[float, float, str]]) -> None:
        """Add an event for each note, which is a start, a length and a text."""
        events = (Event(start, spellings([text]), {}, length) for start, length, text in notes)
        self.events.setdefault(source, []).extend(events)

    def with_marks(self, table: Container[str]) -> Self:
        """With the breaks, gaps and bad spans that its events mark."""
        spans = defaultdict(list)
        for event in chain.from_iterable(self.events.values()):
            spans[event.mark(table)].append((event.sample, event.sample + event.length))
        # EEGLAB gives a pause the length of what was cut out.
        breaks = self.breaks + [start for start, _ in spans["pause"]]
        return replace(self, breaks=breaks, gaps=self.gaps + spans["gap"], bad=spans["bad"])


def spellings(texts: Sequence[str]) -> tuple[str, ...]:
    """The codes of an event: each text, and what follows a prefix such as ``Comment/``."""
    short = (re.sub(r"(?i)^(comment|stimulus|/marker)/", "", text.strip()) for text in texts)
    return tuple(dict.fromkeys(map(event_code, (*texts, *short))))
