"""How often `evaluate` finds a gain where there is none, and how often it recovers a planted one.

All trials are simulated. A decoder names the true class with some skill, and otherwise guesses.
Its guesses are biased, differently for each subject, and in some designs they stick to a stimulus
or a recording, as those of a real model do.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from synapse.evaluation.evaluator import Evaluator
from synapse.evaluation.gains import Gain
from synapse.evaluation.metrics.families import EvaluationSettings
from synapse.evaluation.report.tables import run_tables

THINGS = """face house dog piano pizza train camera horse guitar canoe banana chair clock tiger kite
    lamp apple truck violin goose""".split()  # noqa: SIM905
LOOKS = ["small", "red", "wooden", "shiny", "old"]
PLACES = ["on a table", "in a park", "near a wall", "in the snow", "beside a quiet road"]
SKILL = 0.4
TABLES = ["Captions", "Retrieval", "Labels", "Keywords", "By subject", "By class"]


@dataclass(frozen=True)
class Design:
    shares: tuple[float, ...]  # of the classes
    trials: int  # a subject
    subjects: int = 1
    stimuli: int = 0  # 0: the trials name none, and a class has one caption
    recordings: int = 0  # each of one class
    failing: float = 0.0
    folds: int = 0

    @property
    def true_gain(self) -> float:
        """Of naming the object, over the shuffle."""
        return 100 * SKILL * (1 - sum(share**2 for share in self.shares))


def even(classes: int) -> tuple[float, ...]:
    return (1 / classes,) * classes


DESIGNS = {
    "Two classes, no stimuli, 200 trials": Design(even(2), 200),
    "The same, 38 trials": Design(even(2), 38),
    "2 stimuli, 100 times each": Design(even(2), 200, stimuli=2),
    "5 stimuli, 40 times each": Design(even(5), 200, stimuli=5),
    "5 stimuli, 4 times each": Design(even(5), 20, stimuli=5),
    "Classes of 80%, 15% and 5%": Design((0.8, 0.15, 0.05), 200),
    "20 subjects, 40 trials each": Design(even(4), 40, subjects=20),
    "100 stimuli in 10 classes, 6 subjects": Design(even(10), 100, subjects=6, stimuli=100),
    "60 stimuli, 3 subjects, 30% failed": Design(even(20), 60, 3, stimuli=60, failing=0.3),
    "12 recordings, each of one class": Design(even(2), 240, recordings=12),
    "A classifier cross-validated in 5 folds": Design(even(2), 200, folds=5),
}


def caption(kind: int, variety: int) -> str:
    if not variety:
        return f"A photograph of a {THINGS[kind]}."
    return f"A {LOOKS[variety % 5]} {THINGS[kind]} {PLACES[variety // 5 % 5]}."


def simulate(design: Design, skill: float, seed: int) -> list[dict[str, Any]]:
    random = np.random.default_rng([seed, int(100 * skill)])
    classes, size = len(design.shares), design.trials
    varied = design.stimuli > classes
    varieties = random.integers(1, 26, design.stimuli or 1) * varied
    habits = random.integers(classes, size=max(design.stimuli, design.recordings, 1))
    records = []
    for subject in range(design.subjects):
        units = np.arange(size) % (design.stimuli or design.recordings or 1)
        named = design.stimuli or design.recordings
        truths = units % classes if named else random.choice(classes, size, p=design.shares)
        guesses = random.choice(classes, size, p=random.dirichlet(np.full(classes, 2)))
        if varied or design.recordings:
            guesses = np.where(random.random(size) < 0.5, habits[units], guesses)
        ability = skill * (random.uniform(0.2, 1.8) if design.subjects > 4 else 1)
        labels = np.where(random.random(size) < ability, truths, guesses)
        if design.folds:
            labels = np.where(random.random(size) < ability, truths, _overfitted(truths, random))
        for n, (unit, truth, label) in enumerate(zip(units, truths, labels, strict=True)):
            others = [THINGS[k] for k in random.permutation(len(THINGS))[:4]]
            keywords = list(dict.fromkeys([THINGS[label], *others]))
            record = {
                "id": f"{subject}-{n}",
                "subject": str(subject),
                "stimulus": f"s{unit}" if design.stimuli else None,
                "recording": f"r{unit}" if design.recordings else None,
                "fold": str(n % design.folds) if design.folds else None,
                "true_label": THINGS[truth],
                "reference": caption(truth, varieties[unit % len(varieties)]),
                "caption": caption(label, varied * random.integers(1, 26)),
                "label": THINGS[label],
                "label_confidence": random.uniform(0.5, 1),
                "keywords": keywords,
                "kept": keywords[:1] + [word for word in keywords[1:] if random.random() < 0.5],
            }
            failed = random.random() < design.failing
            records.append(record | ({"caption": None, "error": "timed out"} if failed else {}))
    return records


def _overfitted(truths: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """What a nearest-centroid classifier says of noise, trained on the other four folds."""
    noise, folds = random.normal(size=(len(truths), 64)), np.arange(len(truths)) % 5
    labels = np.empty_like(truths)
    for fold in range(5):
        first, second = (noise[(folds != fold) & (truths == k)].mean(0) for k in (0, 1))
        labels[folds == fold] = noise[folds == fold] @ (second - first) > 0
    return labels


def tables_with_a_gain(summary: dict[str, Any]) -> Iterator[str]:
    """The tables in which any interval, as printed, lies above zero."""
    for table in run_tables(summary):
        if any(isinstance(gain, Gain) and gain.verdict == "better" for *_, gain in table.rows):
            yield table.title


def measure(design: Design, runs: int, metrics: str | None = None) -> Counter[str]:
    """Counts of runs: with a false gain in each table, and with the planted gain found or held."""
    evaluator, counts = Evaluator(EvaluationSettings.load(metrics=metrics)), Counter[str]()
    quick = Evaluator(EvaluationSettings.load(metrics="content"))
    for seed in range(runs):
        counts.update(tables_with_a_gain(evaluator.evaluate(simulate(design, 0, seed)).summary))
        summary = quick.evaluate(simulate(design, SKILL, seed)).summary
        low, high = summary["controls"]["shuffled"]["object_named"]["interval"]
        counts.update(held=low <= design.true_gain <= high, found=low > 0)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--metrics")
    arguments = parser.parse_args()
    columns = {name: name for name in TABLES} | {"held": "In its interval", "found": "Above zero"}
    print("| Design |", " | ".join(columns.values()), "|")
    print("|---" * (1 + len(columns)) + "|")
    for name, design in DESIGNS.items():
        counts = measure(design, arguments.runs, arguments.metrics)
        cells = [f"{100 * counts[column] / arguments.runs:.1f}" for column in columns]
        if design.subjects == 1:
            cells[TABLES.index("By subject")] = ""
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
