"""`synapse compare`."""

import glob
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from synapse.cli.commands.decode import Concurrency, RateLimit, report_interrupt
from synapse.cli.commands.evaluate import (
    SCORING,
    OverwriteReport,
    PictureFolder,
    References,
    scoring_settings,
)
from synapse.cli.options import Json, with_flags
from synapse.errors import InputError


@with_flags("scoring", SCORING)
def compare(
    scoring: dict[str, Any],
    runs: Annotated[
        list[str],
        Argument(
            metavar="RUN...",
            help="A file, or NAME=FILE. Files of one NAME, such as 'ours=sub*.json', are its "
            "subjects.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A folder for LaTeX, Markdown, CSV, HTML and figures."),
    ] = None,
    baseline: Annotated[
        str | None, Option(help="The run that the others are set against. [default: the first]")
    ] = None,
    references: References = None,
    pictures: PictureFolder = None,
    overwrite: OverwriteReport = False,
    concurrency: Concurrency = None,
    rate_limit: RateLimit = None,
    as_json: Json = False,
) -> None:
    """Put runs in one table, by subject, with paired differences that are corrected."""
    from synapse.decoders.llm.settings import LLMSettings
    from synapse.evaluation import comparison as study
    from synapse.evaluation.evaluator import Evaluator
    from synapse.evaluation.report import comparison as report
    from synapse.evaluation.report.export import to_json
    from synapse.evaluation.report.pictures import Thumbnails
    from synapse.evaluation.report.terminal import print_tables
    from synapse_common.outputs import ReportFolder

    llm = LLMSettings.load(llm_concurrency=concurrency, llm_rate_limit=rate_limit)
    evaluator, stimuli = Evaluator(scoring_settings(scoring), llm), Thumbnails(pictures)
    named = _named(runs)
    baseline = next((n for n, files in named.items() if baseline in files), baseline)
    inputs = [references, *(Path(file) for files in named.values() for file in files)]
    folder = output and ReportFolder(
        output, "comparison", report.FILES, overwrite=overwrite, inputs=inputs
    )
    with report_interrupt():
        comparison = study.compare(
            named, baseline=baseline, references=references, evaluator=evaluator
        )
    summary = comparison.summary
    if folder:
        report.write_report(comparison, folder, stimuli)
        print(f"Wrote {folder.path / 'report.html'}, with the tables beside it.", file=sys.stderr)
    if as_json:
        print(to_json(summary))
    else:
        headline, tables = report.comparison_headline(summary), report.comparison_tables(summary)
        print_tables(headline, tables, summary["method"], summary["conclusion"])


def _named(arguments: list[str]) -> dict[str, list[str]]:
    """Each run's files. A shell leaves a pattern after ``NAME=`` as it is."""
    from synapse.evaluation.run_names import distinct_names

    given: list[tuple[str, str]] = []
    for argument in arguments:
        # A name and a path may each hold an = of their own, as in lr=0.1/run.jsonl.
        cuts = [-1, *(at for at, sign in enumerate(argument) if sign == "=")]
        readings = ((argument[: max(at, 0)], _files(argument[at + 1 :])) for at in cuts)
        name, files = next((reading for reading in readings if reading[1]), ("", []))
        if not files:
            raise InputError(f"There is no file for {argument}.")
        given += [(name.strip(), file) for file in files]
    bare = [file for name, file in given if not name]
    own = distinct_names(bare) if bare else []
    if taken := {name for name, _ in given}.intersection(own):
        raise InputError(f"Two runs would be called {min(taken)}. Name each, as NAME=FILE.")
    named: dict[str, list[str]] = {}
    for name, file in given:
        named.setdefault(name or own.pop(0), []).append(file)
    return named


def _files(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    found = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern))  # noqa: PTH110, PTH207
    return [file for file in found if not file.endswith(".manifest.json") or found == [pattern]]
