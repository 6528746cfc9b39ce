"""`synapse decode`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from synapse.cli.options import DECODING, with_settings
from synapse.errors import InputError, SynapseError

if TYPE_CHECKING:
    from synapse.runs import RunSummary
    from synapse.settings import Settings

INTERRUPTED = 130


@with_settings(*DECODING)
def decode(
    settings: "Settings",
    trials: Annotated[Path, Argument(help="Trials as JSON Lines, CSV, Parquet or NPZ.")],
    output: Annotated[Path, Option("--output", "-o", help="The run to write, as JSON Lines.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an output made with other settings or input.")
    ] = False,
    samples: Annotated[
        int | None, Option(help="LLM captions a trial, of which consensus picks one. [default: 1]")
    ] = None,
    temperature: Annotated[
        float | None, Option(help="The LLM's. [default: 0.2, or 0.8 with --samples]")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(help="Longest LLM reply. [default: 2048 hosted, 96 local]")
    ] = None,
    concurrency: Annotated[int | None, Option(help="LLM requests at once. [default: 8]")] = None,
    rate_limit: Annotated[
        float | None, Option(help="Most LLM requests a minute. [default: no limit]")
    ] = None,
) -> None:
    """Caption trials. The same command resumes a stopped run and retries failed trials."""
    from contextlib import closing

    from synapse.decoders import CONSENSUS, load_decoder
    from synapse.decoders.settings import LLMSettings
    from synapse.pipeline import Pipeline
    from synapse.runs import decode_to_file
    from synapse.trial_files import read_trials

    llm = LLMSettings.load(
        llm_samples=samples,
        llm_temperature=temperature,
        llm_max_tokens=max_tokens,
        llm_concurrency=concurrency,
        llm_rate_limit=rate_limit,
    )
    if settings.decoder == CONSENSUS and (samples or 1) > 1:
        raise InputError("--samples draws captions from an LLM. Add --decoder provider:model.")
    given = read_trials(trials)
    if output.exists() and output.samefile(trials):
        raise InputError(f"{output} is the input. Name another file for the run.")
    with closing(Pipeline(settings)) as pipeline:
        try:
            decoder = load_decoder(settings.decoder, pipeline.index, llm)
            summary = decode_to_file(pipeline, given, output, decoder=decoder, overwrite=overwrite)
        except KeyboardInterrupt as error:
            print("Interrupted.", *getattr(error, "__notes__", ()), file=sys.stderr)
            raise Exit(INTERRUPTED) from None
        except SynapseError as error:
            raise SynapseError(" ".join([str(error), *getattr(error, "__notes__", ())])) from None
    _report(summary, output)


def _report(summary: "RunSummary", output: Path) -> None:
    from collections import Counter

    from synapse.runs.writing import describe_tokens

    total, failed = len(summary.records), summary.failed
    resumed = f", {summary.resumed:,} of them earlier" if summary.resumed else ""
    print(
        f"Captioned {total - len(failed):,} of {total:,} trials{resumed}: {output}."
        f"{describe_tokens(summary.tokens)}",
        file=sys.stderr,
    )
    if failed:
        [(cause, count)] = Counter(str(record["error"]) for record in failed).most_common(1)
        raise SynapseError(
            f"{len(failed):,} of {total:,} trials failed, {count:,} with: {cause.rstrip('.')}. "
            "The same command retries only those."
        )
