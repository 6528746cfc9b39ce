"""Whether claims keep their stated certainty when `synapse live --pool-by` stops at the first one.

Sessions are drawn from the trials of three Muse recordings that the front end never saw. No stream
is needed. In the controls the markers say nothing of the EEG, or the EEG is simulated noise.
"""

import argparse
import logging
from dataclasses import replace

import numpy as np

from benchmarks.harness import DATA, scratch_home
from benchmarks.live import EVENTS
from synapse import Pipeline, sample
from synapse.cli import build_app
from synapse.frontend.train import train_frontend
from synapse.live.pooling import CERTAINTY, MOST_REPEATS
from synapse.live.repeats import Repeats
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings


def session(records: list[dict], markers: list[str], certainty: float) -> list[tuple]:
    """Of each pool that ended: its size, its claim's probability or NaN, and whether it is true."""
    repeats, sizes, pools = Repeats(["face", "house"]), dict.fromkeys(markers, 0), []
    for record, marker in zip(records, markers, strict=True):
        repeats.add(marker, record["probabilities"])
        sizes[marker] += 1
        word, chance = max(repeats.chances(marker).items(), key=lambda pair: pair[1])
        if chance >= certainty or sizes[marker] == MOST_REPEATS:
            pools.append((sizes[marker], chance if chance >= certainty else np.nan, word == marker))
            repeats.close(marker)
            sizes[marker] = 0
    return pools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=200)
    count, random = parser.parse_args().sessions, np.random.default_rng(0)
    logging.getLogger("synapse").setLevel("ERROR")
    files = sorted((DATA / "muse_n170").glob("subject1*"))
    with scratch_home(), Pipeline() as pipeline:
        build_app("ingest")(["ingest", str(sample.EDGES)], standalone_mode=False)
        settings = RecordingSettings.load(events=EVENTS)
        known, preparation = read_recordings(files[:3], settings)
        train_frontend(known, "muse", preparation=preparation, pipeline=pipeline)
        real, _ = read_recordings(files[3:], settings, preparation)
        shape = np.shape(real[0].eeg)
        kinds = {
            "real": real,
            "shuffled markers": real,
            "white noise": [replace(t, eeg=random.normal(0, 10, shape)) for t in real],
            # Every trial leans the same way, as it would with an artefact that follows any marker.
            "only faces, two markers": [trial for trial in real if trial.true_label == "face"],
        }
        decoded = {k: pipeline.replace(frontend="muse").denoise(v) for k, v in kinds.items()}

    print(f"{'':26}certainty  pools  claimed  stated    true  median repeats")
    for kind, records in decoded.items():
        for certainty in (0.8, CERTAINTY):
            pools = []
            for _ in range(count):
                drawn = [records[row] for row in random.permutation(len(records))[:290]]
                markers = [record["true_label"] for record in drawn]
                if kind != "real":
                    markers = random.choice(["face", "house"], len(drawn)).tolist()
                pools += session(drawn, markers, certainty)
            sizes, chances, are_true = np.array(pools).T
            made = np.isfinite(chances)
            row = f"{kind:26}{certainty:9}{len(pools):7}{made.mean():9.1%}"
            if kind == "real":
                row += f"{chances[made].mean():8.1%}{are_true[made].mean():8.1%}"
                row += f"{np.median(sizes[made]):16.0f}"
            print(row)


if __name__ == "__main__":
    main()
