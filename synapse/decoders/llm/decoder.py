"""Decoding with a language model, which sees the prompt and nothing else."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import LanguageModelLike
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompt_values import ChatPromptValue, PromptValue

from synapse.decoders.base import Decoder, Request
from synapse.decoders.chat import sent_temperature
from synapse.decoders.llm.calls import Caller
from synapse.decoders.llm.endpoint import Endpoint
from synapse.decoders.llm.replies import ReplyError, caption_of, total_tokens, usage_of
from synapse.decoders.llm.settings import LLMSettings
from synapse.decoders.waiting import Waiter, current_waiter
from synapse.records import Evidence, Reply

if TYPE_CHECKING:
    from synapse.decoders.consensus import ConsensusDecoder

_LIMITS = ("max_tokens", "timeout", "concurrency", "rate_limit", "retries", "batch_size")


class LLMDecoder(Decoder):
    """One reply a trial, or several samples among which `consensus` chooses."""

    def __init__(
        self,
        model: str | LanguageModelLike,
        settings: LLMSettings,
        consensus: "ConsensusDecoder | None" = None,
    ) -> None:
        self._endpoint = endpoint = Endpoint(model, settings, one_sentence=True)
        self._caller = Caller(endpoint, settings)
        self._consensus = consensus
        self.name, self.model, self.samples = endpoint.name, endpoint.model, settings.llm_samples
        self.options = endpoint.options | {"samples": self.samples}
        self.details = {name: getattr(settings, f"llm_{name}") for name in _LIMITS}
        if endpoint.is_local:
            self.options |= {"revision": self.model.revision, "bfloat16": settings.llm_bfloat16}
        elif not endpoint.is_own:
            self.details["temperature"] = sent_temperature(self.model, endpoint.provider)

    def answer(self, requests: Iterable[Request]) -> Iterator[tuple[int, Reply]]:
        if self._endpoint.is_local:
            return self._answer_locally(requests)
        return self._caller.map(self._ask, requests)

    def choose(self, evidence: Evidence, replies: list[Reply]) -> Reply:
        if self._consensus is None:
            return super().choose(evidence, replies)
        good = [reply for reply in replies if not reply.get("error")]
        captions: list[Any] = [reply["caption"] for reply in good]
        chosen: Reply = super().choose(evidence, good or replies)
        if not all(isinstance(caption, str) for caption in captions):
            chosen |= {"caption": None, "error": "Only text can be ranked. Set llm_samples to 1."}
        elif good:
            chosen["caption"] = self._consensus.rerank(evidence, captions)
        return {**chosen, "samples": captions, "tokens": total_tokens(replies)}

    async def _ask(self, request: Request) -> Reply:
        waiter = current_waiter.get() or Waiter()

        def pass_on(piece: Any) -> Any:
            waiter.check()
            text = str(piece.text) if isinstance(piece, BaseMessage) else piece
            if text and waiter.on_piece:
                waiter.streamed = True
                waiter.on_piece(text)
            return piece

        on_piece = pass_on if waiter.on_piece and self.samples == 1 else None
        output = await self._endpoint.ask(_prompt(request), request.config, on_piece=on_piece)
        return self._reply(output, request)

    def _answer_locally(self, requests: Iterable[Request]) -> Iterator[tuple[int, Reply]]:
        """The model sorts the prompts into batches, so it can be stopped only between two."""
        waiter = current_waiter.get() or Waiter()
        for whole, group in groupby(enumerate(requests), lambda r: bool(r[1].evidence.own_prompt)):
            positions, asked = zip(*group, strict=True)
            model = self.model.model_copy(update={"one_sentence": not whole})
            for at, message in model.complete([(_prompt(r), r.sample) for r in asked]):
                waiter.check()
                yield positions[at], self._reply(message, asked[at])

    def _reply(self, output: Any, request: Request) -> Reply:
        message = AIMessage(output or "") if isinstance(output, str | None) else output
        if not isinstance(message, BaseMessage):  # from a model with structured output
            return {"caption": output}
        try:
            reply = Reply(caption=caption_of(message, whole=bool(request.evidence.own_prompt)))
        except ReplyError as error:
            reply = Reply(error=self._endpoint.redactor.one_line(error))
        return reply | usage_of(message)


def _prompt(request: Request) -> PromptValue:
    own = request.evidence.own_prompt
    text = request.evidence.prompt
    return own if isinstance(own, PromptValue) else ChatPromptValue(messages=[HumanMessage(text)])
