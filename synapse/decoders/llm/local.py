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
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, PrivateAttr

from synapse.decoders.llm.replies import clean_caption
from synapse.decoders.llm.settings import LLMSettings
from synapse.errors import InputError, SynapseError, needs_extra

with needs_extra("local"):
    import torch
    import transformers

LOCAL_MAX_TOKENS = 96
MAX_BATCH_TOKENS = 8192  # bounds memory when prompts are long
TOP_K = 50
NO_REPEAT = 4  # no run of so many tokens comes twice in a caption, or small models loop
# A line break, or a full stop that follows neither a digit, an initial nor a title.
_SENTENCE_END = re.compile(r"(\n|(?<!\d)(?<!\b[A-Z])(?<!\b(Mr|Ms|Dr|St))(?<!Mrs)\.\W*)\s*\Z")
_networks: WeakValueDictionary[object, Any] = WeakValueDictionary()  # shared whatever the settings


def _revision(name: str) -> str:
    cached = transformers.utils.hub.cached_file(name, "config.json", local_files_only=True)
    return Path(str(cached)).parent.name


class Request(NamedTuple):
    tokens: tuple[int, ...]
    seed: int
    stop: tuple[str, ...]


class LocalChatModel(BaseChatModel):
    """Calls that wait at the same time, from `batch` or from threads, run as one batch.

    Sampling is seeded by the prompt, so the same prompt gets the same reply.
    """

    model_name: str
    revision: str | None  # its commit on the Hub
    seed: int
    one_sentence: bool
    temperature: float
    max_tokens: int
    batch_size: int
    tokenizer: Any = Field(exclude=True, repr=False)
    network: Any = Field(exclude=True, repr=False)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)
    _waiting: deque[tuple[Request, Future[AIMessage]]] = PrivateAttr(default_factory=deque)

    @classmethod
    def load(cls, name: str, settings: LLMSettings, one_sentence: bool) -> Self:
        """`name` is a model on the Hugging Face Hub, or a folder. None of its code is run."""
        source = Path(name).expanduser() if name.startswith("~") else name
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        on_gpu = torch.cuda.is_available()
        # Not bfloat16 unasked: its rounding makes a reply depend on the rest of its batch.
        dtype = "bfloat16" if settings.llm_bfloat16 else "auto" if on_gpu else "float32"
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            if not tokenizer.chat_template:
                raise InputError("It has no chat template.")
            network = _networks.get((name, dtype))
            if network is None:
                network = _networks[name, dtype] = (
                    transformers.AutoModelForCausalLM.from_pretrained(
                        source, dtype=dtype, trust_remote_code=False
                    )
                )
            network.to("cuda" if on_gpu else "cpu")
        except Exception as error:  # the Hub, the tokenizer and the weights each have their own
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise SynapseError(
                f"Cannot load huggingface:{name}: {cause}. Name an instruction-tuned model on the "
                "Hub, such as HuggingFaceTB/SmolLM2-360M-Instruct, or its folder."
            ) from error
        # A model's own defaults, such as beams or penalties, would override the settings.
        ends = network.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        network.generation_config = transformers.GenerationConfig(  # type: ignore[no-untyped-call]
            eos_token_id=[end for end in ends if end is not None] or None, pad_token_id=0
        )
        return cls(
            model_name=name,
            revision=None if Path(source).is_dir() else _revision(name),
            seed=settings.llm_seed,
            one_sentence=one_sentence,
            temperature=settings.llm_temperature or 0,
            max_tokens=settings.llm_max_tokens or LOCAL_MAX_TOKENS,
            batch_size=settings.llm_batch_size,
            tokenizer=tokenizer,
            network=network,
        )

    @property
    def _llm_type(self) -> str:
        return "synapse-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model_name, "seed": self.seed, "t": self.temperature}

    def complete(self, prompts: Sequence[tuple[Any, int]]) -> Iterator[tuple[int, AIMessage]]:
        """Yield ``(position, reply)`` for each prompt and sample number, a batch at a time."""
        with self._lock:
            requests = [self._request(self._convert_input(p).to_messages(), n) for p, n in prompts]
        for batch in self._batches(requests):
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
            for batch in self._batches(requests):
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
        return Request(tuple(tokens), seed, tuple(stop))

    def _batches(self, requests: Sequence[Request]) -> Iterator[list[int]]:
        """The positions of `requests`, grouped by length so that little padding is needed."""
        batch: list[int] = []
        for at in sorted(range(len(requests)), key=lambda at: len(requests[at].tokens)):
            too_long = (len(batch) + 1) * len(requests[at].tokens) > MAX_BATCH_TOKENS
            if batch and (len(batch) == self.batch_size or too_long):
                yield batch
                batch = []
            batch.append(at)
        if batch:
            yield batch

    def _finished(self, request: Request, tokens: list[int]) -> bool:
        if tokens[-1] in (self.network.generation_config.eos_token_id or ()):
            return True
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        if self.one_sentence and _SENTENCE_END.search(text) and " " in clean_caption(text):
            return True
        return any(ending in text for ending in request.stop)

    def _continue(self, requests: list[Request]) -> list[list[int]]:
        """The new tokens of each request, from one call of `generate`."""
        prompts = [torch.tensor(r.tokens, device=self.network.device) for r in requests]
        pad = partial(torch.nn.utils.rnn.pad_sequence, batch_first=True, padding_side="left")
        width = max(map(len, prompts))
        streams = [torch.Generator().manual_seed(request.seed) for request in requests]
        no_repeats = transformers.NoRepeatNGramLogitsProcessor(NO_REPEAT)
        finished: dict[int, list[int]] = {}

        def choose(tokens: Any, scores: Any) -> Any:
            # generate's own options would ban the prompt's phrases, and share one random stream.
            if self.one_sentence:
                scores = no_repeats(tokens[:, width:], scores)
            if self.temperature:
                best, ids = scores.topk(min(TOP_K, scores.shape[1]))
                for row, chances in enumerate((best / self.temperature).softmax(1).cpu()):
                    drawn = int(torch.multinomial(chances, 1, generator=streams[row]))
                    scores[row, ids[row, drawn]] = torch.inf
            return scores

        def stop(tokens: Any, scores: Any) -> Any:
            for row, reply in enumerate(tokens[:, width:].tolist()):
                if row not in finished and self._finished(requests[row], reply):
                    finished[row] = reply
            return tokens.new_tensor([row in finished for row in range(len(tokens))]).bool()

        tokens = self.network.generate(
            pad(prompts),
            attention_mask=pad([torch.ones_like(prompt) for prompt in prompts]),
            max_new_tokens=self.max_tokens,
            logits_processor=[choose],
            stopping_criteria=[stop],
        )
        return [finished.get(row, reply) for row, reply in enumerate(tokens[:, width:].tolist())]

    def _answer(self, requests: list[Request]) -> list[AIMessage]:
        context = getattr(self.network.config, "max_position_embeddings", 1 << 30)
        fitting = [r for r in dict.fromkeys(requests) if len(r.tokens) + self.max_tokens <= context]
        try:
            generated = self._continue(fitting) if fitting else []
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise SynapseError(
                f"{self.model_name} failed ({cause}). If memory ran out, lower "
                "SYNAPSE_LLM_BATCH_SIZE or use a smaller model."
            ) from error
        replies = dict(zip(fitting, generated, strict=True))
        return [self._message(request, replies.get(request, [])) for request in requests]

    def _message(self, request: Request, tokens: list[int]) -> AIMessage:
        reason = "prompt_too_long"
        if tokens:
            reason = "stop" if self._finished(request, tokens) else "length"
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
