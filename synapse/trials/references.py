"""Several reference captions, for trials and the records of runs alike."""

import re
from typing import Any

from synapse.errors import InputError
from synapse.trials.fields import is_missing, text, wrong_type
from synapse.trials.typed_lists import printed_texts

MAX_REFERENCES = 1000


def captions(value: Any, name: str) -> list[str]:
    """The captions of a list, or of a cell. They keep their white space, and blank ones go.

    Sentences hold commas, so a cell is never split there, and a `reference` only if it is a list.
    """
    if isinstance(value, str):
        listed = printed_texts(value, name)
        separator = r"[|\r\n]" if re.search(r"[|\r\n]", value.strip()) else ";"
        typed = re.split(separator, value) if name == "references" else [value]
        value = typed if listed is None else listed
    elif not isinstance(
        value := value.tolist() if hasattr(value, "tolist") else value, list | tuple
    ):
        value = [text(value, name)]
    if len(value) > MAX_REFERENCES:
        raise InputError(f"there are {len(value):,} references; the limit is {MAX_REFERENCES:,}.")
    if any(isinstance(caption, list | tuple) for caption in value):
        raise wrong_type(name, "a list of captions", value)
    return [text(caption, name) for caption in value if not is_missing(caption)]


def settle_references(fields: dict[str, Any]) -> None:
    """Of what `captions` read, make `reference` the first, and `references` all if several."""
    named, listed = fields.get("reference") or [], fields.get("references") or []
    known = {caption.strip() for caption in listed}
    every = [*(caption for caption in named if caption.strip() not in known), *listed]
    fields["reference"] = next(iter(named or listed), None)
    fields["references"] = every if len(every) > 1 else None
