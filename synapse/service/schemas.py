"""What requests and answers look like."""

from typing import Any, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from synapse.explain.origin import Manifest
from synapse.knowledge.paths import MAX_PATHS
from synapse.records import Fact
from synapse.trials.schema import TrialFields


class DenoiseOptions(BaseModel, extra="forbid", allow_inf_nan=False):
    """An option that is left out has the value that the operator set."""

    top_k: int | None = Field(None, ge=1, description="Keywords taken from a latent.")
    method: str | None = Field(None, description="The denoiser, as on the command line.")
    protected: int | None = Field(None, ge=0, description="m: top keywords that are always kept.")
    min_weight: float | None = Field(None, description="The lightest edge that counts.")
    consensus_edges: bool | None = Field(None, description="Count co-occurrence edges too.")
    max_facts: int | None = Field(None, ge=0, description="Facts a trial.")
    fact_relations: list[str] | None = Field(None, description="Relations that make facts.")


class DecodeOptions(DenoiseOptions):
    max_exemplars: int | None = Field(None, ge=0, description="Exemplars a trial.")
    without: list[str] | None = Field(
        None, description="Streams to turn off: keywords, facts, exemplars, label, claim."
    )
    within_claim: bool | None = Field(None, description="Say no more than the claim.")
    decoder: str | None = Field(None, description="One of those that /v1/settings lists.")


class EdgeFilter(BaseModel, extra="forbid", allow_inf_nan=False):
    relation: list[str] = Field([], description="Only these relations, such as PartOf.")
    min_weight: float | None = Field(None, description="Only edges at least this heavy.")
    direction: Literal["out", "in", "both"] = "both"
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10_000_000)


class PathQuestion(BaseModel, extra="forbid", allow_inf_nan=False):
    start: str = Field(description="A word or phrase, which is matched as a keyword is.")
    end: str = Field(description="Another.")
    limit: int = Field(3, ge=1, le=MAX_PATHS, description="The most paths to give.")
    min_weight: float | None = Field(None, description="The lightest edge that counts.")
    consensus_edges: bool | None = Field(None, description="Count co-occurrence edges too.")


class PictureName(BaseModel, extra="forbid"):
    stimulus: str = Field(description="As a trial names it, with or without folders and suffix.")


class WhatIf(BaseModel, extra="forbid"):
    """Leave out `trial` to start from nothing but typed words."""

    trial: dict[str, Any] | None = Field(None, description="A trial, or a record of a run.")
    manifest: Manifest | None = Field(None, description="The manifest of that run.")
    keywords: str | None = Field(None, description="In place of the trial's, as typed or pasted.")
    label: str | None = Field(None, description="In place of the trial's. Empty for none.")


class ConceptPage(TypedDict):
    concept: str
    edges: list[Fact]
    next_offset: int | None  # None on the last page


class Offer(TypedDict):
    """What a request gets if it says nothing, and what it may ask for."""

    defaults: dict[str, Any]
    methods: list[str]
    decoders: list[str]
    limits: dict[str, int]
    fixed: dict[str, str]  # the flags in force that no request can change; files by name alone
    llm: dict[str, float]  # `timeout` in seconds, and `retries`
    credit: str | None  # ConceptNet's, if the graph holds its edges


class Problem(TypedDict):
    detail: str


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI entries of these failures, and of those that any route with a key has."""
    meanings = {
        401: "The API key is missing or wrong.",
        403: "The call came from another origin.",
        404: "A word is not in the graph, or the stimulus has no picture.",
        413: "The body or the batch is over its limit.",
        422: "A trial or an option cannot be used.",
        502: "The language model cannot be used.",
        503: "The graph or the index is down or empty.",
    }
    return {
        code: {"model": Problem, "description": meanings[code]} for code in (401, 403, *statuses)
    }


TRIAL = TrialFields.model_json_schema()
TRIAL_OR_LIST = {"oneOf": [TRIAL, {"type": "array", "items": TRIAL}]}
WHAT_IF = WhatIf.model_json_schema()
del WHAT_IF["$defs"]  # OpenAPI would look for them at the root of the specification
WHAT_IF["properties"]["manifest"]["anyOf"][0] = {"type": "object"}


def request_of(options: type[BaseModel], body: dict[str, Any] | None = None) -> dict[str, Any]:
    """The OpenAPI entry of a route's query string and JSON body."""
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": options.model_fields[name].is_required(),
            "description": field.get("description", ""),
            "schema": field.get("anyOf", [field])[0],  # a query string has no null
        }
        for name, field in options.model_json_schema()["properties"].items()
    ]
    if body is None:
        return {"parameters": parameters}
    example = {"keywords": ["mushroom", "forest", "piano", "moss", "clock", "train", "green"]}
    shown = {"trial": example, "keywords": "mushroom, moss"} if body is WHAT_IF else example
    content = {"application/json": {"schema": body, "example": shown}}
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}
