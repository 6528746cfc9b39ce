"""One request to a chat model, which is a named one or the user's own."""

import asyncio
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import reduce
from operator import add
from typing import Any

from langchain_core.language_models import LanguageModelInput, LanguageModelLike
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.base import coerce_to_runnable

from synapse.decoders import chat
from synapse.decoders.llm.failures import refuses_token_limit
from synapse.decoders.llm.redaction import Redactor
from synapse.decoders.llm.settings import LLMSettings
from synapse.decoders.waiting import Waiter, current_waiter

# Where aiohttp is installed, LangChain reads Gemini's failed responses as if they were httpx's.
warnings.filterwarnings("ignore", "coroutine 'ClientResponse.json' was never awaited")


class Endpoint:
    """Sends a request once. `Caller` adds the deadline, the limits and the retries."""

    def __init__(
        self, model: str | LanguageModelLike, settings: LLMSettings, *, one_sentence: bool = False
    ) -> None:
        self.model: Any
        self.is_own = not isinstance(model, str)
        if isinstance(model, str):
            self.name, (self.provider, model_name) = model, chat.split_name(model)
            self.model = chat.load_chat_model(model, settings, bare=True, one_sentence=one_sentence)
            self.key_variable = settings.key_variables(self.provider)[0]
        else:
            self.model = coerce_to_runnable(model)
            self.name, self.provider, model_name = self.model.get_name(), "own", str(id(model))
            self.key_variable = "the key of your model"
        url = settings.base_url(self.provider)
        self.is_local = self.provider == chat.LOCAL
        self.redactor = Redactor(self.model, url)
        #: What decides the replies, without secrets: part of a journal's identity.
        self.options: dict[str, Any] = {
            "model": f"{self.provider}:{model_name}",
            "base_url": url and chat.public_url(url),
            "temperature": settings.llm_temperature,
            "seed": settings.llm_seed if self.is_local else None,
        }
        self._forms = chat.token_limit_forms(self.model, settings) if url else [self.model]

    async def ask(
        self,
        prompt: LanguageModelInput,
        config: RunnableConfig | None = None,
        *,
        schema: dict[str, Any] | None = None,
        on_piece: Callable[[Any], object] | None = None,
    ) -> Any:
        """The model's output. With a `schema`, that is its `raw` and its `parsed` reply."""
        config = self.redactor.lead(config)
        forms = self._forms
        while True:
            model = forms[0]
            if schema:
                model = model.with_structured_output(schema, include_raw=True)
            try:
                output = await self._send(model, prompt, config, on_piece)
            except Exception as error:
                self.redactor.on_llm_error(error)  # a user's model may call no handler
                if not ((forms := forms[1:]) and refuses_token_limit(error)):
                    raise
            else:
                self._forms = forms
                return output

    async def _send(
        self,
        model: Any,
        prompt: LanguageModelInput,
        config: RunnableConfig,
        on_piece: Callable[[Any], object] | None,
    ) -> Any:
        async def awaiting() -> Any:
            if not on_piece:
                return await model.ainvoke(prompt, config)
            pieces = []
            async for piece in model.astream(prompt, config):
                # Python 3.11's wait_for, in OpenAI's model, drops a cancel that meets a piece.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
                pieces.append(on_piece(piece))
            return _joined(pieces)

        def blocking() -> Any:
            if not on_piece:
                return model.invoke(prompt, config)
            with closing(model.stream(prompt, config)) as pieces:
                return _joined(list(map(on_piece, pieces)))

        if not (self.is_own or self.is_local):
            return await awaiting()
        # A user's model is called as the user called the chain: its connections belong to one loop.
        loop = (current_waiter.get() or Waiter()).loop
        if loop and self.is_own:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(awaiting(), loop))
        return await asyncio.wrap_future(Waiter().start(blocking))


def _joined(pieces: list[Any]) -> Any:
    """Text comes in parts, and a structured reply in ever fuller versions."""
    if all(isinstance(piece, str | BaseMessage) for piece in pieces):
        return reduce(add, pieces) if pieces else ""
    return pieces[-1]
