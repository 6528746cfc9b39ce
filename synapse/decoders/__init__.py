"""Decoders: `consensus`, which needs no model, or any LangChain chat model."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from synapse.decoders.base import Decoder, Reply
from synapse.errors import InputError
from synapse.records import Evidence

if TYPE_CHECKING:
    from synapse.decoders.consensus import ConsensusDecoder
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.exemplars import ExemplarIndex

__all__ = ["Decoder", "Reply", "load_decoder"]

CONSENSUS = "consensus"
_CHUNK = 512


def is_consensus(name: str) -> bool:
    """Whether `name`, as a user typed it, is the decoder that needs no model."""
    return name.strip().lower() == CONSENSUS


def load_decoder(
    name: str, index: "ExemplarIndex", settings: "LLMSettings | None" = None
) -> Decoder:
    """The decoder `name`: ``consensus`` or ``provider:model``."""
    if is_consensus(name):
        return _Consensus(_consensus(index))

    from synapse.decoders.llm.decoder import LLMDecoder
    from synapse.decoders.llm.settings import LLMSettings

    settings = settings or LLMSettings.load()
    return LLMDecoder(name, settings, _consensus(index) if settings.llm_samples > 1 else None)


def _consensus(index: "ExemplarIndex") -> "ConsensusDecoder":
    from synapse.decoders.consensus import ConsensusDecoder

    return ConsensusDecoder(index)


class _Consensus(Decoder):
    def __init__(self, consensus: "ConsensusDecoder") -> None:
        self.name = CONSENSUS
        self.options = {"model": CONSENSUS}
        self._consensus = consensus

    def draw(self, requests: Iterable[tuple[Evidence, int]]) -> Iterator[tuple[int, Reply]]:
        return enumerate(self._replies(evidence for evidence, _ in requests))

    def _replies(self, evidences: Iterator[Evidence]) -> Iterator[Reply]:
        while chunk := list(islice(evidences, _CHUNK)):
            yield from self._caption(chunk)

    def _caption(self, chunk: list[Evidence]) -> list[Reply]:
        try:
            return [{"caption": caption} for caption in self._consensus.captions(chunk)]
        except InputError as error:  # one trial's fault, which must not fail its neighbours
            if len(chunk) == 1:
                return [{"error": str(error)}]
            return [reply for evidence in chunk for reply in self._caption([evidence])]
