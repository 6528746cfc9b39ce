"""How language models are called."""

import os
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import Field, SecretStr, field_validator, model_validator

from synapse.settings import SynapseSettings

SAMPLING_TEMPERATURE = 0.8  # at the paper's 0.2, several samples are mostly one caption


class LLMSettings(SynapseSettings):
    """Each field is read from ``SYNAPSE_<FIELD>``, such as ``SYNAPSE_LLM_BASE_URL``."""

    llm_base_url: str | None = Field(None, repr=False)  # may hold a password
    llm_api_key: SecretStr | None = None
    llm_temperature: float | None = Field(0.2, ge=0, le=2)
    llm_max_tokens: int | None = Field(None, ge=1)
    llm_samples: int = Field(1, ge=1, le=100)
    llm_timeout: float = Field(60, gt=0, le=86_400)
    llm_concurrency: int = Field(8, ge=1, le=256)
    llm_rate_limit: float | None = Field(None, gt=0)  # requests a minute
    llm_retries: int = Field(4, ge=0, le=100)
    llm_batch_size: int = Field(16, ge=1, le=1024)
    llm_seed: int = 0
    llm_bfloat16: bool = False

    @model_validator(mode="before")
    @classmethod
    def _warmer_for_samples(cls, given: dict[str, Any]) -> dict[str, Any]:
        several = str(given.get("llm_samples", 1)).strip() != "1"
        return {"llm_temperature": SAMPLING_TEMPERATURE, **given} if several else given

    @field_validator("llm_temperature", mode="before")
    @classmethod
    def _none_sends_no_temperature(cls, value: Any) -> Any:
        return None if str(value).lower() == "none" else value

    @field_validator("llm_base_url")
    @classmethod
    def _http_only(cls, url: str | None) -> str | None:
        if url and not (urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname):
            raise ValueError("give a whole address, such as http://localhost:11434/v1")
        return url

    def base_url(self, provider: str) -> str | None:
        """The server that stands in for `provider`'s own, if any."""
        if provider == "openai":
            return self.llm_base_url or _variable("OPENAI_BASE_URL", "OPENAI_API_BASE")
        return _variable("GOOGLE_GEMINI_BASE_URL") if provider == "google_genai" else None

    def api_key(self, provider: str) -> str | None:
        """The key to send to `provider`, or to the server that stands in for it."""
        if self.llm_api_key and provider == "openai":
            return self.llm_api_key.get_secret_value().strip()
        return _variable(*self.key_variables(provider))

    def key_variables(self, provider: str) -> tuple[str, ...]:
        """Where that key is kept. OpenAI's own is no business of a compatible server."""
        if provider == "openai" and (self.llm_base_url or self.llm_api_key):
            return ("SYNAPSE_LLM_API_KEY",)
        if provider == "google_genai":
            return "GOOGLE_API_KEY", "GEMINI_API_KEY"
        return (f"{provider.upper()}_API_KEY",)


def _variable(*names: str) -> str | None:
    """The first of `names` that is set, in the environment or else in `.env`."""
    for source in (os.environ, dotenv_values(".env", encoding="utf-8-sig")):
        found = {name.upper(): value.strip() for name, value in source.items() if value}
        if value := next((found[name] for name in names if found.get(name)), None):
            return value
    return None
