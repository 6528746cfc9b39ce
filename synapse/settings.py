"""Settings: argument over environment over `.env` over default."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from synapse.errors import InputError

Stream = Literal["keywords", "facts", "exemplars", "label"]
MAX_KEYWORDS = 1000


class SynapseSettings(BaseSettings):
    """Reads ``SYNAPSE_<FIELD>`` from the environment and from `.env`."""

    model_config = SettingsConfigDict(
        env_prefix="SYNAPSE_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        allow_inf_nan=False,
    )

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Build the settings, where an argument of None means that it was not given."""
        if unknown := given.keys() - cls.model_fields.keys():
            raise InputError(
                f"Unknown setting {min(unknown)}. Known: {', '.join(cls.model_fields)}."
            )
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"Setting {problem['loc'][0]}: {problem['msg']}.") from None
        except UnicodeDecodeError as error:
            raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from error


class Settings(SynapseSettings):
    """Where the stores are, and how a trial is decoded. The numbers default to the paper's."""

    home: Path = Field(default_factory=lambda: user_data_path("synapse-eeg"))
    neo4j_uri: str | None = None
    neo4j_user: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str = "neo4j"
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    qdrant_collection: str = "synapse"

    vocabulary: Path | None = None
    frontend: Path | None = None
    top_k: int = Field(15, ge=1, le=MAX_KEYWORDS)

    method: Literal["paper", "none"] = "paper"
    protected: int = Field(5, ge=0)
    min_weight: float = 1.0
    consensus_edges: bool = False
    max_facts: int = Field(5, ge=0)
    fact_relations: Annotated[tuple[str, ...], NoDecode] = (
        "AtLocation",
        "UsedFor",
        "HasProperty",
        "CapableOf",
        "PartOf",
    )
    max_exemplars: int = Field(2, ge=0, le=100)
    without: Annotated[tuple[Stream, ...], NoDecode] = ()

    decoder: str = "consensus"

    @field_validator("fact_relations", "without", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> list[str]:
        text = value if isinstance(value, str) else ",".join(value)
        return text.replace(",", " ").split()

    @field_validator("home", "vocabulary", "frontend")
    @classmethod
    def _expand_user(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()
