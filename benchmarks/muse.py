"""Face against house from a four-channel Muse headset, leaving one whole recording out."""

import argparse
import logging
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import DATA, ROOT, scratch_home
from synapse.recordings.reader import read_recordings
from synapse.recordings.settings import RecordingSettings
from synapse.trials import Trial

EVENTS = ROOT / "examples/face_house_events.csv"


def front_end(train: list[Trial], test: list[Trial], **settings: object) -> list[float]:
    """The probability of a face, from a front end that `synapse train` would give."""
    from synapse.frontend import load_frontend
    from synapse.frontend.settings import FrontendSettings
    from synapse.frontend.train import train_frontend

    with tempfile.TemporaryDirectory() as folder:
        train_frontend(train, folder, FrontendSettings.load(**settings))
        decoded = load_frontend(folder).apply(test)
    return [t.label_confidence if t.label == "face" else 1 - t.label_confidence for t in decoded]


def shuffled(train: list[Trial], test: list[Trial], seed: int) -> list[float]:
    others = np.random.default_rng([seed, *test[0].id.encode()]).permutation(len(train))
    mixed = [replace(t, eeg=train[o].eeg) for t, o in zip(train, others, strict=True)]
    return front_end(mixed, test, seed=seed)


def noise(train: list[Trial], test: list[Trial], seed: int) -> list[float]:
    random = np.random.default_rng([seed, *test[0].id.encode()])
    parts = (
        [replace(t, eeg=10 * random.standard_normal(t.eeg.shape, np.float32)) for t in part]
        for part in (train, test)
    )
    return front_end(*parts, seed=seed)


def pyriemann(train: list[Trial], test: list[Trial], seed: int) -> np.ndarray:
    """ERP covariances, tangent space and logistic regression."""
    from pyriemann.estimation import ERPCovariances
    from pyriemann.tangentspace import TangentSpace
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    known, unknown = (np.array([t.eeg for t in part], float) for part in (train, test))
    model = make_pipeline(ERPCovariances(estimator="oas"), TangentSpace(), LogisticRegression())
    return model.fit(known, faces(train)).decision_function(unknown)


METHODS = {
    "default": front_end,
    "pyriemann": pyriemann,
    "shuffled": shuffled,
    "noise": noise,
    "eegnet": partial(front_end, encoder="eegnet"),
}


def faces(trials: list[Trial]) -> list[bool]:
    return [trial.true_label == "face" for trial in trials]


def accuracy(subject: str, methods: list[str], seeds: int) -> None:
    settings = RecordingSettings.load(events=EVENTS, subjects=subject)
    trials, _ = read_recordings([DATA / "muse_n170"], settings)
    logging.getLogger("synapse").setLevel(logging.WARNING)
    folds = [
        ([t for t in trials if t.recording != name], [t for t in trials if t.recording == name])
        for name in sorted({trial.recording for trial in trials})
    ]
    print(f"{'AUC':10}seed  mean   first half, second half, and each held-out recording")
    for name in methods:
        for seed in range(1 if name == "pyriemann" else seeds):
            scores = [roc_auc_score(faces(f[1]), METHODS[name](*f, seed=seed)) for f in folds]
            row = [np.mean(scores), *map(np.mean, np.array_split(scores, 2)), *scores]
            print(f"{name:10}{seed:<6}" + "  ".join(f"{s:.3f}" for s in row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subject", default="1")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS][:4])
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    with scratch_home():
        accuracy(given.subject, given.methods, given.seeds)


if __name__ == "__main__":
    main()
