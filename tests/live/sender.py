"""Streams a simulated session to `synapse live`. Run it only where the network is loopback alone.

It prints the command's exit status and what the command said, as JSON.
"""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

from fixtures.streams import NAMES, RATE, simulated
from support import wait_until


def live(*arguments):
    command = [sys.executable, "-m", "synapse", "live", "--frontend", "frontend", "-o", "run.jsonl"]
    with Path("said.txt").open("w") as said:
        return subprocess.Popen([*command, *arguments], stderr=said)


def has(command, name, text, count):
    assert command.poll() is None, Path("said.txt").read_text()
    return Path(name).exists() and Path(name).read_text().count(text) >= count


def dropped_stream(command):
    """Both streams close in mid-trial, and come again as new sources. Ctrl-C ends it."""
    from mne_lsl.lsl import StreamInfo, StreamOutlet, local_clock

    eeg, markers = simulated(4)
    for turn in (1, 2):
        info = StreamInfo("Headset", "EEG", 2, RATE, "float64", f"eeg{turn}")
        info.set_channel_names(NAMES)
        samples = StreamOutlet(info)
        events = StreamOutlet(StreamInfo("Task", "Markers", 1, 0, "string", f"markers{turn}"))
        wait_until(lambda n=turn: has(command, "said.txt", "Reading the", 2 * n))
        begun, end = local_clock() + 10 * turn, max(markers) + 50
        for at, code in markers.items():
            events.push_sample([code], begun + at / RATE)
        samples.push_chunk(eeg[:end], begun + np.arange(end) / RATE)
        wait_until(lambda n=turn: has(command, "run.jsonl", "\n", 3 * n))
        del samples, events
    command.send_signal(signal.SIGINT)
    command.wait(120)


def player(command):
    """MNE-LSL's own, which sends volts, and each kind of annotation as a channel."""
    import mne
    from mne_lsl.player import PlayerLSL

    eeg, markers = simulated(4)
    raw = mne.io.RawArray(eeg[RATE:-RATE].T * 1e-6, mne.create_info(NAMES, RATE, "eeg"))
    raw.set_annotations(mne.Annotations(np.array([*markers]) / RATE - 1, 0, [*markers.values()]))
    with PlayerLSL(raw, chunk_size=16, name="Player", annotations=True):
        command.wait(120)


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    started = live(*sys.argv[2:])
    try:
        {"dropped_stream": dropped_stream, "player": player}.get(sys.argv[1], id)(started)
        print(json.dumps([started.wait(120), Path("said.txt").read_text()]))
    finally:
        started.kill()
