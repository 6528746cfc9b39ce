"""`synapse calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from synapse.cli.options import with_settings
from synapse.errors import InputError

if TYPE_CHECKING:
    from synapse.settings import Settings

Certainty = Annotated[
    float | None, Option(help="The share of claims that must be true. [default: 0.8]")
]


@with_settings("vocabulary", "frontend", "top_k")
def calibrate(
    settings: "Settings",
    trials: Annotated[Path, Argument(help="Trials with a true_label, held out from the encoder.")],
    output: Annotated[Path, Option("--output", "-o", help="The calibration to write, as JSON.")],
    certainty: Certainty = None,
    sense: Annotated[
        list[str] | None,
        Option(metavar="WORD=KIND", help="What a word means, as crane=bird or crane=crane.n.05."),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is not a calibration.")
    ] = False,
) -> None:
    """Learn how far the evidence can be trusted, so that each trial gets a claim or none."""
    from synapse.claims import calibrating, describing, files
    from synapse.inputs import load_trials
    from synapse.pipeline import Pipeline
    from synapse_common.outputs import protect_inputs

    senses = dict(stated.partition("=")[::2] for stated in sense or ())
    if not all(senses.values()):
        raise InputError("--sense takes a word and its kind, as in --sense crane=bird.")
    protect_inputs([trials, settings.vocabulary], [output])
    files.claim_output(output, overwrite)
    given = load_trials(trials, settings, split="val")
    with Pipeline(settings) as pipeline:
        result = calibrating.calibrate(pipeline, given, certainty=certainty, senses=senses)
    files.save_calibration(result.calibration, output)
    print(*describing.describe(result), *describing.reliability_plots(result), sep="\n")
    print(f"\nWrote {output}. Use it with --calibration, on other trials than these.")
