"""Pooling the repeats of each stimulus until a claim is certain enough."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import log2

from synapse import stages
from synapse.claims.wording import claim_text
from synapse.errors import InputError
from synapse.frontend.splits import MIN_STIMULI
from synapse.live.cutting import timing_of
from synapse.live.repeats import Repeats
from synapse.pipeline import Pipeline
from synapse.recordings.events import Events
from synapse.records import Claim, Record
from synapse.trials import Trial
from synapse.trials.pooling import pool

CERTAINTY, MOST_REPEATS = 0.95, 60

_TO_CLAIM = [stages.encode, stages.find_keywords, stages.make_claims]


class Pools:
    """Takes single trials, and gives a record whenever a pool is certain enough, or full."""

    def __init__(
        self, pipeline: Pipeline, table: Events, by: str, certainty: float, most_repeats: int
    ) -> None:
        if by not in ("marker", "stimulus"):
            raise InputError(f"Live trials are pooled by marker or by stimulus, not by {by}.")
        if by == "stimulus" and not (table and all("stimulus" in m for m in table.values())):
            raise InputError("The event table names no stimulus for some codes. Pool by marker.")
        if not 0.5 <= certainty < 1 or most_repeats < 1:
            raise InputError("--certainty is from 0.5 to below 1, and --max-repeats 1 or more.")
        calibration, frontend = pipeline.calibration, pipeline.frontend
        if not (calibration and frontend) or {"claim", "label"} & {*pipeline.settings.without}:
            raise InputError(
                "Pooling until a claim needs a calibrated front end, with no stream off. Train on "
                "more trials, or run `synapse calibrate`."
            )
        self._pipeline, self._by = pipeline, by
        self._certainty, self._most = certainty, most_repeats
        self._repeats = Repeats(calibration.concepts.candidates)
        self._members: dict[str, list[Trial]] = defaultdict(list)
        self._closed = Counter[str]()
        # A picture that looks like another class does so at every repeat. Only a calibration on
        # many stimuli has measured that, so the repeats alone suffice only where a pool is a class.
        labels = {meaning.get(by, code): meaning.get("label") for code, meaning in table.items()}
        stimuli = frontend.config.get("training", {}).get("stimuli", ())
        self._are_classes = len(set(labels.values())) == len(labels) and len(stimuli) < MIN_STIMULI

    def add(self, trial: Trial) -> Iterator[Record]:
        [state] = stages.run(_TO_CLAIM, self._pipeline, [trial])
        name = (self._by == "stimulus" and trial.stimulus) or trial.extra["marker"]
        self._members[name].append(replace(state.trial, eeg=None))
        self._repeats.add(name, state.record.get("probabilities", {}))
        claim = self._claim(name)
        if claim or len(self._members[name]) >= self._most:
            yield self._close(name, claim)

    def finish(self) -> Iterator[Record]:
        """The records of the pools that never became certain enough."""
        for name in list(self._members):
            yield self._close(name, None)

    def _pooled(self, name: str) -> Trial:
        members = self._members[name]
        return pool(f"{members[0].recording}:{name}:{self._closed[name] + 1}", members, self._by)

    def _claim(self, name: str) -> Record | None:
        """The fields of the claim that the pool now allows, if any."""
        chances = self._repeats.chances(name)
        word = max(chances, key=chances.__getitem__)
        if self._are_classes and chances[word] >= self._certainty:
            claim = Claim(concept=word, text=claim_text(word, None), probability=chances[word])
            return Record(claim=claim, claim_words=[word], claim_worth=log2(len(chances)))
        if sum(chances.values()) < self._certainty:
            return None
        record = stages.run(_TO_CLAIM, self._pipeline, [self._pooled(name)])[0].record
        if not (found := record.get("claim")):
            return None
        chance = min(found["probability"], sum(chances[word] for word in record["claim_words"]))
        claim = Claim(concept=found["concept"], text=found["text"], probability=chance)
        fields = Record(claim_words=record["claim_words"], claim_worth=record["claim_worth"])
        return fields | {"claim": claim} if chance >= self._certainty else None

    def _close(self, name: str, found: Record | None) -> Record:
        fields = found or Record(claim=None, claim_words=[], claim_worth=0.0)
        if claim := fields["claim"]:
            claim["probability"] = round(claim["probability"], 4)

        def with_this_claim(_: Pipeline, states: list[stages.State]) -> list[stages.State]:
            return [state.adding(fields | {"word_claim": None}) for state in states]

        steps = [*stages.DENOISING.values(), with_this_claim]
        steps += [step for step in stages.STAGES.values() if step not in steps]
        [state] = stages.run(steps, self._pipeline, [self._pooled(name)])
        [record] = self._pipeline.caption([(state.record, state.evidence)])
        last = self._members.pop(name)[-1]
        self._repeats.close(name)
        self._closed[name] += 1
        return record | timing_of(last)
