"""How trials are taken from recordings and data sets."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from synapse.settings import SynapseSettings

Split = Literal["train", "val", "test", "train+val", "all"]


class RecordingSettings(SynapseSettings):
    """The window is in seconds from each event, and the rates and the band are in hertz."""

    events: Path | None = None
    channels: Annotated[tuple[str, ...], NoDecode] = ()
    low: float = Field(1.0, ge=0)
    high: float = Field(30.0, gt=0)
    start: float = Field(-0.1, ge=-600)
    stop: float = Field(0.6, le=600)
    sfreq: float = Field(128.0, gt=0, le=100_000)
    recorded_sfreq: float | None = Field(None, gt=0)

    subjects: Annotated[tuple[str, ...], NoDecode] = ()
    split: Split = "all"
    things_split: Literal["cross-exemplar", "zero-shot"] = "cross-exemplar"

    @field_validator("channels", "subjects", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> list[str]:
        names = value.split(",") if isinstance(value, str) else map(str, value)
        return [name.strip() for name in names if name.strip()]

    @classmethod
    def for_split(cls, default: Split, **given: Any) -> Self:
        """`load`, with the split that suits a command unless the user has chosen one."""
        settings = cls.load(**given)
        chosen = "split" in settings.model_fields_set
        return settings if chosen else settings.model_copy(update={"split": default})

    def wants(self, subject: str | None) -> bool:
        """Whether this subject is chosen. ``1`` chooses ``01`` as well."""
        chosen = {name.lower().removeprefix("sub-").lstrip("0") for name in self.subjects}
        return not chosen or (subject is not None and subject.lower().lstrip("0") in chosen)

    def includes(self, split: str) -> bool:
        return self.split == "all" or split in self.split.split("+")
