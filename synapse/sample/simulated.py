"""Simulated trials for the demo to calibrate on."""

import csv
import random

from synapse.sample import KINDS
from synapse.trials import Trial


def simulated_trials(count: int = 400, seed: int = 0) -> list[Trial]:
    """Labels that are as often right as their confidence says, and else mostly of that kind."""
    draw = random.Random(seed)
    kinds = {row["start"]: row["end"] for row in csv.DictReader(KINDS.read_text().splitlines())}
    trials = []
    for number in range(count):
        truth, confidence = draw.choice([*kinds]), draw.uniform(0.2, 1)
        near = draw.random() < 0.8
        wrong = [word for word in kinds if word != truth and (kinds[word] == kinds[truth]) == near]
        label = truth if draw.random() < confidence else draw.choice(wrong)
        name = f"simulated-{seed}-{number}"
        trials.append(Trial(name, label=label, label_confidence=confidence, true_label=truth))
    return trials
