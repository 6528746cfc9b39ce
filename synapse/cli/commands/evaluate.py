"""`synapse evaluate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from synapse.cli.commands.decode import Concurrency, RateLimit, report_interrupt
from synapse.cli.options import Json, with_flags

SCORING = {
    "metrics": Annotated[
        str | None,
        Option(
            help="Any of claims, rouge, bleu, content, labels, keywords, meteor, bertscore; "
            "or all. [default: the first six]"
        ),
    ],
    "protocol": Annotated[
        str | None,
        Option(help="standard, or published to set figures beside a paper's. [default: standard]"),
    ],
    "judge": Annotated[
        str | None,
        Option(help="Rate fluency and adequacy with this provider:model. Calls are paid."),
    ],
    "bertscore_model": Annotated[
        str | None, Option(help="Hugging Face model or folder. [default: roberta-large]")
    ],
    "seed": Annotated[int | None, Option(help="For all that is drawn by chance. [default: 0]")],
    "closed_set": Annotated[
        bool | None,
        Option("--closed-set", help="Score a run even though the index held its very references."),
    ],
}


@with_flags("scoring", SCORING)
def evaluate(
    scoring: dict[str, Any],
    run: Annotated[Path, Argument(help="Output of `synapse decode` or `denoise --json`.")],
    against: Annotated[
        Path | None, Option(help="A second run to compare with, pair by pair.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the HTML report, JSON and CSV.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace another kind of report, such as an ablation's.")
    ] = False,
    concurrency: Concurrency = None,
    rate_limit: RateLimit = None,
    as_json: Json = False,
) -> None:
    """Score a run beside controls that have no brain signal."""
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation.evaluator import Evaluator
    from synapse.evaluation.metrics.families import EvaluationSettings
    from synapse.evaluation.report.export import to_json
    from synapse.evaluation.report.tables import headline, run_tables
    from synapse_common.outputs import ReportFolder

    settings = EvaluationSettings.load(**scoring)
    llm = LLMSettings.load(llm_concurrency=concurrency, llm_rate_limit=rate_limit)
    inputs = run, against
    folder = output and ReportFolder(output, "evaluation", overwrite=overwrite, inputs=inputs)
    with report_interrupt():
        evaluation = Evaluator(settings, llm).evaluate(run, against)
    summary = evaluation.summary
    if folder:
        from synapse.evaluation.report.page import write_report

        write_report(evaluation, folder)
        print(f"Wrote {folder.path / 'report.html'}, with JSON and CSV beside it.", file=sys.stderr)
    if as_json:
        print(to_json(summary))
    else:
        from synapse.evaluation.report.terminal import print_tables

        print_tables(f"{run}: {headline(summary)}", run_tables(summary), summary["method"])
