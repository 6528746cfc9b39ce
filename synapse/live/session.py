"""From a stream's messages to records."""

import time
from collections.abc import Iterator, Sequence
from queue import Empty, SimpleQueue
from threading import Event

import numpy as np

from synapse.decoders import CONSENSUS
from synapse.errors import InputError
from synapse.live.cutting import StreamCutter, timing_of
from synapse.live.network import Connected, Marker, Message, Samples
from synapse.live.pooling import CERTAINTY, MOST_REPEATS, Pools
from synapse.pipeline import Pipeline
from synapse.recordings.events import read_events
from synapse.recordings.preparation import settings_for, trained_preparation
from synapse.recordings.settings import RecordingSettings
from synapse.records import Record
from synapse.trials import Trial

_REFUSALS_AT_FIRST = 3  # then it is the stream that is wrong, and not an electrode that slipped
_WARM_UP_QUERIES = 100  # after which the embedded graph cuts its slice, which would stall a trial


class Session:
    """Decodes the trials of one stream. What would fail at the first trial fails on making it.

    Attributes:
        decoded: How many trials have been decoded.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        settings: RecordingSettings,
        *,
        channel_names: Sequence[str] = (),
        every_marker: bool = False,
        pool_by: str | None = None,
        certainty: float | None = None,
        max_repeats: int | None = None,
    ) -> None:
        if (frontend := pipeline.frontend) is None:
            raise InputError("Live EEG needs --frontend DIR, made by `synapse train`.")
        if not frontend.signal or not (trained := trained_preparation(frontend.config)):
            raise InputError(
                f"{pipeline.settings.frontend} does not know how its trials were filtered and cut, "
                "so it cannot cut a stream. Train one on recordings."
            )
        if not pool_by and (certainty, max_repeats) != (None, None):
            raise InputError("--certainty and --max-repeats go with --pool-by.")
        table = read_events(settings.events) if settings.events else trained.get("events") or {}
        settings = settings_for(trained, settings)
        self.cutter = StreamCutter(settings, trained, table, every_marker or not table)
        self.decoded = 0
        self._pipeline, self._names, self._pools = pipeline, channel_names, None
        self._refusals = 0
        if pool_by:
            certainty = CERTAINTY if certainty is None else certainty
            most = MOST_REPEATS if max_repeats is None else max_repeats
            self._pools = Pools(pipeline, table, pool_by, certainty, most)
        self._warm_up(settings, frontend.signal.scale or [1.0])

    def follow(
        self, queue: "SimpleQueue[Message]", stop: Event, trials: int | None, wait: float | None
    ) -> Iterator[Record]:
        """Records, until `stop`, or so many `trials`, or `wait` seconds with no EEG."""
        heard, has_started = time.monotonic(), False
        while wait is None or time.monotonic() - heard < wait or not queue.empty():
            if stop.is_set():
                return
            try:
                message = queue.get(timeout=0.2)
            except Empty:
                continue
            yield from self.take(message)
            if isinstance(message, Samples):
                heard, has_started = time.monotonic(), True
            if trials is not None and self.decoded >= trials:
                return
        if not has_started:
            raise InputError(
                f"No EEG came within {wait:g} s. Start its Lab Streaming Layer stream or, if its "
                "type is not EEG, name it with --stream."
            )

    def take(self, message: Message) -> Iterator[Record]:
        """The records that this message completes."""
        match message:
            case Connected(stream):
                self.cutter.connect(stream, self._names)
            case Samples(values, stamps):
                self.cutter.add_samples(values, stamps)
            case Marker(onset, text):
                self.cutter.add_marker(onset, text)
            case _:
                raise message
        for trial in self.cutter.trials():
            try:
                records = self._decode(self.cutter.in_microvolts(trial))
            except InputError as error:
                self._refusals += 1
                if not self.decoded and self._refusals >= _REFUSALS_AT_FIRST:
                    raise
                self.cutter.drop(str(trial.id), "it cannot be decoded", str(error))
            else:
                self.decoded += 1
                yield from records

    def finish(self) -> Iterator[Record]:
        """The records of the pools that are still open."""
        self.cutter.finish()
        yield from self._pools.finish() if self._pools else ()

    def _decode(self, trial: Trial) -> list[Record]:
        if self._pools:
            return list(self._pools.add(trial))
        [record] = self._pipeline.decode([trial])
        return [record | timing_of(trial)]

    def _warm_up(self, settings: RecordingSettings, scale: Sequence[float]) -> None:
        """Open every store and model. A model that may charge for a caption is only loaded."""
        noise = np.random.default_rng(0).normal(size=(len(settings.channels), len(settings.times)))
        about = {"ch_names": list(settings.channels), **settings.described}
        trial = Trial("warm-up", eeg=noise * max(scale), reference="warm-up", extra=about)
        gathered = self._pipeline.gather([trial])
        if self._pipeline.decoder.name == CONSENSUS:
            self._pipeline.caption(gathered)
        words_alone = self._pipeline.replace(frontend=None, calibration=None)
        for _ in range(_WARM_UP_QUERIES):
            words_alone.denoise([gathered[0][0]["keywords"]])
