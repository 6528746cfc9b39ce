"""`synapse epochs`: recordings or a data set to a trial file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from synapse.errors import needs_extra

Events = Annotated[
    Path | None,
    Option(help="Table of code, label and caption. [default: events.csv beside the recordings]"),
]
Subjects = Annotated[str | None, Option(help="Only these subjects, such as 1,2. [default: all]")]
Channels = Annotated[str | None, Option(help="Such as TP9,TP10. [default: every EEG channel]")]
Low = Annotated[float | None, Option(help="High-pass edge in Hz; 0 for none. [default: 1]")]
High = Annotated[float | None, Option(help="Low-pass edge in Hz. [default: 30]")]
Start = Annotated[float | None, Option(help="Seconds from the event. [default: -0.1]")]
Stop = Annotated[float | None, Option(help="Seconds from the event. [default: 0.6]")]
Sfreq = Annotated[float | None, Option(help="Resample to this rate in Hz. [default: 128]")]
RecordedSfreq = Annotated[float | None, Option(help="The rate of a CSV file that has no times.")]
ThingsSplit = Annotated[
    str | None, Option(help="THINGS-EEG2: cross-exemplar or zero-shot. [default: cross-exemplar]")
]


def epochs(
    data: Annotated[list[Path], Argument(help="Recordings, a folder of them, or a data set.")],
    output: Annotated[Path, Option("--output", "-o", help="An .npz or .jsonl file.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    split: Annotated[
        str | None, Option(help="Of a data set: train, val, test or all. [default: all]")
    ] = None,
    events: Events = None,
    subjects: Subjects = None,
    channels: Channels = None,
    low: Low = None,
    high: High = None,
    start: Start = None,
    stop: Stop = None,
    sfreq: Sfreq = None,
    recorded_sfreq: RecordedSfreq = None,
    things_split: ThingsSplit = None,
) -> None:
    """Cut raw EEG into a trial file."""
    flags = locals().copy()
    from synapse.outputs import require_free
    from synapse.recordings.settings import RecordingSettings
    from synapse.trial_files import write_trials

    require_free(output, overwrite)
    settings = RecordingSettings.load(
        **{name: flags[name] for name in RecordingSettings.model_fields}
    )
    with needs_extra("frontend"):
        from synapse.recordings.reader import read_recordings

        trials, _ = read_recordings(data, settings)
    write_trials(trials, output, overwrite=overwrite)
    print(f"Wrote {len(trials):,} trials to {output}.")
