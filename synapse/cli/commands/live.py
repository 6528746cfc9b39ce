"""`synapse live`: captions from a Lab Streaming Layer stream."""

import gc
import signal
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

from typer import Option

from synapse.cli.commands.epochs import Markers, Scale, Stream
from synapse.cli.options import DECODING, with_settings
from synapse.errors import needs_extra

if TYPE_CHECKING:
    from synapse.settings import Settings


@with_settings(*(name for name in DECODING if name != "vocabulary"))
def live(
    settings: "Settings",
    output: Annotated[
        Path | None, Option("--output", "-o", help="JSON Lines. [default: standard output]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    stream: Stream = None,
    markers: Markers = None,
    events: Annotated[
        Path | None, Option(help="Table of code, label and caption. [default: the front end's]")
    ] = None,
    every_marker: Annotated[
        bool, Option("--every-marker", help="Decode the markers that the table lacks, too.")
    ] = False,
    channel_names: Annotated[
        str, Option(help="Of a stream that names none, in order, such as TP9,AF7,AF8,TP10.")
    ] = "",
    scale: Scale = None,
    pool_by: Annotated[
        str | None, Option(help="marker or stimulus: pool its repeats until there is a claim.")
    ] = None,
    certainty: Annotated[
        float | None, Option(help="At which a pool's claim is made. [default: 0.95]")
    ] = None,
    max_repeats: Annotated[
        int | None, Option(help="After which a pool ends with no claim. [default: 60]")
    ] = None,
    trials: Annotated[int | None, Option(min=1, help="Stop after this many trials.")] = None,
    wait: Annotated[
        float | None, Option(min=0, help="Stop after this many seconds with no EEG.")
    ] = None,
) -> None:
    """Caption each marked trial of a Lab Streaming Layer stream as it comes, until Ctrl-C."""
    from synapse.pipeline import Pipeline
    from synapse.recordings.settings import RecordingSettings
    from synapse_common.messages import say

    cutting = RecordingSettings.load(stream=stream, markers=markers, events=events, scale=scale)
    with ExitStack() as stack, needs_extra("live"):
        from threadpoolctl import threadpool_limits

        from synapse.live.network import listening
        from synapse.live.output import writing
        from synapse.live.session import Session

        pipeline = stack.enter_context(Pipeline(settings)).pinned()
        session = Session(
            pipeline,
            cutting,
            channel_names=[name.strip() for name in channel_names.split(",") if name.strip()],
            every_marker=every_marker,
            pool_by=pool_by,
            certainty=certainty,
            max_repeats=max_repeats,
        )
        write = stack.enter_context(writing(output, overwrite, pipeline))
        queue = stack.enter_context(listening(cutting.stream, cutting.markers))
        stop = _stop_on_signals(stack)
        # One trial is too little to share among threads, or to wait for a search for cycles.
        stack.enter_context(threadpool_limits(1))
        gc.freeze()
        for record in chain(session.follow(queue, stop, trials, wait), session.finish()):
            write(record)
    lost = (f" Dropped {count:,}: {cause}." for cause, count in session.cutter.dropped.items())
    say(f"Decoded {session.decoded:,} trials.{''.join(lost)}")


def _stop_on_signals(stack: ExitStack) -> Event:
    """Ctrl-C is the usual end, so it lets the record in hand be written. A second one does not."""
    stop = Event()

    def ask(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        stack.callback(signal.signal, number, signal.signal(number, ask))
    return stop
