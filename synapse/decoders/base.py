"""What every decoder offers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from synapse.records import Evidence

Reply = dict[str, Any]


class Decoder(ABC):
    """Turns evidence into captions. Safe to share between threads."""

    name: str
    options: dict[str, Any]  # all that decides its captions besides the prompt; no secrets
    limits: Mapping[str, Any] = {}  # what may change when a run resumes
    samples = 1  # replies drawn for each trial

    @abstractmethod
    def draw(self, requests: Iterable[tuple[Evidence, int]]) -> Iterator[tuple[int, Reply]]:
        """Yield ``(position, reply)`` for each evidence and sample number, as they finish."""

    def choose(self, evidence: Evidence, replies: list[Reply]) -> Reply:
        """A run record's `caption`, `decoder`, `error` and so on, from a trial's replies."""
        return {"caption": None, "decoder": self.name, "error": None, **replies[0]}

    def decode(self, evidences: Iterable[Evidence]) -> Iterator[tuple[int, Reply]]:
        """Yield ``(position, record fields)`` as trials finish. A failed one has `error`.

        Raises `ProviderError` when no trial can succeed.
        """
        trials = list(evidences)
        drawn: dict[int, dict[int, Reply]] = defaultdict(dict)
        for index, reply in self.draw((e, n) for e in trials for n in range(self.samples)):
            position, sample = divmod(index, self.samples)
            drawn[position][sample] = reply
            if len(replies := drawn[position]) == self.samples:
                yield position, self.choose(trials[position], [replies[n] for n in sorted(replies)])
