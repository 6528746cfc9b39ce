"""A gain as it is printed and judged, and the names of the controls."""

from dataclasses import dataclass
from typing import Literal, Self, cast

from synapse.evaluation.metrics.names import FAMILIES, LOWER_IS_BETTER, decimals_of
from synapse.evaluation.summary import Contrast, Interval

CONTROLS = {
    "chance": "chance",
    "no_signal": "no-signal caption",
    "truncation": "cut to same length",
    "unpruned": "before pruning",
    "word_only": "a word or nothing",
    "shuffled": "shuffled",
}
_FIXED_ANSWERS = {"labels": "commonest class", "retrieval": "best fixed order"}


def control_name(control: str, metric: str) -> str:
    for family, name in _FIXED_ANSWERS.items():
        if control == "no_signal" and metric in FAMILIES[family]:
            return name
    return CONTROLS[control]


@dataclass(frozen=True)
class Gain:
    """A paired difference, and its interval if it has one."""

    mean: float
    interval: Interval
    metric: str = ""
    p: float | None = None  # corrected for other gains, where the interval is not

    @classmethod
    def of(cls, entry: Contrast, metric: str) -> Self:
        return cls(entry["gain"], entry["interval"], metric, cast(float | None, entry.get("p")))

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        """Unclear unless the interval, as it is printed, excludes zero, and any `p` agrees."""
        low, high = (round(end, decimals_of(self.metric)) for end in self.interval or (0, 0))
        if low <= 0 <= high or (self.p or 0) >= 0.05:
            return "unclear"
        return "better" if (low > 0) != (self.metric in LOWER_IS_BETTER) else "worse"

    def __str__(self) -> str:
        decimals = decimals_of(self.metric)
        bounds = ", ".join(f"{end:z.{decimals}f}" for end in self.interval or ())
        return f"{self.mean:+z.{decimals}f}" + f" [{bounds}]" * bool(bounds)
