"""The refiner's top five words on SIMULATED trials, beside two controls that have no signal."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from synapse.evaluation.metrics.overlap import f1
from synapse.frontend import load_frontend
from synapse.frontend.train import train_frontend
from synapse.keywords.text import content_words
from synapse.trial_files import read_trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path, help="a folder of simulated train, dev and test.npz")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--frontend", type=Path, help="keep the front end here, or reuse it")
    arguments = parser.parse_args()

    train = read_trials(arguments.trials / "train.npz")
    test = read_trials(arguments.trials / f"{arguments.split}.npz")
    with tempfile.TemporaryDirectory() as scratch:
        train_frontend(train, arguments.frontend or scratch)
        decoded = load_frontend(arguments.frontend or scratch).apply(test, k=5)
    counts = Counter(word for trial in train for word in set(content_words(trial.reference)))
    top = [trial.keywords for trial in decoded]
    guesses = {
        "refiner": top,
        "refiner, another trial's latent": top[1:] + top[:1],
        "the five commonest words": [[word for word, _ in counts.most_common(5)]] * len(test),
    }
    references = [set(content_words(trial.reference)) for trial in test]
    print(
        f"Content-word F1 on {len(test):,} simulated {arguments.split} trials, with 95% intervals"
    )
    for name, lists in guesses.items():
        scores = [
            f1(len(wanted.intersection(words)), len(words), len(wanted))
            for words, wanted in zip(lists, references, strict=True)
        ]
        margin = 1.96 * np.std(scores) / len(scores) ** 0.5
        print(f"{name:34}{np.mean(scores):.3f} +- {margin:.3f}")


if __name__ == "__main__":
    main()
