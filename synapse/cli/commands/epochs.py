"""`synapse epochs`: recordings or a data set to a trial file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from synapse.cli.options import with_flags
from synapse.errors import needs_extra

Markers = Annotated[
    str | None,
    Option(help="The channel, column or stream that holds the events. [default: any usual one]"),
]
Stream = Annotated[str | None, Option(help="The name of the EEG stream, if there are several.")]
Scale = Annotated[
    float | None, Option(help="Makes the values microvolts, if the stated unit is wrong.")
]
CUTTING = {
    "events": Annotated[
        Path | None,
        Option(
            help="Table of code, label and caption. [default: events.csv beside the recordings]"
        ),
    ],
    "subjects": Annotated[
        str | None, Option(help="Only these subjects, such as 1,2. [default: all]")
    ],
    "sessions": Annotated[str | None, Option(help="BIDS: only these sessions. [default: all]")],
    "tasks": Annotated[str | None, Option(help="BIDS: only these tasks. [default: all]")],
    "runs": Annotated[str | None, Option(help="BIDS: only these runs. [default: all]")],
    "markers": Markers,
    "stream": Stream,
    "scale": Scale,
    "channels": Annotated[
        str | None, Option(help="Such as TP9,TP10. [default: every EEG channel]")
    ],
    "low": Annotated[float | None, Option(help="High-pass edge in Hz; 0 for none. [default: 1]")],
    "high": Annotated[float | None, Option(help="Low-pass edge in Hz. [default: 30]")],
    "start": Annotated[float | None, Option(help="Seconds from the event. [default: -0.1]")],
    "stop": Annotated[float | None, Option(help="Seconds from the event. [default: 0.6]")],
    "sfreq": Annotated[float | None, Option(help="Resample to this rate in Hz. [default: 128]")],
    "recorded_sfreq": Annotated[
        float | None, Option(help="The rate of a CSV file that has no times.")
    ],
    "things_split": Annotated[
        str | None,
        Option(help="THINGS-EEG2: cross-exemplar or zero-shot. [default: cross-exemplar]"),
    ],
}


@with_flags("cutting", CUTTING)
def epochs(
    cutting: dict[str, Any],
    data: Annotated[list[Path], Argument(help="Recordings, a folder of them, or a data set.")],
    output: Annotated[Path, Option("--output", "-o", help="An .npz or .jsonl file.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    split: Annotated[
        str | None, Option(help="Of a data set: train, val, test or all. [default: all]")
    ] = None,
) -> None:
    """Cut raw EEG into a trial file."""
    from synapse.recordings.settings import RecordingSettings
    from synapse.trial_files import write_trials
    from synapse_common.outputs import require_free

    require_free(output, overwrite)
    settings = RecordingSettings.load(split=split, **cutting)
    with needs_extra("frontend"):
        from synapse.recordings.reader import read_recordings

        trials, _ = read_recordings(data, settings)
    write_trials(trials, output)
    print(f"Wrote {len(trials):,} trials to {output}.")
