"""What the operator allows."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from synapse.settings import MAX_KEYWORDS, SynapseSettings

MIN_KEY_LENGTH = 16


class ServiceSettings(SynapseSettings):
    """Each field is read from ``SYNAPSE_<FIELD>``, such as ``SYNAPSE_API_KEY``."""

    api_key: SecretStr | None = None
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    allowed_decoders: Annotated[tuple[str, ...], NoDecode] = ()
    max_body_bytes: int = Field(16 << 20, ge=1)
    max_batch: int = Field(1000, ge=1)
    max_keywords: int = Field(100, ge=1, le=MAX_KEYWORDS)
    trials: Path | None = None
    pictures: Path | None = None

    @field_validator("allowed_hosts", "allowed_decoders", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("api_key")
    @classmethod
    def _hard_to_guess(cls, key: SecretStr | None) -> SecretStr | None:
        text = "" if key is None else key.get_secret_value()
        usable = len(text) >= MIN_KEY_LENGTH and all("!" <= character <= "~" for character in text)
        if key is not None and not usable:
            raise ValueError(f"use {MIN_KEY_LENGTH} or more ASCII characters, without spaces")
        return key
