"""Keeps keys out of errors and traces. Servers like to quote the key that they refuse."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import (
    get_callback_manager_for_config,
    var_child_runnable_config,
)
from pydantic import SecretStr

from synapse.decoders.llm.failures import causes_of

_KEY_NAME = re.compile(r"(authorization|api.?key|[_-]token)\Z", re.IGNORECASE)
_REQUEST_OF_RESPONSE = "_request", "request_info"  # in httpx and in aiohttp


class Redactor(BaseCallbackHandler):
    """A handler that blanks secrets in place, so that the handlers after it never see them."""

    run_inline = True

    def __init__(self, *holders: object) -> None:
        """`holders` are models, keys as `SecretStr`, and addresses."""
        self._secrets: frozenset[str] = frozenset()
        self._learn(_secrets_in([*holders, os.environ]))

    def __hash__(self) -> int:
        return 0  # LangChain merges handlers through a set, where this keeps the first place

    def lead(self, config: RunnableConfig | None) -> RunnableConfig:
        """`config` with this as its first handler. It is also made the running task's own."""
        manager = get_callback_manager_for_config(config or {})
        manager.handlers = [self, *manager.handlers]
        manager.inheritable_handlers = [self, *manager.inheritable_handlers]
        config = (config or RunnableConfig()) | {"callbacks": manager}
        var_child_runnable_config.set(config)
        return config

    def one_line(self, problem: object) -> str:
        """`problem` as one short, printable line."""
        text = self._redact(str(problem))[:2000]
        text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
        return text if len(text) <= 400 else f"{text[:400]}..."

    def on_chat_model_start(self, serialized: dict[str, Any], *_: Any, **details: Any) -> None:
        for shown in (serialized, details.get("invocation_params") or {}):
            shown.update(self._redact(shown))

    def on_llm_error(self, error: BaseException, **details: Any) -> None:
        causes = causes_of(error)
        # The failed request names a key that the model hides, such as one that a function gives.
        parts = [part for cause in causes for part in vars(cause).values()]
        parts += [getattr(part, name, None) for part in parts for name in _REQUEST_OF_RESPONSE]
        self._learn(_secrets_in([getattr(part, "headers", None) for part in parts]))
        for cause in causes:
            cause.args = self._redact(cause.args)
            vars(cause).update(self._redact(vars(cause)))
        for replies in getattr(details.get("response"), "generations", ()):
            for message in (reply.message for reply in replies if hasattr(reply, "message")):
                message.response_metadata = self._redact(message.response_metadata)

    on_chain_error = on_llm_error

    def _learn(self, secrets: Iterable[str]) -> None:
        # A shorter one is a placeholder, and part of many words.
        self._secrets |= {secret for secret in secrets if len(secret) > 4}

    def _redact(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in sorted(self._secrets, key=len, reverse=True):
                value = value.replace(secret, "***")
        elif isinstance(value, Mapping):
            return {name: self._redact(item) for name, item in value.items()}
        elif isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self._redact, value))
        return value


def _secrets_in(value: object, name: object = "", depth: int = 8) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str) and _KEY_NAME.search(str(name)):
        yield from value.split()[-1:]  # without "Bearer"
    elif isinstance(value, str) and re.match(r"https?://[^\[\]]*\Z", value):
        yield from (urlsplit(value).password or "", urlsplit(value).query)
    elif depth and isinstance(value, Runnable | Mapping | list | tuple):
        parts = vars(value) if isinstance(value, Runnable) else value
        for key, part in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
            yield from _secrets_in(part, key, depth - 1)
