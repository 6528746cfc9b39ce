"""The page's question: a trial or a run's record, with whatever was typed over it."""

from typing import Any

from pydantic import ValidationError

from synapse.decoders import Decoder
from synapse.errors import InputError
from synapse.explain.explanation import Explanation, explain
from synapse.explain.typed import Typed, read_typed
from synapse.pipeline import Pipeline
from synapse.service.backend import Backend
from synapse.service.parsing import trial_of
from synapse.service.schemas import WhatIf
from synapse.trials import Trial


def what_if(backend: Backend, pipeline: Pipeline, decoder: Decoder, body: Any) -> Explanation:
    try:
        asked = WhatIf.model_validate(body)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "The body"
        raise InputError(f"{place}: {problem['msg']}.") from None

    typed = read_typed(pipeline, asked.keywords) if asked.keywords else Typed(None, None, [])
    fields = {"keywords": typed.keywords, "scores": typed.scores, "label": asked.label}
    is_blank = not typed.keywords and not (asked.label or "").strip()
    if is_blank and asked.trial is None:
        raise InputError("Type some keywords, or a class.")
    edited = Trial() if is_blank else trial_of(fields, backend.limits)
    names = ["keywords", "scores"] * (asked.keywords is not None)
    names += ["label"] * (asked.label is not None)

    trial, edits = edited, {}
    if asked.trial is not None:
        trial = trial_of(asked.trial, backend.limits)
        edits = {name: getattr(edited, name) for name in names}
    found = explain(
        pipeline, trial, decoder, edits=edits, manifest=asked.manifest, inputs=backend.inputs
    )
    found["notes"] += typed.notes
    return found
