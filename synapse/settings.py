"""Settings: argument over environment over `.env` over default."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from synapse.errors import InputError

Stream = Literal["keywords", "facts", "exemplars", "label", "claim"]
MAX_KEYWORDS = 1000


def split_at_commas(texts: Iterable[str]) -> list[str]:
    return [name for part in ",".join(texts).split(",") if (name := part.strip())]


class SynapseSettings(BaseSettings):
    """Reads ``SYNAPSE_<FIELD>`` from the environment and from `.env`."""

    model_config = SettingsConfigDict(
        env_prefix="SYNAPSE_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        allow_inf_nan=False,
    )

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Build the settings. An argument wins over the environment, which wins over `.env`.

        Args:
            **given: Any field. None means that it was not given.

        Raises:
            InputError: A name is no setting, or a value does not suit its setting.
        """
        with cls._explained(given):
            return cls(**{name: value for name, value in given.items() if value is not None})

    def replace(self, **changes: Any) -> Self:
        """A checked copy with `changes`. The environment is not read again."""
        copy = self.model_copy()
        with self._explained(changes):
            for name, value in changes.items():
                self.__pydantic_validator__.validate_assignment(copy, name, value)
        return copy

    @classmethod
    @contextmanager
    def _explained(cls, given: Mapping[str, Any]) -> Iterator[None]:
        if unknown := given.keys() - cls.model_fields.keys():
            known = ", ".join(cls.model_fields)
            raise InputError(f"There is no setting '{min(unknown)}'. The settings are {known}.")
        try:
            yield
        except ValidationError as error:
            problem = error.errors()[0]
            if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
                raise cause from None
            name = "".join(f" {part}" for part in problem["loc"][:1])
            raise InputError(f"Setting{name}: {problem['msg']}.") from None
        except UnicodeDecodeError as error:
            raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from error


class Settings(SynapseSettings):
    """Where the stores are, and how a trial is decoded. The numbers default to the paper's.

    Make one with `Settings.load(protected=3)`. Each field is explained in docs/commands.md.
    """

    home: Path = Field(default_factory=lambda: user_data_path("synapse-eeg"))
    neo4j_uri: str | None = None
    neo4j_user: str = "neo4j"
    neo4j_password: SecretStr | None = None
    neo4j_database: str | None = None
    neo4j_timeout: float = Field(30, gt=0)
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    qdrant_collection: str = "synapse"

    vocabulary: Path | None = None
    frontend: Path | None = None
    calibration: Path | None = None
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
    exemplar_model: Path | None = None
    exact_search: bool = False
    without: Annotated[tuple[Stream, ...], NoDecode] = ()

    decoder: str = "consensus"
    prompt: str | None = None  # a template
    within_claim: bool | None = None

    @property
    def uses_exemplars(self) -> bool:
        return self.max_exemplars > 0 and "exemplars" not in self.without

    @field_validator("prompt")
    @classmethod
    def _usable_template(cls, template: str | None) -> str | None:
        from synapse.prompt import check_template

        return check_template(template) if template else None

    @field_validator("method", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> str:
        return str(value).strip().lower()

    @field_validator("fact_relations", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> list[str]:
        return split_at_commas([value] if isinstance(value, str) else value)

    @field_validator("without", mode="before")
    @classmethod
    def _split_into_words(cls, value: Any) -> list[str]:
        text = value if isinstance(value, str) else ",".join(value)
        return text.replace(",", " ").split()

    @field_validator("home", "vocabulary", "frontend", "calibration", "exemplar_model")
    @classmethod
    def _expand_user(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()
