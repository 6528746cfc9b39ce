"""Replay a real Muse recording through `synapse live`: its AUC beside offline, and its delay.

liblsl looks for streams by multicast, so this runs itself in a network that has only loopback.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, SYNAPSE, scratch_home
from synapse import read_run
from synapse.recordings.formats.headsets import read_headset
from synapse.recordings.settings import RecordingSettings

EVENTS = Path(__file__).parents[1] / "examples/face_house_events.csv"
ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
GRAPH = DATA / "conceptnet/english_subset.tsv.gz"


def auc(records: list[dict]) -> float:
    faces = np.array([record["true_label"] == "face" for record in records])
    sure = np.array([record["label_confidence"] for record in records])
    scores = np.where([record["label"] == "face" for record in records], sure, 1 - sure)
    return float(np.mean(scores[faces, None] > scores[~faces]))


def replay(file: Path, packet: int) -> tuple[list[dict], np.ndarray]:
    """The records, and the seconds from the end of each one's window until it was read here."""
    from mne_lsl.lsl import StreamInfo, StreamOutlet, local_clock

    recording = read_headset(file, None, None)
    samples, rate = recording.read([0, 1, 2, 3]).T.astype("f4", order="C"), recording.sfreq
    markers = {round(event.sample): event.codes[0] for event in recording.events["Marker0"]}
    info = StreamInfo("Muse", "EEG", 4, rate, "float32", "replay")
    info.set_channel_names([channel.name for channel in recording.channels[:4]])
    eeg = StreamOutlet(info)
    events = StreamOutlet(StreamInfo("Markers", "Markers", 1, 0, "string", "replay-markers"))
    command = [*SYNAPSE, "live", "--frontend", "muse", "--wait", "10"]
    records, arrivals = [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as live:

        def read() -> None:
            for line in live.stdout:
                arrivals.append(local_clock())
                records.append(json.loads(line))

        (reader := threading.Thread(target=read)).start()
        assert eeg.wait_for_consumers(120) and events.wait_for_consumers(120)
        time.sleep(2)
        begun = local_clock()
        for first in range(0, len(samples) - packet + 1, packet):
            stamps = begun + np.arange(first, first + packet) / rate
            time.sleep(max(0, stamps[-1] - local_clock()))
            for at in markers.keys() & range(first, first + packet):
                events.push_sample([markers[at]], begun + at / rate)
            eeg.push_chunk(samples[first : first + packet], stamps)
        reader.join()
    ends = np.array([record["onset"] for record in records]) + RecordingSettings().stop
    return records, np.array(arrivals) - ends


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", default="4,5,6", help="of subject 1; 1 to 3 are trained on")
    parser.add_argument("--packet", type=int, default=2, help="samples that are sent at once")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp(ISOLATED[0], [*ISOLATED, sys.executable, "-m", "benchmarks.live", *sys.argv[1:]])

    def synapse(*arguments: object) -> None:
        subprocess.run([*SYNAPSE, *map(str, arguments)], check=True, capture_output=True)

    files, delays = sorted((DATA / "muse_n170").glob("subject1*")), []
    with scratch_home():
        synapse("ingest", GRAPH)
        synapse("train", *files[:3], "--events", EVENTS, "-o", "muse")
        for file in files[:3]:
            synapse("index", file, "--frontend", "muse")
        for number in map(int, options.recordings.split(",")):
            synapse("decode", files[number - 1], "--frontend", "muse", "-o", f"{number}.jsonl")
            offline, (records, late) = (
                read_run(f"{number}.jsonl"),
                replay(files[number - 1], options.packet),
            )
            delays += list(late)
            print(
                f"recording {number}: AUC {auc(records):.3f} live ({len(records)} trials), "
                f"{auc(offline):.3f} offline ({len(offline)})",
                flush=True,
            )
    median, p99, most = np.percentile(delays, [50, 99, 100]) * 1000
    print(
        f"From a window's end to its record: median {median:.1f} ms, p99 {p99:.1f}, most {most:.1f}"
    )


if __name__ == "__main__":
    main()
