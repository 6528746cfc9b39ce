"""`synapse ablate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from synapse.cli.commands import decode
from synapse.cli.commands.evaluate import SCORING, PictureFolder, scoring_settings
from synapse.cli.options import DECODING, Json, with_flags, with_settings

if TYPE_CHECKING:
    from synapse.settings import Settings


@with_settings(*DECODING)
@with_flags("scoring", SCORING)
def ablate(
    settings: "Settings",
    scoring: dict[str, Any],
    trials: Annotated[Path, Argument(help="Trials with a reference or a true_label.")],
    output: Annotated[Path, Option("--output", "-o", help="A folder for the runs and the report.")],
    variants: Annotated[
        list[str] | None,
        Option(
            help="Besides full: no_keywords, no_label, no_exemplars, no_facts, keywords_only, "
            "sense, noise, m0, m3, m5. [default: all that apply]"
        ),
    ] = None,
    pictures: PictureFolder = None,
    overwrite: decode.Overwrite = False,
    temperature: decode.Temperature = None,
    max_tokens: decode.MaxTokens = None,
    concurrency: decode.Concurrency = None,
    rate_limit: decode.RateLimit = None,
    as_json: Json = False,
) -> None:
    """Decode with each part turned off, and compare. The same command resumes."""
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation import ablation as study
    from synapse.evaluation.evaluator import Evaluator
    from synapse.evaluation.report import ablation as report
    from synapse.evaluation.report.export import to_json
    from synapse.evaluation.report.pictures import Thumbnails
    from synapse.evaluation.report.terminal import print_tables
    from synapse.inputs import load_trials
    from synapse.pipeline import Pipeline
    from synapse.runs.writing import describe_tokens
    from synapse_common.outputs import ReportFolder, protect_inputs

    evaluation, stimuli = scoring_settings(scoring), Thumbnails(pictures)
    pipeline = Pipeline(settings).replace(
        llm_temperature=temperature,
        llm_max_tokens=max_tokens,
        llm_concurrency=concurrency,
        llm_rate_limit=rate_limit,
    )
    folder = ReportFolder(output, "ablation", report.FILES, overwrite=overwrite, inputs=[trials])
    if overwrite:
        protect_inputs([trials], output.glob("*.jsonl"))
    given = load_trials(trials, settings)
    with pipeline, decode.report_interrupt():
        ablation = study.ablate(
            pipeline,
            given,
            output,
            variants or (),
            evaluator=Evaluator(evaluation, LLMSettings.load(**pipeline.llm)),
            overwrite=overwrite,
            source=trials,
        )
    report.write_report(ablation, folder, stimuli)
    summary = ablation.summary
    if as_json:
        print(to_json(summary))
    else:
        headline, tables = report.ablation_headline(summary), report.ablation_tables(summary)
        print_tables(headline, tables, summary["method"], summary["conclusion"])
    print(f"Wrote {output / 'report.html'}.{describe_tokens(summary['tokens'])}", file=sys.stderr)
