"""Lab Streaming Layer, through MNE-LSL. A thread follows each stream, and finds it again if lost.

MNE-LSL is imported only on connecting, since that loads liblsl, which uses the network.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from synapse.errors import InputError
from synapse.recordings.streams import Stream, choose_signal, describe
from synapse_common.messages import say, warn

_CONFIGS = ("lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg")  # liblsl's own
# On a machine with no network, multicast would find only one of that machine's streams.
_DEFAULT_CONFIG = "[lab]\nKnownPeers = {127.0.0.1}\n[log]\nlevel = -3\n"
_SEARCH_SECONDS = 1.0  # liblsl asks its known peers only after half a second
_PATIENCE_SECONDS = 0.5  # of a blocking call, after which a thread sees that it should stop
_SILENT_SECONDS = 3.0
_OPENING_SECONDS = 5.0


class Connected(NamedTuple):
    """The EEG stream has been found, or found again."""

    stream: Stream


class Samples(NamedTuple):
    values: np.ndarray  # (samples, channels)
    stamps: np.ndarray  # (samples,), in seconds of this machine's LSL clock


class Marker(NamedTuple):
    time: float
    text: str


Message = Connected | Samples | Marker | Exception
Choice = Callable[[Sequence[Stream]], int | None]


@contextmanager
def listening(stream: str | None, markers: str | None) -> "Iterator[SimpleQueue[Message]]":
    """A queue of all that the EEG `stream` and its `markers` send. None means the only one."""
    from mne_lsl.lsl import set_config_content

    if not ("LSLAPICFG" in os.environ or any(Path(p).expanduser().exists() for p in _CONFIGS)):
        set_config_content(_DEFAULT_CONFIG)
    queue: SimpleQueue[Message] = SimpleQueue()
    stop = threading.Event()
    followers = [
        _Follower("EEG", lambda found: choose_signal(found, stream, "The network"), queue, stop),
        _Follower("marker", lambda found: _choose_markers(found, markers), queue, stop),
    ]
    for follower in followers:
        follower.start()
    try:
        yield queue
    finally:
        stop.set()
        for follower in followers:
            follower.join()


def _choose_markers(streams: Sequence[Stream], name: str | None) -> int | None:
    if name:
        rows = [row for row, s in enumerate(streams) if s.name.casefold() == name.casefold()]
    else:
        rows = [row for row, stream in enumerate(streams) if stream.is_markers]
    if len(rows) > 1:
        raise InputError(
            f"The network has several marker streams: {describe([streams[row] for row in rows])}. "
            "Name one with --markers."
        )
    return rows[0] if rows else None


class _Follower(threading.Thread):
    def __init__(
        self, kind: str, choose: Choice, queue: "SimpleQueue[Message]", stop: threading.Event
    ) -> None:
        super().__init__(daemon=True)
        self._kind, self._choose, self._queue, self._stopping = kind, choose, queue, stop
        self._name: str | None = None  # once it has one stream, it takes no stranger's
        self._searcher = ThreadPoolExecutor(1)  # so that no marker waits for a search

    def run(self) -> None:
        from mne_lsl.lsl._utils import LostError

        try:
            while info := self._find():
                try:
                    self._follow(info)
                except (LostError, TimeoutError):
                    warn(f"Lost the {self._kind} stream {info.name}. Waiting for it.")
        except Exception as error:  # the main thread raises it
            self._queue.put(error)
        finally:
            self._searcher.shutdown()

    def _find(self) -> Any:
        said = None
        while not self._stopping.is_set():
            found = _search(self._name)
            streams = list(map(_described, found))
            if (row := self._choose(streams)) is not None:
                return found[row]
            if not self._name and said != (said := describe(sorted(streams))):
                other = "" if self._kind == "EEG" else " A trigger channel serves as well."
                say(f"No {self._kind} stream yet. On the network: {said}.{other}")
        return None

    def _follow(self, info: Any) -> None:
        """Until it is stopped. liblsl's own recovery would wait for ever for a changed source."""
        from mne_lsl.lsl import StreamInlet

        inlet = StreamInlet(info, recover=False, processing_flags=["clocksync"])
        inlet.open_stream(_OPENING_SECONDS)
        inlet.time_correction(_OPENING_SECONDS)
        stream = _described(inlet.get_sinfo(_OPENING_SECONDS), with_channels=True)
        self._name, silent, before = stream.name, 0.0, None
        search: Future[bool] | None = None
        say(f"Reading the {self._kind} stream {stream.name}.")
        if self._kind == "EEG":
            self._queue.put(Connected(stream))
        while not self._stopping.is_set():
            first, stamp = inlet.pull_sample(_PATIENCE_SECONDS)
            silent = 0 if stamp is not None else silent + _PATIENCE_SECONDS
            if stamp is None:
                if silent == _SILENT_SECONDS and self._kind == "EEG":
                    warn(f"The EEG stream {stream.name} is silent. Waiting for it.")
                if search is None or search.done():
                    if search and search.result():
                        raise TimeoutError
                    search = self._searcher.submit(_is_replaced, info)
            elif self._kind == "EEG":
                first = np.array(first, float)  # the inlet uses its buffers again
                rest, stamps = inlet.pull_chunk()
                self._queue.put(Samples(np.vstack([first, rest]), np.append(stamp, stamps)))
            else:
                codes = stream.codes_in(first)
                for code in () if stream.is_signal and codes == before else codes:
                    self._queue.put(Marker(stamp, code))
                before = codes


def _search(name: str | None) -> list[Any]:
    from mne_lsl.lsl import resolve_streams

    return [info for info in resolve_streams(_SEARCH_SECONDS) if name in (None, info.name)]


def _is_replaced(info: Any) -> bool:
    """A sender may start again without having closed its first connection."""
    found = _search(info.name)
    return bool(found) and all(other.uid != info.uid for other in found)


def _described(info: Any, with_channels: bool = False) -> Stream:
    channels, node = [], info.desc.child("channels").child("channel")
    for _ in range(info.n_channels if with_channels else 0):
        channels.append((*map(node.child_value, ("label", "type", "unit")),))
        node = node.next_sibling()
    return Stream(info.name, info.stype, info.sfreq, isinstance(info.dtype, str), channels)
