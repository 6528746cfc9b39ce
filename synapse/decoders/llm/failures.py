"""What a failed request means: try again, give up on this one, or stop the run."""

import json
import re
from dataclasses import dataclass
from typing import Any

from langchain_core import exceptions as lc
from pydantic import ValidationError

from synapse.decoders.llm.replies import CUT_OFF, ReplyError

_NO_QUOTA = {"insufficient_quota", "billing_hard_limit_reached", "credit_balance_exhausted"}
_FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt"}
_MAX_WAIT = 120
# With structured output, OpenAI's client raises these. Trying again would pay for the same reply.
_RAISED_REASONS = {
    "LengthFinishReasonError": CUT_OFF,
    "ContentFilterFinishReasonError": "The reply was blocked: content_filter",
}


@dataclass(frozen=True)
class Failure:
    cause: str
    retry: bool = False
    way_out: str | None = None  # set when the run must stop, once any retries are spent
    own_fault: bool = False  # of this one prompt, so no sign that the server is unwell
    wait: float = 0  # seconds, as the server asked


def diagnose(error: Exception, key_variable: str) -> Failure:
    """Classify `error` by its type, status and error code, never by its wording."""
    if isinstance(error, ReplyError):
        return Failure(str(error), own_fault=True)
    if reason := _RAISED_REASONS.get(type(error).__name__):
        return Failure(reason, own_fault=True)
    if isinstance(error, ValidationError | lc.OutputParserException):
        return Failure(f"The reply does not fit its schema ({error})", retry=True, own_fault=True)
    causes = causes_of(error)
    response, status = _response_of(error)
    body = _error_body(causes)
    details = [detail for detail in _listed(body.get("details")) if isinstance(detail, dict)]
    codes = {str(body.get("code")), str(body.get("type")), *(str(d.get("reason")) for d in details)}
    said = f"HTTP {status}: {body.get('message') or error}" if status else str(error)

    if isinstance(error, lc.ModelAuthenticationError) or "API_KEY_INVALID" in codes:
        return Failure(f"The key was refused ({said})", way_out=f"Check {key_variable}.")
    if isinstance(error, lc.ModelPermissionDeniedError):
        return Failure(f"Access was denied ({said})", way_out=f"Check {key_variable}.")
    if isinstance(error, lc.ModelNotFoundError) or "model_not_found" in codes:
        way_out = "Check the model's name and the server's address."
        return Failure(f"The model was not found ({said})", way_out=way_out)
    daily = any("PerDay" in json.dumps(detail.get("violations")) for detail in details)
    if status == 402 or codes & _NO_QUOTA or daily:
        return Failure(f"The quota is used up ({said})", way_out="Add credit or wait for more.")
    if body.get("param") == "temperature":
        return Failure(said, way_out="Set SYNAPSE_LLM_TEMPERATURE=none.")
    if isinstance(error, lc.ContextOverflowError | lc.ModelRefusalError) or codes & _FILTERED:
        return Failure(f"The prompt was refused ({said})", own_fault=True)

    kinds = {type(cause).__name__ for cause in causes}  # of three HTTP libraries
    if kinds & {
        "ConnectError",
        "ConnectTimeout",
        "ClientConnectorError",
        "ClientConnectorDNSError",
    }:
        way_out = "Check that the server is up and its address is right."
        return Failure(f"Cannot connect ({causes[-1]})", retry=True, way_out=way_out)
    if isinstance(error, lc.ModelTimeoutError | TimeoutError) or "ReadTimeout" in kinds:
        return Failure("No reply in time (SYNAPSE_LLM_TIMEOUT)", retry=True)
    if status and status >= 400:
        retry = status in (408, 409, 429) or status >= 500
        return Failure(said, retry=retry, wait=_asked_wait(response, details))
    if isinstance(error, lc.ModelError):
        return Failure(said, retry=error.is_retryable)
    return Failure(f"No usable reply ({type(error).__name__}: {error})", retry=True)


def refuses_token_limit(error: Exception) -> bool:
    """By its wording, since vLLM and most gateways give this no code."""
    wording = re.search("max_(completion_)?tokens|context length", str(error))
    return _response_of(error)[1] == 400 and bool(wording)


def refuses_schema(error: Exception) -> bool:
    named = re.search("json_schema|response_format", str(error))
    return (status := _response_of(error)[1]) in (400, 422) or bool(status and named)


def causes_of(error: BaseException) -> list[BaseException]:
    """`error`, and all that a traceback of it may show."""
    causes = [error]
    for cause in causes:
        behind = (cause.__cause__, cause.__context__, *getattr(cause, "exceptions", ()))
        causes += dict.fromkeys(e for e in behind if e is not None and e not in causes)
    return causes


def _response_of(error: Exception) -> tuple[Any, int | None]:
    response = next(filter(None, (getattr(c, "response", None) for c in causes_of(error))), None)
    return response, getattr(response, "status_code", None) or getattr(response, "status", None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _error_body(causes: list[BaseException]) -> dict[str, Any]:
    """The `error` object of the response, which OpenAI keeps in `body` and Google in `details`."""
    for cause in causes:
        body = getattr(cause, "body", None) or getattr(cause, "details", None)
        if isinstance(body, dict):
            return body["error"] if isinstance(body.get("error"), dict) else body
    return {}


def _asked_wait(response: Any, details: list[dict[str, Any]]) -> float:
    delays = [response.headers.get("retry-after"), *(d.get("retryDelay") for d in details)]
    try:
        return min(_MAX_WAIT, float(str(next(filter(None, delays), 0)).removesuffix("s")))
    except ValueError:  # a date: the usual back-off will do
        return 0
