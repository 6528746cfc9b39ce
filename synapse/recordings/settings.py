"""How trials are taken from recordings and data sets."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from synapse.errors import InputError
from synapse.settings import SynapseSettings

if TYPE_CHECKING:
    import numpy as np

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
    scale: float | None = Field(None, gt=0)  # makes a file's values microvolts
    markers: str | None = None  # the channel, column or stream that holds the events
    stream: str | None = None  # of the EEG, in XDF or live

    subjects: Annotated[tuple[str, ...], NoDecode] = ()
    sessions: Annotated[tuple[str, ...], NoDecode] = ()
    tasks: Annotated[tuple[str, ...], NoDecode] = ()
    runs: Annotated[tuple[str, ...], NoDecode] = ()
    split: Split = "all"
    things_split: Literal["cross-exemplar", "zero-shot"] = "cross-exemplar"

    @field_validator("channels", "subjects", "sessions", "tasks", "runs", mode="before")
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

    @property
    def times(self) -> "np.ndarray":
        """Of a trial's samples, in seconds from its event."""
        import numpy as np

        count = round((self.stop - self.start) * self.sfreq)
        return (round(self.start * self.sfreq) + np.arange(count)) / self.sfreq

    @property
    def variant(self) -> str:
        return f"{self.low:g}-{self.high:g} Hz, {self.start:g} to {self.stop:g} s"

    @property
    def described(self) -> dict[str, Any]:
        """The fields by which a trial says how it was cut."""
        return {"sfreq": self.sfreq, "variant": self.variant}

    def require_usable(self) -> None:
        if len(self.times) < 2 or not self.low < self.high < self.sfreq / 2:
            raise InputError(
                f"Trials need start < stop and low < high < sfreq / 2, but the window is "
                f"{self.start:g} to {self.stop:g} s, and the band {self.low:g} to "
                f"{self.high:g} Hz at {self.sfreq:g} Hz."
            )

    def wants(self, name: str | None, field: str = "subject") -> bool:
        """Whether this subject, session, task or run is chosen. ``1`` chooses ``01`` as well."""
        given = getattr(self, f"{field}s")
        chosen = {re.sub(r"^(sub|ses|task|run)-", "", each.lower()).lstrip("0") for each in given}
        return not chosen or (name is not None and name.lower().lstrip("0") in chosen)

    def includes(self, split: str) -> bool:
        return self.split == "all" or split in self.split.split("+")
