"""A trial worked through the stages, and whatever keeps the result from being `decode`'s.

A run's record holds no latent and no calibration. Where either is not at hand, the record's own
exemplars and claim stand in as far as they can, and `lacks` says what is missing.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose
from typing import Any

from pydantic import TypeAdapter, ValidationError

from synapse import stages
from synapse.decoders import CONSENSUS, Decoder
from synapse.errors import InputError
from synapse.explain.origin import Inputs, Manifest
from synapse.pipeline import Pipeline
from synapse.records import Exemplar, Record
from synapse.stages import State
from synapse.trials import Trial

_CLAIM = (
    *("claim", "claim_words", "claim_worth", "probabilities"),
    *("none_of_these", "candidates", "word_claim"),
)
_ONLY_IN_RECORDS = ("prompt", "kept", "claim", "exemplars")
_ROUNDING = 1e-3
_RECORD = TypeAdapter(Record)
_EXEMPLARS = TypeAdapter(list[Exemplar])

_LATENT = (
    "the trial's latent, which a run does not hold. Exemplars, the leak guard and the consensus "
    "caption all use it. Give the run's input with --trials."
)
_MAYBE_LATENT = (
    "the trial's latent, if it had one. Without the run's manifest, or with its exemplars off, "
    "that cannot be told. Give the run's input with --trials."
)
_MEMBERS = (
    "the trials that were pooled into this one. If they were pooled by stimulus, give the run's "
    "input with --trials."
)
_VOCABULARY = (
    "the vocabulary and the latent, to take another number of keywords. Give --trials, and "
    "the run's --vocabulary or --frontend, and any --calibration."
)


class Replay:
    """One pass of `given`, a trial or a run's record, with `edits` to its keywords or label."""

    def __init__(
        self,
        pipeline: Pipeline,
        given: Trial,
        edits: Mapping[str, Any],
        manifest: Manifest | None,
        inputs: Inputs | None,
    ) -> None:
        self.lacks: list[str] = []
        self.notes: list[str] = []
        self.no_claim_because: str | None = None
        self._pipeline, self._given, self._edits, self._manifest = pipeline, given, edits, manifest
        self._is_record = any(name in given.extra for name in _ONLY_IN_RECORDS)
        self._inputs = inputs if self._is_record else None
        self._source = self._inputs and self._inputs.behind(given, pipeline)
        self._is_bare = self._is_record and not self._source and given.latent is None
        self._exemplars = _recorded_exemplars(given)
        self._by_latent = [e for e in self._exemplars if e["score"] is not None]

    def run(self, decoder: Decoder | None) -> State:
        """The trial up to its prompt. What counts as lacking depends on who will read that."""
        unedited = self._start()
        edited = replace(unedited.trial, **_with_scores(unedited.trial, self._edits))
        # `given` stays, and with it the id that the leak guard knows the trial by.
        state = self._through(State(self._given, edited, {}), stages.find_keywords, stages.prune)
        state = self._with_exemplars(self._with_claim(state, unedited), decoder)
        if self._given.extra.get("pooled") and self._is_bare:
            self.lacks.append(_MEMBERS)
        elif self._edits and edited.members:
            self.lacks.append("an edit of each pooled trial. Only their sum was edited.")
        if self._inputs and not self._source:
            self.notes.append("--trials has no such trial, or its raw EEG needs --frontend.")
        if self._manifest and (others := self._manifest.differences(self._pipeline)):
            self.notes.append(f"The run was made with another {' and '.join(others)}.")
        return self._through(state, stages.write_prompts)

    def _start(self) -> State:
        """The trial with its keywords: afresh if they can be, and else as recorded."""
        given, source, settings = self._given, self._source, self._pipeline.settings
        # A calibration centres latents and relabels pools, so without it the record knows best.
        was_calibrated = "claim" in given.extra or (self._manifest and self._manifest.calibration)
        is_equipped = not was_calibrated or self._pipeline.calibration
        if source and (source.keywords or self._pipeline.vocabulary) and is_equipped:
            state = self._through(State.of(source), stages.find_keywords)
            shared = zip(state.trial.keywords or (), given.keywords or (), strict=False)
            if any(now != then for now, then in shared):
                self.notes.append("The run had other keywords, so another vocabulary or input.")
            return state
        taken = self._manifest.settings.top_k if self._manifest else len(given.keywords or ())
        had_latent = source.latent is not None if source else self._had_latent()
        if self._is_record and had_latent and taken != settings.top_k:
            self.lacks.append(_VOCABULARY)
        if source:
            given = replace(given, latent=source.latent, members=source.members)
        return self._through(State.of(given), stages.encode, stages.find_keywords)

    def _with_claim(self, state: State, unedited: State) -> State:
        calibration = self._pipeline.calibration
        lack = calibration.lacks(state.trial) if calibration else None
        if calibration and self._given.extra.get("pooled") and self._is_bare:
            lack = "the trials of its pool are missing"
        if calibration and not lack:
            state = self._through(state, stages.make_claims)
            if "claim" in state.record and "claim" in self._given.extra:
                self._compare_calibration(unedited if self._edits else state)
            return state
        if "claim" in self._pipeline.settings.without:
            return state
        if "claim" in self._given.extra and not self._edits and not self._switched():
            return state.adding(_recorded_claim(self._given))
        self.no_claim_because = lack
        had_one = self._manifest and self._manifest.calibration and self._switched()
        if lack and (self._pipeline.settings.calibration or "claim" in self._given.extra):
            self.lacks.append(f"a claim, as {lack}.")
        elif "claim" in self._given.extra or had_one:
            self.lacks.append("a claim, which needs the run's calibration. Give --calibration.")
        return state

    def _switched(self) -> bool:
        """Whether a stream that a claim is made from is on where the run had it off, or back."""
        then = self._manifest.settings.without if self._manifest else ()
        held = {"claim", *(name for name in ("keywords", "label") if getattr(self._given, name))}
        return bool(held & ({*then} ^ {*self._pipeline.settings.without}))

    def _compare_calibration(self, state: State) -> None:
        if "claim" not in state.record:
            state = self._through(state, stages.make_claims)
        now, then = state.record["probabilities"], _recorded_claim(self._given).get("probabilities")
        if then and not isclose(max(now.values()), max(then.values()), abs_tol=_ROUNDING):
            self.notes.append("The run was made with another calibration.")

    def _with_exemplars(self, state: State, decoder: Decoder | None) -> State:
        pipeline, manifest = self._pipeline, self._manifest
        state = self._through(state, stages.find_exemplars)
        if self._source and self._by_latent and (found := state.record["exemplars"]):
            if not isclose(found[0]["score"] or 0, self._by_latent[0]["score"] or 0, abs_tol=1e-4):
                self.notes.append("The run found other exemplars, so had another latent or index.")
            return state
        if not self._is_bare or (had := self._had_latent()) is False:
            return state
        catalog = pipeline.index.catalog()
        if not self._by_latent and not (catalog and catalog.dimension):
            return state  # there is nothing to compare a latent with

        wanted = pipeline.settings.max_exemplars if pipeline.settings.uses_exemplars else 0
        same_index = manifest is None or manifest.has_index_of(pipeline)
        has_enough = not wanted or (wanted <= len(self._by_latent) and same_index)
        reads_index = decoder and (decoder.name == CONSENSUS or decoder.samples > 1)
        if (reads_index or not has_enough) and not pipeline.settings.within_claim:
            self.lacks.append(_LATENT if had else _MAYBE_LATENT)
        return state.adding({"exemplars": self._by_latent[:wanted]}) if self._by_latent else state

    def _had_latent(self) -> bool | None:
        """None where neither the record nor the manifest tells."""
        manifest = self._manifest
        if self._by_latent or self._given.encoder_id or (manifest and manifest.vocabulary):
            return True
        return False if self._exemplars or (manifest and manifest.searched_by_latent) else None

    def _through(self, state: State, *steps: stages.Stage) -> State:
        for step in steps:
            [state] = step(self._pipeline, [state])
        return state


def _with_scores(trial: Trial, edits: Mapping[str, Any]) -> dict[str, Any]:
    """Words that are only struck out leave the others their scores. A new label has no odds."""
    fields = dict(edits)
    if "keywords" in edits and not edits.get("scores"):
        words = edits["keywords"] or []
        left = iter(zip(trial.keywords or (), trial.scores or (), strict=False))
        scores = [next((score for own, score in left if own == word), None) for word in words]
        fields["scores"] = scores if scores and None not in scores else None
    if edits.get("label", trial.label) != trial.label:
        fields["label_confidence"] = None
    return fields


def _recorded_exemplars(record: Trial) -> list[Exemplar]:
    try:
        return _EXEMPLARS.validate_python(record.extra.get("exemplars") or [])
    except ValidationError:
        raise InputError("Each of exemplars needs id, stimulus, caption and score.") from None


def _recorded_claim(record: Trial) -> Record:
    try:
        return _RECORD.validate_python({n: v for n, v in record.extra.items() if n in _CLAIM})
    except ValidationError as error:
        raise InputError(f"The record's {error.errors()[0]['loc'][0]} cannot be read.") from None
