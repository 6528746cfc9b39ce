"""`synapse crossvalidate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from synapse.cli.commands import decode
from synapse.cli.commands.calibrate import Certainty
from synapse.cli.commands.epochs import CUTTING
from synapse.cli.commands.evaluate import SCORING
from synapse.cli.commands.train import TRAINING, Data
from synapse.cli.options import DECODING, Json, with_flags, with_settings
from synapse.errors import needs_extra

if TYPE_CHECKING:
    from synapse.settings import Settings

_FITTED_ELSEWHERE = ("vocabulary", "frontend", "calibration", "exemplar_model")
_ONE_PROCESS = ("devices", "nodes")


@with_flags("cutting", CUTTING)
@with_flags("training", {k: v for k, v in TRAINING.items() if k not in ("seed", *_ONE_PROCESS)})
@with_settings(*(name for name in DECODING if name not in _FITTED_ELSEWHERE))
@with_flags("scoring", SCORING)
def crossvalidate(
    settings: "Settings",
    scoring: dict[str, Any],
    training: dict[str, Any],
    cutting: dict[str, Any],
    data: Data,
    by: Annotated[str, Option(help="What to hold out: stimulus, recording or subject.")],
    output: Annotated[Path, Option("--output", "-o", help="A folder for the run and the report.")],
    folds: Annotated[
        int | None,
        Option(min=2, help="[default: 5 of stimuli; one a recording or subject, up to 10]"),
    ] = None,
    certainty: Certainty = None,
    overwrite: decode.Overwrite = False,
    concurrency: decode.Concurrency = None,
    rate_limit: decode.RateLimit = None,
    as_json: Json = False,
) -> None:
    """Train, index and decode fold by fold, and score every trial as held out.

    Your own index is not touched. The same command resumes.
    """
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation import crossvalidation
    from synapse.evaluation.evaluator import Evaluator
    from synapse.evaluation.metrics.families import EvaluationSettings
    from synapse.evaluation.report.export import to_json
    from synapse.evaluation.report.page import write_report
    from synapse.evaluation.report.tables import headline, run_tables
    from synapse.evaluation.report.terminal import print_tables
    from synapse.inputs import load_training_trials
    from synapse.pipeline import Pipeline
    from synapse_common.outputs import ReportFolder, protect_inputs

    pipeline = Pipeline(settings).replace(llm_concurrency=concurrency, llm_rate_limit=rate_limit)
    evaluator = Evaluator(EvaluationSettings.load(**scoring), LLMSettings.load(**pipeline.llm))
    report = ReportFolder(output, "evaluation", overwrite=overwrite, inputs=data)
    protect_inputs(data, [output / crossvalidation.RUN])
    with needs_extra("frontend"):
        trials, preparation = load_training_trials(data, "all", **cutting)

        from synapse.frontend.settings import FrontendSettings

    with pipeline, decode.report_interrupt():
        evaluation = crossvalidation.crossvalidate(
            pipeline,
            trials,
            output,
            by,
            folds=folds,
            certainty=certainty,
            training=FrontendSettings.load(overwrite=overwrite, seed=scoring["seed"], **training),
            preparation=preparation,
            evaluator=evaluator,
        )
    write_report(evaluation, report)
    summary = evaluation.summary
    if as_json:
        print(to_json(summary))
    else:
        tables = run_tables(summary)
        print_tables(headline(summary), tables, summary["method"], summary["conclusion"])
    print(f"Wrote {output / crossvalidation.RUN} and {output / 'report.html'}.", file=sys.stderr)
