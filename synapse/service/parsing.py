"""From a request to options and trials, within the operator's limits."""

from typing import Any, TypeVar

import orjson
from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError

from synapse.errors import InputError
from synapse.service.settings import ServiceSettings
from synapse.settings import Settings
from synapse.trials import Trial, as_trial

Options = TypeVar("Options", bound=BaseModel)

_LISTS = ("fact_relations", "without", "relation")
_OPTIONS = {*Settings.model_fields, "m", "k"}


def options_of(request: Request, model: type[Options]) -> Options:
    """The query string. FastAPI's own reading of it takes a tenth of a warm request's time."""
    query = request.query_params
    given = {name: query.getlist(name) if name in _LISTS else query[name] for name in query}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"]
        if problem["type"] == "extra_forbidden":
            cause = f"There is none of that name. The options are {', '.join(model.model_fields)}"
        raise InputError(f"Option {problem['loc'][0]}: {cause}.") from None


async def json_of(request: Request, limits: ServiceSettings) -> Any:
    """The body. FastAPI's own limit would answer in plain text, and not say what the limit is."""
    declared, body = int(request.headers.get("content-length", 0)), bytearray()
    if declared <= limits.max_body_bytes:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limits.max_body_bytes:
                break
    if max(declared, len(body)) > limits.max_body_bytes:
        raise HTTPException(413, f"The body is over the limit of {limits.max_body_bytes:,} bytes.")
    try:
        return orjson.loads(body.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"The body is not JSON in UTF-8: {error}.") from None


def trials_of(body: Any, limits: ServiceSettings) -> list[Trial]:
    """The checked trials of a body that is one trial or a list of them."""
    if not isinstance(body, list):
        return [trial_of(body, limits)]
    if len(body) > limits.max_batch:
        raise HTTPException(
            413, f"{len(body):,} trials are over the limit of {limits.max_batch:,}."
        )
    return [trial_of(item, limits, f"Trial {number}") for number, item in enumerate(body, 1)]


def trial_of(value: Any, limits: ServiceSettings, name: str = "The trial") -> Trial:
    if not isinstance(value, dict):
        raise InputError(f'{name} must be an object, such as {{"keywords": ["dog", "park"]}}.')
    # To pass over an option would be to answer another question. A run's record names its decoder.
    if "prompt" not in value and (misplaced := value.keys() & _OPTIONS):
        raise InputError(f"{name} has a field {min(misplaced)}. Options go in the query string.")
    try:
        trial = as_trial(value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply.") from None
    if (count := len(trial.keywords or [])) > limits.max_keywords:
        raise InputError(
            f"{name} has {count:,} keywords, and the limit is {limits.max_keywords:,}."
        )
    return trial
