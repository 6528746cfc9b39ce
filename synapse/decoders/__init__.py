"""Decoders: `consensus`, which needs no model, or any LangChain chat model."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from synapse.decoders.base import Decoder, Request, isolate_errors
from synapse.records import Reply

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike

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
    name: "str | LanguageModelLike", index: "ExemplarIndex", settings: "LLMSettings | None" = None
) -> Decoder:
    """The decoder `name`: ``consensus``, ``provider:model``, or a chat model of your own.

    Args:
        name: Which decoder.
        index: The captions that ``consensus`` writes from, and by which it chooses among samples.
        settings: How a language model is called. By default, as the environment says.

    Returns:
        A decoder that threads can share, for `decode_to_file` or `Pipeline.caption`.

    Raises:
        SynapseError: The name is unknown, its key is missing, or the model cannot be loaded.
    """
    if isinstance(name, str) and is_consensus(name):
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

    def answer(self, requests: Iterable[Request]) -> Iterator[tuple[int, Reply]]:
        return enumerate(self._replies(iter(requests)))

    def _replies(self, requests: Iterator[Request]) -> Iterator[Reply]:
        while chunk := [request.evidence for request in islice(requests, _CHUNK)]:
            for result in isolate_errors(self._consensus.captions, chunk):
                yield {"caption": result} if isinstance(result, str) else {"error": str(result)}
