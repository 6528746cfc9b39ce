"""A LangChain chat model from its `provider:model` name."""

from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from synapse.decoders.llm.replies import ReplyError, caption_of
from synapse.decoders.llm.settings import LLMSettings
from synapse.errors import InputError, SynapseError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.rate_limiters import InMemoryRateLimiter

__all__ = ["ReplyError", "caption_of", "load_chat_model"]

LOCAL = "huggingface"
HOSTED_MAX_TOKENS = 2048  # room for models that reason first; only the tokens used are billed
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
    """The chat model `name`, set up from `settings` (by default, from the environment).

    A `bare` model neither retries nor limits its rate, for a `Caller` that does both itself.
    With `one_sentence`, a local model stops after its first sentence, which saves most of its time.
    """
    settings = settings or LLMSettings.load()
    provider, model = split_name(name)
    if provider == LOCAL:
        from synapse.decoders.llm.local import LocalChatModel

        return LocalChatModel.load(model, settings, one_sentence)

    from langchain.chat_models import init_chat_model

    options = _client_options(provider, settings, 0 if bare else settings.llm_retries)
    limiter = None if bare else rate_limiter(settings)
    try:
        chat: BaseChatModel = init_chat_model(
            model, model_provider=provider, rate_limiter=limiter, **options
        )
    except Exception as error:  # each provider's package has errors of its own
        raise SynapseError(f"Cannot load {name}: {safe_text(error, provider, settings)}") from None
    return chat


def rate_limiter(settings: LLMSettings) -> "InMemoryRateLimiter | None":
    """A limiter that spaces requests evenly and lets the first one go at once."""
    from langchain_core.rate_limiters import InMemoryRateLimiter

    if settings.llm_rate_limit is None:
        return None
    limiter = InMemoryRateLimiter(
        requests_per_second=settings.llm_rate_limit / 60, check_every_n_seconds=0.005
    )
    limiter.available_tokens = 1
    return limiter


def public_url(url: str) -> str:
    """`url` without its password or query, fit for a manifest or a message."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def safe_text(problem: object, provider: str, settings: LLMSettings) -> str:
    """`problem` as one short, printable line without the key, which servers like to quote."""
    text = str(problem)
    url = urlsplit(settings.base_url(provider) or "")
    for secret in (settings.api_key(provider), url.password, url.query):
        if secret and len(secret) > 4:  # a shorter one is a placeholder, and part of many words
            text = text.replace(secret, "***")
    text = " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())
    return text if len(text) <= 400 else f"{text[:400]}..."


def _client_options(provider: str, settings: LLMSettings, retries: int) -> dict[str, Any]:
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
        "timeout": settings.llm_timeout,
        "max_retries": retries + (provider == "google_genai"),  # Google counts attempts
    }
    if provider == "openai" and base_url:
        options |= {"api_key": key or "unused", "use_responses_api": False}
        if "openai" not in (urlsplit(base_url).hostname or ""):
            # The client renames it max_completion_tokens, which Ollama and llama.cpp ignore.
            options["extra_body"] = {"max_tokens": options.pop("max_tokens")}
    return {option: value for option, value in options.items() if value is not None}
