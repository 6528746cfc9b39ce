"""A trial as JSON Schema, for OpenAPI and LangChain tools. `as_trial` does the checking."""

from pydantic import BaseModel, Field


class TrialFields(BaseModel, title="Trial", extra="allow", coerce_numbers_to_str=True):
    """A trial to caption. It needs keywords (best first), a latent, eeg or a label."""

    keywords: list[str] | None = None
    scores: list[float] | None = None
    label: str | None = None
    label_confidence: float | None = Field(None, ge=0, le=1)
    latent: list[float] | None = None
    eeg: list[list[float]] | None = Field(None, description="Channels by samples.")
    id: str | None = None
    stimulus: str | None = None
    subject: str | None = None
    reference: str | None = None
    references: list[str] | None = None
    true_label: str | None = None
