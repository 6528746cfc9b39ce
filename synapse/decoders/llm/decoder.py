"""Decoding with a language model, which sees the prompt and nothing else."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from synapse.decoders.base import Decoder, Reply
from synapse.decoders.chat import LOCAL
from synapse.decoders.llm.calls import Caller
from synapse.decoders.llm.replies import ReplyError, caption_of, total_tokens, usage_of
from synapse.decoders.llm.settings import LLMSettings
from synapse.records import Evidence

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

    from synapse.decoders.consensus import ConsensusDecoder

_LIMITS = ("max_tokens", "timeout", "concurrency", "rate_limit", "retries", "batch_size")


class LLMDecoder(Decoder):
    """One reply a trial, or several samples among which `consensus` chooses."""

    def __init__(
        self, name: str, settings: LLMSettings, consensus: "ConsensusDecoder | None" = None
    ) -> None:
        self.name = name
        self.samples = settings.llm_samples
        self._caller = Caller(name, settings, one_sentence=True)
        self.model = self._caller.model
        self._consensus = consensus
        self.options = self._caller.options | {"samples": self.samples}
        self.limits = {name: getattr(settings, f"llm_{name}") for name in _LIMITS}

    def draw(self, requests: Iterable[tuple[Evidence, int]]) -> Iterator[tuple[int, Reply]]:
        model = self.model
        prompts = ((evidence.prompt, sample) for evidence, sample in requests)
        if self._caller.provider == LOCAL:
            replies = model.complete(list(prompts))  # type: ignore[attr-defined]
            return ((position, self._reply(message)) for position, message in replies)
        return self._caller.map(lambda request: self._reply(model.invoke(request[0])), prompts)

    def choose(self, evidence: Evidence, replies: list[Reply]) -> Reply:
        if self._consensus is None:
            return super().choose(evidence, replies)
        good = [reply for reply in replies if not reply.get("error")]
        captions = [reply["caption"] for reply in good]
        chosen = super().choose(evidence, good or replies)
        if good:
            chosen["caption"] = self._consensus.rerank(evidence, captions)
        return chosen | {"samples": captions, "tokens": total_tokens(replies)}

    def _reply(self, message: "BaseMessage") -> Reply:
        try:
            return {"caption": caption_of(message), **usage_of(message)}
        except ReplyError as error:
            return {"error": self._caller.safe(str(error)), **usage_of(message)}
