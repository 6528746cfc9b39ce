"""Face against house from a four-channel Muse headset, leaving one whole recording out."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from benchmarks.harness import DATA
from synapse.frontend import load_frontend
from synapse.frontend.train import train_frontend
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings
from synapse.recordings.signals import Signal
from synapse.trials import Trial

EVENTS = Path(__file__).parents[1] / "examples/face_house_events.csv"


def front_end(train: list[Trial], test: list[Trial]) -> list[float]:
    """The probability of a face, from a front end trained with the default settings."""
    with tempfile.TemporaryDirectory() as folder:
        train_frontend(train, folder)
        decoded = load_frontend(folder).apply(test)
    return [t.label_confidence if t.label == "face" else 1 - t.label_confidence for t in decoded]


def shuffled(train: list[Trial], test: list[Trial]) -> list[float]:
    others = np.random.default_rng(len(train)).permutation(len(train))
    return front_end(
        [replace(t, eeg=train[o].eeg) for t, o in zip(train, others, strict=True)], test
    )


def lda(train: list[Trial], test: list[Trial]) -> np.ndarray:
    """Shrinkage LDA on the very input that the encoder gets."""
    signal = Signal.of(train[0]).measured_on(train)
    known, unknown = (signal.batch(part).reshape(len(part), -1) for part in (train, test))
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    return model.fit(known, faces(train)).decision_function(unknown)


def faces(trials: list[Trial]) -> list[bool]:
    return [trial.true_label == "face" for trial in trials]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subject", default="1")
    settings = RecordingSettings.load(events=EVENTS, subjects=parser.parse_args().subject)
    trials, _ = read_recordings([DATA / "muse_n170"], settings)
    recordings = sorted({trial.extra["recording"] for trial in trials})

    print(f"{'AUC':18}{'mean':7}each held-out recording")
    for name, method in {
        "front end": front_end,
        "shrinkage LDA": lda,
        "shuffled labels": shuffled,
    }.items():
        scores = []
        for recording in recordings:
            train = [trial for trial in trials if trial.extra["recording"] != recording]
            test = [trial for trial in trials if trial.extra["recording"] == recording]
            scores.append(roc_auc_score(faces(test), method(train, test)))
        print(
            f"{name:18}{np.mean(scores):<7.3f}" + " ".join(f"{s:.3f}" for s in scores), flush=True
        )


if __name__ == "__main__":
    main()
