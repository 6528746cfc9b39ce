"""From a chat model's message to a caption, or to the reason why there is none."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from synapse.errors import SynapseError
from synapse.records import Reply

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_CUT_OFF_REASONS = {"length", "max_tokens", "max_output_tokens"}
CUT_OFF = "The reply was cut off at the token limit. Raise SYNAPSE_LLM_MAX_TOKENS."
# Any other reason is a failure. Where a stream repeats its reason, the pieces are joined.
_ENDED_WELL = re.compile(
    "(none|stop|stop_sequence|end|end_turn|eos|eos_token|completed?|tool_calls?|tool_use"
    "|function_call)+"
)
_THINKING = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_HEADING = re.compile(r"\A(?:final )?(?:caption|description|sentence|answer)[*_]*:[*_ ]*", re.I)
_WRAPPED = re.compile(r"""\A(?:[*_`]+([^*_`]+)[*_`]+|["“]([^"“”]+)["”]|'([^']+)')(\.?)\Z""")


class ReplyError(SynapseError):
    """The model gave no usable reply for one trial."""


def check_reply(message: "BaseMessage") -> None:
    """Raise `ReplyError` if the provider marked `message` as blocked or cut off."""
    metadata = message.response_metadata
    reason = str(
        metadata.get("finish_reason")
        or metadata.get("stop_reason")
        or metadata.get("done_reason")
        or (metadata.get("incomplete_details") or {}).get("reason")
        or None
    ).lower()
    blocked = (metadata.get("prompt_feedback") or {}).get(
        "block_reason"
    ) or message.additional_kwargs.get("refusal")
    if blocked:
        raise ReplyError(f"The reply was blocked: {getattr(blocked, 'name', blocked)}")
    if reason == "prompt_too_long":
        raise ReplyError("The prompt is longer than the model's context. Use fewer keywords.")
    if reason in _CUT_OFF_REASONS:
        raise ReplyError(CUT_OFF)
    if not _ENDED_WELL.fullmatch(reason):
        raise ReplyError(f"The reply was blocked: {reason}")


def caption_of(message: "BaseMessage", *, whole: bool = False) -> str:
    """The caption in `message`, or its `whole` text. Raises `ReplyError` if there is none."""
    check_reply(message)
    text = message.text.encode(errors="replace").decode()  # JSON allows lone surrogates
    if (caption := text if whole else clean_caption(text)).strip():
        return caption
    raise ReplyError("The reply was empty.")


def clean_caption(text: str) -> str:
    """The first paragraph that says something, without reasoning, lead-in, heading or quotes."""
    text = _THINKING.sub("", text)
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


def usage_of(message: "BaseMessage") -> Reply:
    """The fields `model` (as served, which may not be as asked) and `tokens`, where reported."""
    fields = Reply()
    if served := message.response_metadata.get("model_name"):
        fields["model"] = str(served)
    if usage := getattr(message, "usage_metadata", None):
        fields["tokens"] = {"input": usage["input_tokens"], "output": usage["output_tokens"]}
    return fields


def total_tokens(results: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """The sum of the `tokens` of those `results` that have any."""
    counts = [result["tokens"] for result in results if result.get("tokens")]
    return {side: sum(count[side] for count in counts) for side in ("input", "output")}
