"""From a chat model's message to a caption, or to the reason why there is none."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from synapse.errors import SynapseError

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_CUT_OFF = {"length", "max_tokens", "max_output_tokens"}
_BLOCKED = {
    *("content_filter", "refusal", "safety", "recitation", "blocklist", "prohibited_content"),
    *("spii", "language", "other", "error", "abort"),
}
_THINKING = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_HEADING = re.compile(r"\A(?:final )?(?:caption|description|sentence|answer)[*_]*:[*_ ]*", re.I)
_WRAPPED = re.compile(r"""\A(?:[*_`]+([^*_`]+)[*_`]+|["“]([^"“”]+)["”]|'([^']+)')(\.?)\Z""")


class ReplyError(SynapseError):
    """The model answered, but its reply was blocked, empty or cut off."""


def check_reply(message: "BaseMessage") -> None:
    """Raise `ReplyError` if the provider marked `message` as blocked or cut off."""
    metadata = message.response_metadata
    reason = str(
        metadata.get("finish_reason")
        or metadata.get("stop_reason")
        or metadata.get("done_reason")
        or (metadata.get("incomplete_details") or {}).get("reason")
    ).lower()
    blocked = (
        (metadata.get("prompt_feedback") or {}).get("block_reason")
        or message.additional_kwargs.get("refusal")
        or (reason in _BLOCKED and reason)
    )
    if blocked:
        raise ReplyError(f"The reply was blocked: {getattr(blocked, 'name', blocked)}")
    if reason == "prompt_too_long":
        raise ReplyError("The prompt is longer than the model's context. Use fewer keywords.")
    if reason in _CUT_OFF:
        raise ReplyError("The reply was cut off at the token limit. Raise SYNAPSE_LLM_MAX_TOKENS.")


def caption_of(message: "BaseMessage") -> str:
    """The caption in `message`. Raises `ReplyError` if it was blocked, empty or cut off."""
    check_reply(message)
    if caption := clean_caption(message.text):
        return caption
    raise ReplyError("The reply was empty.")


def clean_caption(text: str) -> str:
    """The first paragraph that says something, without reasoning, lead-in, heading or quotes."""
    text = _THINKING.sub("", text.encode(errors="replace").decode())  # JSON allows lone surrogates
    for paragraph in re.split(r"\n\s*\n|```\w*|(?<=:)[* ]*\n", text):
        caption = " ".join(paragraph.split())
        if _HEADING.match(caption.lstrip("#* ")):
            caption = _HEADING.sub("", caption.lstrip("#* "))
        while wrapped := _WRAPPED.match(caption):
            caption = "".join(filter(None, wrapped.groups())).strip()
        if caption.startswith(('"', "“")) and not re.search('["”]', caption[1:]):
            caption = caption[1:]  # a local model is stopped before its closing quote
        if any(map(str.isalnum, caption)) and not caption.endswith(":"):
            return caption
    return ""


def usage_of(message: "BaseMessage") -> dict[str, Any]:
    """The fields `model` (as served, which may not be as asked) and `tokens`, where reported."""
    fields: dict[str, Any] = {}
    if served := message.response_metadata.get("model_name"):
        fields["model"] = str(served)
    if usage := getattr(message, "usage_metadata", None):
        fields["tokens"] = {"input": usage["input_tokens"], "output": usage["output_tokens"]}
    return fields


def total_tokens(results: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """The sum of the `tokens` of those `results` that have any."""
    counts = [result["tokens"] for result in results if result.get("tokens")]
    return {side: sum(count[side] for count in counts) for side in ("input", "output")}
