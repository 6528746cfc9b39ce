"""A Hugging Face model on this machine, as a LangChain chat model."""

import re
import sys
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, PrivateAttr

from synapse.decoders.llm.replies import clean_caption
from synapse.decoders.llm.settings import LLMSettings
from synapse.errors import InputError, SynapseError, needs_extra

with needs_extra("local"):
    import torch
    import transformers

    from synapse.decoders.llm.generation import Generator, Request

LOCAL_MAX_TOKENS = 96
# A line break, or a full stop that follows neither a digit, an initial nor a title.
_SENTENCE_END = re.compile(r"(\n|(?<!\d)(?<!\b[A-Z])(?<!\b(Mr|Ms|Dr|St))(?<!Mrs)\.\W*)\s*\Z")


class LocalChatModel(BaseChatModel):
    """Calls that wait at the same time, from `batch` or from threads, run as one batch.

    Sampling is seeded by the prompt, so the same prompt gets the same reply.
    """

    model_name: str
    seed: int
    one_sentence: bool
    tokenizer: Any = Field(exclude=True, repr=False)
    generator: Any = Field(exclude=True, repr=False)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)
    _waiting: deque[tuple[Request, Future[AIMessage]]] = PrivateAttr(default_factory=deque)

    @classmethod
    def load(cls, name: str, settings: LLMSettings, one_sentence: bool) -> Self:
        """`name` is a model on the Hugging Face Hub, or a folder. None of its code is run."""
        source = Path(name).expanduser() if name.startswith("~") else name
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        on_gpu = torch.cuda.is_available()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            if not tokenizer.chat_template:
                raise InputError("It has no chat template.")
            model: Any = transformers.AutoModelForCausalLM.from_pretrained(
                source, dtype="auto" if on_gpu else torch.float32, trust_remote_code=False
            )
            model.to("cuda" if on_gpu else "cpu")
        except Exception as error:  # the Hub, the tokenizer and the weights each have their own
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise SynapseError(
                f"Cannot load huggingface:{name}: {cause}. Name an instruction-tuned model on the "
                "Hub, such as HuggingFaceTB/SmolLM2-360M-Instruct, or its folder."
            ) from error
        generator = Generator(
            model,
            settings.llm_temperature or 0,
            settings.llm_max_tokens or LOCAL_MAX_TOKENS,
            settings.llm_batch_size,
            no_repeats=one_sentence,
        )
        return cls(
            model_name=name,
            seed=settings.llm_seed,
            one_sentence=one_sentence,
            tokenizer=tokenizer,
            generator=generator,
        )

    @property
    def _llm_type(self) -> str:
        return "synapse-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model_name, "seed": self.seed, "t": self.generator.temperature}

    def complete(self, prompts: Sequence[tuple[str, int]]) -> Iterator[tuple[int, AIMessage]]:
        """Yield ``(position, reply)`` for each prompt and sample number, a batch at a time."""
        with self._lock:
            requests = [self._request([HumanMessage(text)], sample) for text, sample in prompts]
        for batch in self.generator.batches(requests):
            with self._lock:
                replies = self._answer([requests[at] for at in batch])
            yield from zip(batch, replies, strict=True)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply: Future[AIMessage] = Future()
        self._waiting.append((self._request(messages, 0, stop or ()), reply))
        time.sleep(0.02)  # lets the other threads of a batch join
        with self._lock:
            while not reply.done():
                self._serve_waiting()
        message = reply.result()
        for ending in stop or ():
            message.content = message.text.partition(ending)[0]
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _serve_waiting(self) -> None:
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        requests = [request for request, _ in waiting]
        try:
            for batch in self.generator.batches(requests):
                for at, message in zip(
                    batch, self._answer([requests[at] for at in batch]), strict=True
                ):
                    waiting[at][1].set_result(message)
        except BaseException as error:  # every caller in the batch must learn of it
            for _, reply in waiting:
                if not reply.done():
                    reply.set_exception(error)

    def _request(
        self, messages: list[BaseMessage], sample: int, stop: Sequence[str] = ()
    ) -> Request:
        chat = convert_to_openai_messages(messages)
        for message in chat:
            for control in self.tokenizer.all_special_tokens:  # in a keyword, these are text
                message["content"] = message["content"].replace(control, " ".join(control))
        text = self.tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        tokens = self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        seed = zlib.crc32(f"{self.seed} {sample} {text}".encode())
        return Request(tuple(tokens), seed, partial(self._finished, stop))

    def _finished(self, stop: Sequence[str], tokens: list[int]) -> bool:
        ends = self.generator.model.generation_config.eos_token_id
        if tokens[-1] in (self.tokenizer.eos_token_id, *(ends if type(ends) is list else [ends])):
            return True
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        if self.one_sentence and _SENTENCE_END.search(text) and " " in clean_caption(text):
            return True
        return any(ending in text for ending in stop)

    def _answer(self, requests: list[Request]) -> list[AIMessage]:
        context = getattr(self.generator.model.config, "max_position_embeddings", 1 << 30)
        fitting = [r for r in requests if len(r.tokens) + self.generator.max_tokens <= context]
        try:
            generated = self.generator.generate(fitting) if fitting else []
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise SynapseError(
                f"{self.model_name} failed ({cause}). If memory ran out, lower "
                "SYNAPSE_LLM_BATCH_SIZE or use a smaller model."
            ) from error
        replies = dict(zip(fitting, generated, strict=True))
        return [self._message(request, replies.get(request, [])) for request in requests]

    def _message(self, request: Request, tokens: list[int]) -> AIMessage:
        reason = (
            "prompt_too_long" if not tokens else "stop" if request.finished(tokens) else "length"
        )
        read, written = len(request.tokens), len(tokens)
        return AIMessage(
            self.tokenizer.decode(tokens, skip_special_tokens=True),
            response_metadata={"model_name": self.model_name, "finish_reason": reason},
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            },
        )
