"""What every decoder offers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from synapse.errors import InputError, SynapseError
from synapse.records import Evidence, Reply

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

T = TypeVar("T")
R = TypeVar("R")


class ProviderError(SynapseError):
    """No request can succeed: a bad key, an unknown model, no quota left, or a server down."""


class Request(NamedTuple):
    evidence: Evidence
    sample: int = 0
    config: "RunnableConfig | None" = None  # its place in a LangChain trace


class Decoder(ABC):
    """Turns evidence into captions. Safe to share between threads."""

    name: str
    options: dict[str, Any]  # all that decides its captions besides the prompt; no secrets
    details: Mapping[str, Any] = {}  # for the manifest alone: these may change when a run resumes
    samples = 1  # replies for each trial

    @abstractmethod
    def answer(self, requests: Iterable[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield ``(position, reply)`` for each request, as they finish."""

    def choose(self, evidence: Evidence, replies: list[Reply]) -> Reply:
        """A record's `caption`, `decoder`, `error` and so on, from a trial's replies."""
        return Reply(caption=None, decoder=self.name, error=None) | replies[0]

    def decode(
        self, evidences: Iterable[Evidence], configs: "Sequence[RunnableConfig]" = ()
    ) -> Iterator[tuple[int, Reply]]:
        """Yield ``(position, record fields)`` as trials finish. A failed one has `error`.

        Raises `ProviderError` when no trial can succeed.
        """
        trials = list(evidences)
        requests = (
            Request(evidence, sample, configs[position] if configs else None)
            for position, evidence in enumerate(trials)
            for sample in range(self.samples)
        )
        answered: dict[int, dict[int, Reply]] = defaultdict(dict)
        for index, reply in self.answer(requests):
            position, sample = divmod(index, self.samples)
            answered[position][sample] = reply
            if len(replies := answered[position]) == self.samples:
                yield position, self.choose(trials[position], [replies[n] for n in sorted(replies)])


def isolate_errors(work: Callable[[list[T]], Iterable[R]], items: list[T]) -> list[R | InputError]:
    """Halve a batch until each bad item stands alone, so that it fails no other."""
    try:
        return list(work(items))
    except InputError as error:
        if not (half := len(items) // 2):
            return [error]
    return isolate_errors(work, items[:half]) + isolate_errors(work, items[half:])
