"""Claims on real EEG, judged by THINGS' own truth.

Every figure is cross-fitted: a part of the stimuli is scored under a calibration on the others.
"""

import argparse
import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from math import log2
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import DATA, SYNAPSE, process_seconds, scratch_home
from synapse import Pipeline, calibrate, evaluate, read_trials, save_calibration
from synapse.evaluation import bootstrap_mean
from synapse.evaluation.controls.noise import noise_trials
from synapse.records import Record
from synapse.trials import Trial

THINGS = DATA / "things_eeg2"
EDGES = DATA / "conceptnet/english_subset.tsv.gz"


class Judged(NamedTuple):
    claimed: float
    true: float
    bits: float
    low: float  # of the bits' 95% interval
    high: float
    shuffled_bits: float
    control_bits: float  # a word or nothing
    in_keywords: float

    def __str__(self) -> str:
        return (
            "claimed {:.1f}%, true {:.1f}%, bits {:.2f} [{:.2f}, {:.2f}]; shuffled {:.2f}, "
            "a word or nothing {:.2f}; true concept among the keywords {:.1f}%".format(*self)
        )


class Judge:
    """A claim is true if it is the concept, one of its raters' categories, or above its synset.

    It shares nothing with the product: not its senses, nor its list of kinds.
    """

    def __init__(self, concepts: Path, wordnet: Path) -> None:
        lines = (line.split(" |")[0].split() for line in (wordnet / "data.noun").open())
        synsets = {fields[0]: fields for fields in lines if len(fields[0]) == 8}

        @cache
        def names(offset: str) -> frozenset[str]:
            fields = synsets[offset]
            own = (word.lower().replace("_", " ") for word in fields[4::2][: int(fields[3], 16)])
            above = (fields[at + 1] for at, field in enumerate(fields) if field == "@")
            return frozenset(own).union(*map(names, above))

        self.kinds = {
            row["word"]: {row["word"], *row["categories"].split(";")}
            | (names(row["wordnet_id"][1:]) if row["wordnet_id"] else set())
            for row in csv.DictReader(concepts.read_text("utf-8").splitlines(), delimiter="\t")
        }

    def score(self, run: Sequence[Record]) -> Judged:
        said = [claim["concept"] if (claim := record.get("claim")) else None for record in run]
        truths = [record["true_label"] for record in run]
        shares = {c: np.mean([c in kinds for kinds in self.kinds.values()]) for c in set(said)}
        true = np.array([c in self.kinds[t] for c, t in zip(said, truths, strict=True)])
        worth = np.array([-log2(shares[concept] or 1) for concept in said])
        by_chance = {c: np.mean([c in self.kinds[truth] for truth in truths]) for c in shares}
        claims = sum(map(bool, said))
        return Judged(
            100 * claims / len(run),
            100 * true.sum() / max(claims, 1),
            *bootstrap_mean(true * worth, truths),
            np.mean(worth * [by_chance[concept] for concept in said]),
            np.mean([r.get("word_claim") == r["true_label"] for r in run]) * log2(len(self.kinds)),
            100 * np.mean([record["true_label"] in record["keywords"] for record in run]),
        )


def halves(trials: Sequence[Trial], parts: int = 2, salt: str = "") -> list[list[Trial]]:
    """By stimulus. Settings were chosen on the first of the two unsalted halves."""
    places = [sha256(f"{trial.stimulus}{salt}".encode()).digest()[0] % parts for trial in trials]
    return [[t for t, p in zip(trials, places, strict=True) if p == n] for n in range(parts)]


def calibrated(
    pipeline: Pipeline, parts: list[list[Trial]]
) -> Iterator[tuple[Pipeline, list[Trial]]]:
    """Each part, with a pipeline that is calibrated on the others."""
    for number, part in enumerate(parts):
        others = [trial for other in parts if other is not part for trial in other]
        save_calibration(calibrate(pipeline, others).calibration, path := f"{number}.json")
        yield Pipeline(pipeline.settings.replace(calibration=path)), part


def without_truth(trial: Trial) -> Trial:
    """One word shorter in every list, so that the length does not tell whether it was there."""
    pairs = [
        pair
        for pair in zip(trial.keywords, trial.scores, strict=True)
        if pair[0] != trial.true_label
    ]
    return replace(trial, keywords=[w for w, _ in pairs[:14]], scores=[s for _, s in pairs[:14]])


def things(pipeline: Pipeline, judge: Judge) -> None:
    def row(
        title: str,
        parts: list[list[Trial]],
        used: Pipeline = pipeline,
        each: bool = False,
        change: Callable[[Pipeline, list[Trial]], list[Trial]] = lambda _, part: part,
    ) -> None:
        runs = [own.denoise(change(own, part)) for own, part in calibrated(used, parts)]
        print(f"{title}: {judge.score([record for run in runs for record in run])}", flush=True)
        for name, run in zip(("tuning half", "other half"), runs, strict=True) if each else ():
            print(f"  {name}: {judge.score(run)}")

    def noise(_: Pipeline, part: list[Trial]) -> list[Trial]:
        return noise_trials(part, 0)

    lists = read_trials(THINGS / "keyword_trials.jsonl.gz")
    row("Lists", halves(lists), each=True)
    for salt in "12345":
        row(f"  another split ({salt})", halves(lists, salt=salt))
    row("Bare ranks", halves([replace(trial, scores=None) for trial in lists]))
    row("Pooled", halves(lists), change=lambda own, part: own.pool(part, "stimulus"))
    row("Truth removed from each list", halves(list(map(without_truth, lists))), each=True)
    row("Random lists, real calibration", halves(lists), change=noise)
    row("Random lists, calibrated on random lists", halves(noise_trials(lists, 0)))

    latents, words = read_trials(THINGS / "trials.npz"), THINGS / "vocabulary.npz"
    by_words = pipeline.replace(vocabulary=words)
    print(f"Latents, no calibration: {judge.score(by_words.denoise(latents))}")
    for parts in (2, 5, 10):
        row(f"Latents, {parts} parts", halves(latents, parts), by_words)
    row("Random latents, real calibration", halves(latents, 10), by_words, change=noise)
    row("Random latents, calibrated on them", halves(noise_trials(latents, 0), 5), by_words)


def properties(pipeline: Pipeline, judge: Judge) -> None:
    """ConceptNet's places and properties as further kinds, judged by that same graph."""
    lists = read_trials(THINGS / "keyword_trials.jsonl.gz")
    words = sorted(word.replace(" ", "_") for word in judge.kinds)
    found = [
        (relation, start, end)
        for word in words
        for start, relation, end, _ in pipeline.read_graph(
            lambda graph, word=word: graph.query(
                "concept_edges",
                word=word,
                directions=["out"],
                any_relation=False,
                limit=100,
                relations=["AtLocation", "HasProperty", "UsedFor"],
                min_weight=1.0,
            )
        )
    ]
    uses = {edge[::2]: sum(edge[::2] == other[::2] for other in found) for edge in found}
    rows = [
        f"IsA,{start},{relation} {end}" for relation, start, end in found if uses[relation, end] > 2
    ]
    Path("properties.csv").write_text("\n".join(["relation,start,end", *rows]))
    scored = []
    for command in (["status"], ["ingest", "properties.csv"]):
        process_seconds([*SYNAPSE, *command])
        run = [r for own, part in calibrated(pipeline, halves(lists)) for r in own.denoise(part)]
        scored.append(evaluate(run, metrics="claims"))
    change = scored[1].compare(scored[0])["metrics"]["claim_bits"]
    print(
        "Bits with {} property edges: {:+.2f} [{:+.2f}, {:+.2f}]".format(
            len(rows), change["gain"], *change["interval"]
        )
    )
    process_seconds([*SYNAPSE, "ingest", "--remove", "properties"])


def imagenet(pipeline: Pipeline) -> None:
    def row(title: str, run: list[Record]) -> None:
        summary = evaluate(run, protocol="published").summary
        names = "claimed", "claim_true", "claim_bits", "accuracy", "rouge1", "bleu4"
        scores = [f"{n} {summary['metrics'][n]:.2f}" for n in names if n in summary["metrics"]]
        for control, entries in summary["controls"].items():
            for name in entries.keys() & {"claim_bits", "rouge1", "bleu4"}:
                entry = entries[name]
                scores.append(
                    "{} {} {:.2f} [{:+.2f}, {:+.2f}]".format(
                        control, name, entry["score"], *entry["interval"]
                    )
                )
        print(f"{title}: {', '.join(scores)}", flush=True)

    trials = read_trials(DATA / "imagenet_eeg/trials.jsonl")
    pipeline.index.add(trials, replace=True)
    row("ImageNet-EEG, a plain vote", pipeline.decode(pipeline.pool(trials, "stimulus")))
    for parts in (2, 5):
        single, pooled, random = [], [], []
        for own, part in calibrated(pipeline, halves(trials, parts)):
            single.append(own.decode(part))
            pooled.append(own.decode(own.pool(part, "stimulus")))
        for own, part in calibrated(pipeline, halves(noise_trials(trials, 0), parts)):
            random.append(own.denoise(part))
        for title, runs in {"labels": single, "pooled": pooled, "random labels": random}.items():
            row(f"ImageNet-EEG, {parts} parts, {title}", [record for run in runs for record in run])
            if parts == 2 and runs is not random:
                row("  the half that chose no setting", runs[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["things", "properties", "imagenet"])
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument("--edges", type=lambda text: Path(text).resolve(), default=EDGES)
    arguments = parser.parse_args()
    judge = Judge(THINGS / "concepts.tsv", wordnet := arguments.wordnet.resolve())
    with scratch_home(), Pipeline() as pipeline:
        process_seconds([*SYNAPSE, "ingest", arguments.edges, "--name", "conceptnet"])
        process_seconds([*SYNAPSE, "ingest", "--wordnet", wordnet])
        for part in arguments.parts:
            {
                "things": lambda: things(pipeline, judge),
                "properties": lambda: properties(pipeline, judge),
                "imagenet": lambda: imagenet(pipeline),
            }[part]()


if __name__ == "__main__":
    main()
