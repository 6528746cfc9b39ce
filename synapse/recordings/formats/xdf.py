"""XDF, as LabRecorder writes it: streams of EEG and of markers, each with its own clock."""

import logging
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from synapse.errors import InputError
from synapse.recordings import clock
from synapse.recordings.recording import Recording
from synapse.recordings.streams import Stream, choose_signal, describe


def read_xdf(path: Path, name: str | None) -> Recording:
    """The EEG stream of this `name`, or the only one, with the events of every marker stream."""
    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    try:
        # Its own evening out of jitter would hide any pause of less than 500 samples.
        loaded, _ = pyxdf.load_xdf(path, dejitter_timestamps=False)
        loaded = [each for each in loaded if len(each["time_stamps"])]
        streams = [_stream(each["info"]) for each in loaded]
    except Exception as error:  # it has no error of its own
        raise InputError(f"Cannot read {path}: it is damaged, or not XDF ({error}).") from error
    streams, loaded = _with_restarts_joined(streams, loaded)
    if (row := choose_signal(streams, name, str(path))) is None:
        raise InputError(
            f"{path} has no {f'stream of samples named {name}' if name else 'EEG stream'}. "
            f"Those with samples are: {describe(streams)}. Name one with --stream."
        )
    stamps, samples = loaded[row]["time_stamps"], loaded[row]["time_series"]
    channels, gains = streams[row].typed_channels()
    if not (step := clock.usual_step(stamps)) > 0:
        raise InputError(f"{path} holds no EEG: its stream has {len(stamps)} samples.")
    breaks = clock.jumps(stamps, step, 1 / step)
    sfreq = clock.rate_of(clock.exact_step(stamps, breaks), streams[row].sfreq)
    recording = Recording(
        str(path),
        sfreq,
        channels,
        lambda rows: samples[:, rows].T * gains[rows, None],
        breaks=breaks,
    )
    stretches = list(pairwise([0, *map(int, recording.breaks), len(stamps)]))

    def sample(time: float) -> float:
        """A marker with no EEG lands before the first sample, so its trial is dropped."""
        for start, stop in stretches:
            if stamps[start] <= time <= stamps[stop - 1]:
                return start + clock.sample_at(time, stamps[start:stop], sfreq)
        return float(-2 - abs(time - stamps[0]) * sfreq)

    for stream, each in zip(streams, loaded, strict=True):
        if stream.is_markers or not stream.is_signal:
            marks = zip(each["time_stamps"], map(stream.codes_in, each["time_series"]), strict=True)
            notes, before = [], None
            for time, codes in marks:
                if not (stream.is_signal and codes == before):  # a value that is held
                    notes += [(sample(time), 0.0, code) for code in codes]
                before = codes
            recording.annotate(stream.name, notes)
    return recording


def _with_restarts_joined(
    streams: list[Stream], loaded: list[dict[str, Any]]
) -> tuple[list[Stream], list[dict[str, Any]]]:
    """An amplifier that was started again is a second stream, alike and later than the first."""
    joined: list[tuple[Stream, dict[str, Any]]] = []
    for stream, each in sorted(
        zip(streams, loaded, strict=True), key=lambda pair: pair[1]["time_stamps"][0]
    ):
        ended = (
            own
            for s, own in joined
            if s == stream and own["time_stamps"][-1] < each["time_stamps"][0]
        )
        if stream.is_signal and (first := next(ended, None)):
            first |= {
                key: np.concatenate([first[key], each[key]])
                for key in ("time_stamps", "time_series")
            }
        else:
            joined.append((stream, each))
    joined.sort(key=lambda pair: streams.index(pair[0]))
    return [stream for stream, _ in joined], [each for _, each in joined]


def _stream(info: dict[str, Any]) -> Stream:
    def first(node: Any, key: str) -> Any:
        return ((node if isinstance(node, dict) else {}).get(key) or [None])[0] or ""

    listing = first(first(info, "desc"), "channels")
    listed = listing.get("channel", []) if isinstance(listing, dict) else []
    count = int(first(info, "channel_count"))
    return Stream(
        first(info, "name"),
        first(info, "type"),
        float(first(info, "nominal_srate")),
        first(info, "channel_format") == "string",
        [
            (first(c, "label") or first(c, "name"), first(c, "type"), first(c, "unit"))
            for c in (listed + [None] * count)[:count]
        ],
    )
