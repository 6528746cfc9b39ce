"""`synapse decode`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from synapse.cli.options import DECODING, PoolBy, with_settings
from synapse.errors import InputError, SynapseError

if TYPE_CHECKING:
    from synapse.runs import RunSummary
    from synapse.settings import Settings

INTERRUPTED = 130

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an output made with other settings or input.")
]
Samples = Annotated[
    int | None, Option(help="LLM captions a trial, of which consensus picks one. [default: 1]")
]
Temperature = Annotated[
    float | None, Option(help="The LLM's temperature. [default: 0.2, or 0.8 with --samples]")
]
MaxTokens = Annotated[
    int | None, Option(help="Longest LLM reply. [default: 2048 hosted, 96 local]")
]
Concurrency = Annotated[int | None, Option(help="LLM requests at once. [default: 8]")]
RateLimit = Annotated[float | None, Option(help="Most LLM requests a minute. [default: no limit]")]


@with_settings(*DECODING)
def decode(
    settings: "Settings",
    trials: Annotated[Path, Argument(help="A trial file or, with --frontend, raw recordings.")],
    output: Annotated[Path, Option("--output", "-o", help="The run to write, as JSON Lines.")],
    overwrite: Overwrite = False,
    pool_by: PoolBy = None,
    samples: Samples = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    concurrency: Concurrency = None,
    rate_limit: RateLimit = None,
) -> None:
    """Caption trials. The same command resumes a stopped run and retries failed trials."""
    from synapse.inputs import load_trials
    from synapse.pipeline import Pipeline
    from synapse.runs import Source, decode_to_file

    pipeline = Pipeline(settings).replace(
        llm_samples=samples,
        llm_temperature=temperature,
        llm_max_tokens=max_tokens,
        llm_concurrency=concurrency,
        llm_rate_limit=rate_limit,
    )
    given = load_trials(trials, settings)
    if output.exists() and output.samefile(trials):
        raise InputError(f"{output} is the input. Name another file for the run.")
    with pipeline, report_interrupt():
        given = pipeline.pool(given, pool_by) if pool_by else given
        source = Source(trials, pool_by)
        summary = decode_to_file(pipeline, given, output, overwrite=overwrite, source=source)
    report_run(summary, output)


@contextmanager
def report_interrupt() -> Iterator[None]:
    """On Ctrl-C, print the exception's notes, which tell how far the run came."""
    try:
        yield
    except KeyboardInterrupt as error:
        print("Interrupted.", *getattr(error, "__notes__", ()), file=sys.stderr)
        raise Exit(INTERRUPTED) from None


def report_run(summary: "RunSummary", output: Path) -> None:
    from collections import Counter

    from synapse.runs.writing import describe_tokens

    total, failed = len(summary.records), summary.failed
    resumed = f", {summary.resumed:,} of them earlier" if summary.resumed else ""
    print(
        f"Captioned {total - len(failed):,} of {total:,} trials{resumed}: {output}."
        f"{describe_tokens(summary.tokens)}",
        file=sys.stderr,
    )
    if seen := sum(record.get("seen_in_training", False) for record in summary.records):
        print(
            f"A model here was fitted on {seen:,} of them, which will not be scored.",
            file=sys.stderr,
        )
    if claims := [record["claim"] for record in summary.records if "claim" in record]:
        print(f"With a claim: {sum(map(bool, claims)):,}.", file=sys.stderr)
    if failed:
        [(cause, count)] = Counter(str(record["error"]) for record in failed).most_common(1)
        raise SynapseError(
            f"{len(failed):,} of {total:,} trials failed, {count:,} with: {cause.rstrip('.')}. "
            "The same command retries only those."
        )
