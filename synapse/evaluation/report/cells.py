"""Tables, and what their cells can hold, for the terminal, the page and a paper alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from synapse.evaluation.gains import Gain
from synapse.evaluation.metrics.names import decimals_of
from synapse.evaluation.summary import Interval

GAIN = "Gain [95% interval]"
MARKS = "▲ and ▼ mark"
_PHONE, _TEXT = 47, 9  # widths, in digits


@dataclass(frozen=True)
class Score:
    """A metric's figure, with its deviation over subjects if it is their mean."""

    value: float
    metric: str
    interval: Interval = None
    deviation: float | None = None
    is_best: bool = False

    def __str__(self) -> str:
        numbers = (number for number in (self.value, self.deviation) if number is not None)
        return " ± ".join(f"{number:.{decimals_of(self.metric)}f}" for number in numbers)


@dataclass(frozen=True)
class Marked:
    """A score, marked by how it differs from a baseline."""

    score: float | Score
    gain: Gain

    def __str__(self) -> str:
        return {"better": "▲ ", "worse": "▼ ", "unclear": ""}[self.gain.verdict] + show(self.score)


@dataclass(frozen=True)
class Pictured:
    """Text beside a picture, which only the page shows."""

    text: str
    picture: str  # a data URL

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class PValue:
    value: float

    def __str__(self) -> str:
        return "<0.001" if self.value < 0.001 else f"{self.value:.3f}"


Cell = str | int | float | Score | PValue | Gain | Marked | Pictured | None


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]] = field(default_factory=list)
    note: str = ""
    ranked: bool = False  # best first, so that the middle may be left out
    footer: int = 0  # how many rows at the end are of another kind

    @property
    def is_wide(self) -> bool:
        """Too wide for a phone, even with its text and its gains wrapped."""
        widths = (
            _TEXT if self.is_text(at) else 1 + max(map(len, self._unbroken(at)))
            for at in range(len(self.header))
        )
        return sum(widths) > _PHONE

    def _unbroken(self, column: int) -> Iterator[str]:
        yield from self.header[column].replace("[", "").replace("]", "").split()
        for cell in (row[column] for row in self.rows):
            yield from show(cell).split() if isinstance(cell, Gain) else [show(cell)]

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str | Pictured) and row[column] for row in self.rows)


def show(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.1f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell or "")
