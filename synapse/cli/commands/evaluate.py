"""`synapse evaluate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from synapse.cli.commands.decode import Concurrency, RateLimit, report_interrupt
from synapse.cli.options import Json, with_flags

if TYPE_CHECKING:
    from synapse.evaluation.metrics.families import EvaluationSettings

SCORING = {
    "metrics": Annotated[
        str | None,
        Option(
            help="Any of claims, content, rouge, bleu, retrieval, labels, keywords, cider, meteor, "
            "bertscore; or all. [default: the first seven, and cider under --protocol coco]"
        ),
    ],
    "protocol": Annotated[
        str | None,
        Option(
            help="standard; published, for Thought2Text's figures; or coco, for corpus BLEU, "
            "ROUGE-L and CIDEr. [default: standard]"
        ),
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
References = Annotated[
    Path | None,
    Option(help="COCO's annotations, or a map or table of captions by id or stimulus."),
]
PictureFolder = Annotated[
    Path | None, Option(help="A folder of the stimuli, to show beside the captions in the report.")
]
OverwriteReport = Annotated[
    bool, Option("--overwrite", help="Replace another kind of report, such as an ablation's.")
]


def scoring_settings(flags: dict[str, Any]) -> "EvaluationSettings":
    """Also imports NLTK without its optional libraries, which BLEU does not use.

    They would take half of the command's time. In a user's own process, NLTK is left whole.
    """
    from synapse.evaluation.metrics.families import EvaluationSettings

    settings = EvaluationSettings.load(**flags)
    if settings.protocol != "coco":
        hidden: dict[str, Any] = dict.fromkeys({"scipy", "sklearn"} - sys.modules.keys())
        sys.modules.update(hidden)
        try:
            import nltk  # noqa: F401
        finally:
            for name in hidden:
                del sys.modules[name]
    return settings


@with_flags("scoring", SCORING)
def evaluate(
    scoring: dict[str, Any],
    run: Annotated[
        Path,
        Argument(help="From `synapse decode`, or COCO's results, or a map from id to caption."),
    ],
    against: Annotated[
        Path | None, Option(help="A second run to compare with, pair by pair.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the HTML report, JSON and CSV.")
    ] = None,
    references: References = None,
    pictures: PictureFolder = None,
    overwrite: OverwriteReport = False,
    concurrency: Concurrency = None,
    rate_limit: RateLimit = None,
    as_json: Json = False,
) -> None:
    """Score a run beside controls that have no brain signal."""
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation.evaluator import Evaluator
    from synapse.evaluation.report.export import to_json
    from synapse.evaluation.report.pictures import Thumbnails
    from synapse.evaluation.report.tables import headline, run_tables
    from synapse_common.outputs import ReportFolder

    settings = scoring_settings(scoring)
    llm = LLMSettings.load(llm_concurrency=concurrency, llm_rate_limit=rate_limit)
    inputs, stimuli = (run, against, references), Thumbnails(pictures)
    folder = output and ReportFolder(output, "evaluation", overwrite=overwrite, inputs=inputs)
    with report_interrupt():
        evaluation = Evaluator(settings, llm).evaluate(run, against, references)
    summary = evaluation.summary
    if folder:
        from synapse.evaluation.report.page import write_report

        write_report(evaluation, folder, stimuli)
        print(f"Wrote {folder.path / 'report.html'}, with JSON and CSV beside it.", file=sys.stderr)
    if as_json:
        print(to_json(summary))
    else:
        from synapse.evaluation.report.terminal import print_tables

        tables = run_tables(summary)
        print_tables(headline(summary), tables, summary["method"], summary["conclusion"])
