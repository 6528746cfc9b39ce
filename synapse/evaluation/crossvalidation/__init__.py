"""Cross-validation: every trial is decoded by a front end and an index that never saw it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synapse.errors import InputError, needs_extra
from synapse.evaluation.crossvalidation.folds import deal_folds, units_of
from synapse.evaluation.evaluator import Evaluation, Evaluator
from synapse.evaluation.metrics.families import EvaluationSettings
from synapse.exemplars import ExemplarIndex
from synapse.learning.checkpoints import fingerprint
from synapse.pipeline import Pipeline
from synapse.recordings.notebook import for_training
from synapse.records import Record
from synapse.runs import decode_to_file, read_manifest, require_own_run
from synapse.runs.writing import publish_run
from synapse.trials import Trial, TrialLike, as_trial
from synapse.trials.ids import with_ids
from synapse.trials.stimuli import stimuli_of
from synapse_common.messages import say

if TYPE_CHECKING:
    from synapse.frontend.settings import FrontendSettings

RUN = "run.jsonl"


def crossvalidate(
    pipeline: Pipeline,
    trials: Iterable[TrialLike],
    folder: Path | str,
    by: str,
    *,
    folds: int | None = None,
    certainty: float | None = None,
    training: "FrontendSettings | None" = None,
    preparation: Mapping[str, Any] | None = None,
    evaluator: Evaluator | None = None,
) -> Evaluation:
    """Train, index and decode each fold in `folder`, and score the one run that results.

    Args:
        pipeline: Gives the graph and the decoding settings. Its own index is never touched.
        trials: Each with `eeg` or `latent`, and a `reference`.
        folder: Gets ``run.jsonl``, and each fold's front end, index and run under ``folds/``.
            Calling again resumes.
        by: What no fold shares with its training trials: "stimulus", "recording" or "subject".
        folds: By default 5 of stimuli, or one for each recording or subject, up to 10.
        certainty: The share of each fold's claims that must be true; by default 0.8.
        training: How each front end is trained. Its `overwrite` replaces other work in `folder`.
        preparation: How the trials were cut from recordings, to be stored in each front end.
        evaluator: What to score.

    Returns:
        The scores of all trials together, beside their controls, as `evaluate` gives them.

    Raises:
        InputError: The trials cannot be split that way, or `folder` holds other work.
        StoreError: No graph has been ingested, or what `folder` holds is damaged.
    """
    with needs_extra("frontend"):
        from synapse.frontend.settings import FrontendSettings
        from synapse.frontend.train import train_frontend

    folder, training = Path(folder), training or FrontendSettings.load()
    trials, preparation = for_training(trials, preparation)
    given = _prepared(trials)
    dealt = deal_folds(given, by, folds, training.seed)
    evaluator = evaluator or Evaluator(EvaluationSettings.load())
    # What would fail at the end fails now.
    require_own_run(folder / RUN)
    pipeline.read_graph(lambda graph: None)
    evaluator.load()

    records: dict[int, Record] = {}
    manifests = []
    for fold in range(1, max(dealt) + 1):
        rows = [row for row, number in enumerate(dealt) if number == fold]
        test = [given[row] for row in rows]
        train = [trial for trial, number in zip(given, dealt, strict=True) if number != fold]
        say(f"Fold {fold} of {max(dealt)}: {len(test):,} trials held out.")
        home = folder / "folds" / str(fold)
        settings = pipeline.settings.replace(
            frontend=home / "frontend", vocabulary=None, calibration=None
        )
        with (
            closing(ExemplarIndex(settings.replace(home=home, qdrant_url=None))) as index,
            Pipeline(settings, index).replace(**pipeline.llm) as own,
        ):
            decoder = own.decoder
            require_own_run(home / RUN)
            train_frontend(
                train,
                home / "frontend",
                training,
                preparation,
                certainty=certainty,
                pipeline=pipeline,
            )
            index.add(own.encode(train), replace=True)
            run = decode_to_file(
                own, test, home / RUN, decoder=decoder, overwrite=training.overwrite
            )
        for row, record in zip(rows, run.records, strict=True):
            records[row] = record | {"fold": str(fold)}
        manifests.append((read_manifest(home / RUN) or {}) | {"held_out": _names(test, by)})
    publish_run(folder / RUN, [records[row] for row in sorted(records)], _joined(manifests, by))
    return evaluator.evaluate(folder / RUN)


def _prepared(trials: Iterable[TrialLike]) -> list[Trial]:
    """Without a split of their own, and with a name for each picture, which the guard needs."""
    given = with_ids([as_trial(trial) for trial in trials])
    for trial in given:
        if trial.reference is None or (trial.eeg is None and trial.latent is None):
            lacks = "reference" if trial.reference is None else "eeg or latent"
            raise InputError(f"Trial {trial.id} has no {lacks}, which training needs.")
    return [
        replace(
            trial,
            stimulus=trial.stimulus or (name and f"unnamed-{fingerprint(name)}"),
            extra={key: value for key, value in trial.extra.items() if key != "split"},
        )
        for trial, name in zip(given, stimuli_of(given), strict=True)
    ]


def _names(trials: Sequence[Trial], by: str) -> list[str | None]:
    return sorted(set(units_of(trials, by)), key=str)


def _joined(manifests: Sequence[dict[str, Any]], by: str) -> dict[str, Any]:
    """One manifest, in which each fold keeps its own front end and index."""
    folds = [{key: each[key] for key in ("held_out", "frontend", "index")} for each in manifests]
    first, made = manifests[0], [each["calibration"] for each in manifests if each["calibration"]]
    kinds = {name: found for each in made for name, found in each["kinds"].items()}
    return {key: value for key, value in first.items() if key != "held_out"} | {
        "identity": {"folds": fingerprint([each["identity"] for each in manifests])},
        "settings": first["settings"] | {"frontend": None},
        "frontend": None,
        "index": None,
        "calibration": {"certainty": made[0]["certainty"], "kinds": kinds} if made else None,
        "crossvalidation": {"by": by, "folds": folds},
    }
