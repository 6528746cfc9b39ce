"""Decoding one set of trials under several variants, and comparing each with the full pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, cast

from synapse.decoders import CONSENSUS
from synapse.decoders.base import Decoder, Request
from synapse.decoders.llm.replies import total_tokens
from synapse.errors import InputError
from synapse.evaluation.ablation.variants import FULL, NOISE, Variant, choose, variants_of
from synapse.evaluation.conclusion import conclude_ablation
from synapse.evaluation.controls.noise import noise_trials
from synapse.evaluation.evaluator import Evaluation, Evaluator
from synapse.evaluation.leaks import require_held_out
from synapse.evaluation.metrics.families import EvaluationSettings
from synapse.evaluation.rows import Run
from synapse.evaluation.summary import Summary
from synapse.pipeline import Pipeline
from synapse.records import Evidence, Exemplar, Record, Reply
from synapse.runs import RunSummary, decode_to_file, require_own_run
from synapse.trials import Trial, TrialLike, as_trial
from synapse.trials.ids import with_ids
from synapse_common.messages import say


class VariantSummary(Summary):
    """A variant's scores, with its gains over `full` as its `comparison`."""

    description: str
    changes: dict[str, Any]  # to the settings
    same_as: str | None  # the variant whose prompts and captions it repeats


class AblationSummary(TypedDict):
    decoder: str
    conclusion: str
    protocol: str
    method: str
    tokens: dict[str, int]
    variants: dict[str, VariantSummary]


@dataclass(frozen=True)
class Ablation:
    """A scored ablation.

    Attributes:
        full: The scores of the pipeline with nothing turned off.
        summary: What `synapse ablate --json` prints.
    """

    full: Evaluation
    summary: AblationSummary


def ablate(
    pipeline: Pipeline,
    trials: Iterable[TrialLike],
    folder: Path | str,
    variants: Iterable[str] = (),
    *,
    evaluator: Evaluator | None = None,
    decoder: Decoder | None = None,
    overwrite: bool = False,
    source: Path | None = None,
) -> Ablation:
    """Decode the trials with each part of the pipeline turned off, and compare with the whole.

    Args:
        pipeline: Its settings are the variant `full`.
        trials: Some of which have a `reference` or a `true_label`.
        folder: Gets ``NAME.jsonl`` for each variant. Calling again resumes.
        variants: Names such as "no_facts", besides `full`. By default, all that apply.
        evaluator: What to score. By default, as the environment says.
        decoder: Takes the place of the one that the settings name.
        overwrite: Replace runs in `folder` that were made with other trials or settings.
        source: The file that the trials came from, for the report to name.

    Returns:
        Each variant's scores, and its paired gains over `full`.

    Raises:
        InputError: A variant is unknown, nothing could be scored fairly, or `folder` holds other
            work.
        SynapseError: A store or the model cannot be used. What was decoded is kept.
    """
    folder, given = Path(folder), with_ids(list(map(as_trial, pipeline.prepare(trials))))
    if not any(trial.reference or trial.true_label for trial in given):
        raise InputError("No trial has a reference or a true_label, so none could be scored.")
    offered = variants_of(pipeline.settings, pipeline.graph.sources(), bool(pipeline.calibration))
    chosen = choose(offered, variants)
    for variant in chosen:
        require_own_run(folder / f"{variant.name}.jsonl")
    evaluator = evaluator or Evaluator(EvaluationSettings.load())
    evaluator.load()
    decoder = decoder or pipeline.decoder
    pipeline = pipeline.pinned()
    cached = _CachedDecoder(decoder)
    encoded = _encoded(pipeline, given)

    require_held_out("this ablation", len(given), sum(bool(t.seen_in_training) for t in encoded))
    marked = [
        replace(t, seen_in_training=e.seen_in_training) for t, e in zip(given, encoded, strict=True)
    ]

    runs: dict[str, RunSummary] = {}
    with pipeline.index.pinned():
        for number, variant in enumerate(chosen, 1):
            say(f"Variant {number} of {len(chosen)}: {variant.name}")
            runs[variant.name] = decode_to_file(
                pipeline.replace(**variant.changes),
                noise_trials(marked, evaluator.settings.seed) if variant.name == NOISE else encoded,
                folder / f"{variant.name}.jsonl",
                decoder=cached,
                overwrite=overwrite,
            )
            cached.remember(runs[variant.name].records)
            if variant.name == FULL:
                evaluator.require_fair(Run.read(runs[FULL].records, "this ablation"))

    whole = Run.read(folder / f"{FULL}.jsonl", FULL)
    if source:
        whole.provenance["input"] = str(source)
    full = evaluator.score(whole).checked()
    scored = dict(_compare(chosen, runs, full, evaluator))
    return Ablation(
        full,
        {
            "decoder": decoder.name,
            "conclusion": conclude_ablation(full.summary, scored),
            "protocol": evaluator.settings.protocol,
            "method": full.summary["method"],
            "tokens": total_tokens({"tokens": run.tokens} for run in runs.values()),
            "variants": scored,
        },
    )


def _encoded(pipeline: Pipeline, trials: list[Trial]) -> list[Trial]:
    """Raw EEG goes through the encoder once, and not once a variant."""
    return [t if t.latent is None else replace(t, eeg=None) for t in pipeline.encode(trials)]


def _compare(
    variants: Sequence[Variant], runs: dict[str, RunSummary], full: Evaluation, evaluator: Evaluator
) -> Iterator[tuple[str, VariantSummary]]:
    first_with: dict[object, str] = {}
    for variant in variants:
        records = runs[variant.name].records
        outcome = tuple((record["prompt"], record["caption"]) for record in records)
        same_as = first_with.setdefault(outcome, variant.name)
        summary = full.summary
        if variant.name != FULL:
            scored = evaluator.score(
                replace(Run.read(records, variant.name), provenance=full.run.provenance)
            )
            summary = {**scored.summary, "comparison": scored.compare(full, len(variants) - 1)}
        yield (
            variant.name,
            {
                "description": variant.description,
                "changes": variant.changes,
                "same_as": None if same_as == variant.name else same_as,
                **summary,
            },
        )


class _CachedDecoder(Decoder):
    """A trial whose prompt a variant leaves unchanged keeps its caption.

    That saves the call, and keeps the model's sampling noise out of the comparison.
    """

    def __init__(self, decoder: Decoder) -> None:
        self.name, self.options, self.samples = decoder.name, decoder.options, decoder.samples
        self.details, self._decoder = decoder.details, decoder
        self._known: dict[object, Reply] = {}

    def remember(self, records: Iterable[Record]) -> None:
        for record in records:
            if record.get("caption"):
                reply = {k: v for k, v in record.items() if k in ("caption", "model", "samples")}
                key = self._key(record.get("id"), record["prompt"], record["exemplars"])
                self._known[key] = cast(Reply, reply | {"reused": True})

    def answer(self, requests: Iterable[Request]) -> Iterator[tuple[int, Reply]]:
        known: list[tuple[int, Reply]] = []
        positions: list[int] = []

        def unknown() -> Iterator[Request]:
            for position, request in enumerate(requests):
                evidence = request.evidence
                key = self._key(evidence.identity.id, evidence.prompt, evidence.exemplars)
                if reply := self._known.get(key):
                    known.append((position, reply))
                else:
                    positions.append(position)
                    yield request

        for at, reply in self._decoder.answer(unknown()):
            yield positions[at], reply
        yield from known

    def choose(self, evidence: Evidence, replies: list[Reply]) -> Reply:
        for reply in replies:
            if "reused" in reply:
                fields = {name: value for name, value in reply.items() if name != "reused"}
                return super().choose(evidence, [cast(Reply, fields)])
        return self._decoder.choose(evidence, replies)

    def _key(self, trial: str | None, prompt: str, exemplars: Iterable[Exemplar]) -> object:
        """`consensus` also weighs how near the exemplars are, which the prompt does not say."""
        nearness = [exemplar["score"] for exemplar in exemplars] if self.name == CONSENSUS else []
        return trial, prompt, *nearness
