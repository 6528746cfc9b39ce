"""From a request's body to trials, within the operator's limits."""

from typing import Any

import orjson
from fastapi import HTTPException, Request

from synapse.errors import InputError
from synapse.service.settings import ServiceSettings
from synapse.settings import Settings
from synapse.trials import Trial, as_trial

_OPTIONS = {*Settings.model_fields, "m", "k"}


async def read_json(request: Request, limits: ServiceSettings) -> Any:
    """The body, which is refused as soon as it is known to be too large."""
    too_large = HTTPException(
        413, f"The body is over the limit of {limits.max_body_bytes:,} bytes."
    )
    if int(request.headers.get("content-length", 0)) > limits.max_body_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.max_body_bytes:
            raise too_large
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
