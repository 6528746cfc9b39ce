"""A LangChain chat model from its `provider:model` name."""

import re
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from synapse.decoders.llm.replies import ReplyError, caption_of
from synapse.decoders.llm.settings import LLMSettings
from synapse.errors import InputError, SynapseError, needs_extra

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.rate_limiters import InMemoryRateLimiter

__all__ = ["ReplyError", "caption_of", "load_chat_model"]

LOCAL = "huggingface"
HOSTED_MAX_TOKENS = 2048  # room for models that reason first; only the tokens used are billed
_REASONING = re.compile(r"\b(gpt-[5-9]|o\d\b)")  # these refuse the old name, max_tokens
_CLASSES = {
    "openai": "langchain_openai:ChatOpenAI",
    "google_genai": "langchain_google_genai:ChatGoogleGenerativeAI",
}
_ALIASES = {"gemini": "google_genai", "google": "google_genai", "hf": LOCAL}


def split_name(name: str) -> tuple[str, str]:
    """The provider and the model of ``provider:model``. The model may hold colons."""
    provider, _, model = (part.strip() for part in name.partition(":"))
    if not (provider and model):
        raise InputError(
            f"Unknown decoder {name!r}. Use consensus, or provider:model, such as openai:MODEL, "
            "google_genai:MODEL or huggingface:HuggingFaceTB/SmolLM2-360M-Instruct."
        )
    provider = provider.lower().replace("-", "_")
    return _ALIASES.get(provider, provider), model


def load_chat_model(
    name: str, settings: LLMSettings | None = None, *, bare: bool = False, one_sentence: bool = True
) -> "BaseChatModel":
    """The LangChain chat model `name`, which retries and limits its rate by itself.

    Args:
        name: ``provider:model``.
        settings: How it is called. By default, as the environment says.
        bare: Leave retries, the rate and the deadline to the caller.
        one_sentence: Stop a local model after its first sentence, which saves most of its time.

    Raises:
        SynapseError: The name is unknown, its key is missing, or the model cannot be loaded.
    """
    settings = settings or LLMSettings.load()
    provider, model = split_name(name)
    if provider == LOCAL:
        from synapse.decoders.llm.local import LocalChatModel

        return LocalChatModel.load(model, settings, one_sentence)

    from synapse.decoders.llm.redaction import Redactor

    options = _client_options(provider, model, settings, bare)
    create, redactor = _model_class(provider), Redactor(options)
    if not bare:
        options |= {"rate_limiter": rate_limiter(settings.llm_rate_limit), "callbacks": [redactor]}
    try:
        return cast("BaseChatModel", create(model=model, **options))
    except Exception as error:  # each provider's package has errors of its own
        problem = redactor.one_line(error)
    raise SynapseError(f"Cannot load {name}: {problem}")


def _model_class(provider: str) -> Any:
    if provider in _CLASSES:
        return resolve_name(_CLASSES[provider])
    with needs_extra("providers"):  # it brings LangGraph, which nothing here uses
        from langchain.chat_models import init_chat_model
    return partial(init_chat_model, model_provider=provider)


def sent_temperature(model: Any, provider: str) -> float | None:
    """LangChain drops the temperature of some models, and gives others one unasked."""
    if provider == "google_genai":
        model = model._prepare_request(model._convert_input("?").to_messages())["config"]
    return getattr(model, "temperature", None)


def token_limit_forms(model: Any, settings: LLMSettings) -> list[Any]:
    """`model`, then what to try if a compatible server refuses its token limit."""
    if not (limit := getattr(model, "extra_body", None)):
        return [model]
    renamed = model.model_copy(update={"extra_body": None, **limit})
    # vLLM refuses a limit that does not fit the context, and without one it stops there.
    unlimited = [] if settings.llm_max_tokens else [model.model_copy(update={"extra_body": None})]
    return [model, renamed, *unlimited]


def rate_limiter(a_minute: float | None) -> "InMemoryRateLimiter | None":
    """A limiter that spaces requests evenly and lets the first one go at once."""
    from langchain_core.rate_limiters import InMemoryRateLimiter

    if a_minute is None:
        return None
    limiter = InMemoryRateLimiter(requests_per_second=a_minute / 60, check_every_n_seconds=0.005)
    limiter.available_tokens = 1
    return limiter


def public_url(url: str) -> str:
    """`url` without its password or query, fit for a manifest or a message."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def _client_options(provider: str, model: str, settings: LLMSettings, bare: bool) -> dict[str, Any]:
    key, base_url = settings.api_key(provider), settings.base_url(provider)
    variable = settings.key_variables(provider)[0]
    if key and not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Paste it again.")
    if not key and (provider == "google_genai" or (provider == "openai" and not base_url)):
        other = " For a server of your own, set SYNAPSE_LLM_BASE_URL." * (provider == "openai")
        raise InputError(
            f"No key for {provider}: set {variable} in the environment or .env.{other}"
        )

    options: dict[str, Any] = {
        "api_key": key,
        "base_url": base_url,
        "temperature": settings.llm_temperature,
        "max_tokens": settings.llm_max_tokens or HOSTED_MAX_TOKENS,
        "timeout": settings.llm_timeout * (settings.llm_concurrency + 1 if bare else 1),
        # Google counts attempts.
        "max_retries": (0 if bare else settings.llm_retries) + (provider == "google_genai"),
    }
    if provider == "openai" and base_url:
        options |= {"api_key": key or "unused", "use_responses_api": False}
        if "openai" not in (urlsplit(base_url).hostname or "") and not _REASONING.search(model):
            # The client renames it max_completion_tokens, which Ollama and llama.cpp ignore.
            options["extra_body"] = {"max_tokens": options.pop("max_tokens")}
    return {option: value for option, value in options.items() if value is not None}
