"""SYMBOL on Flickr8k: both recipes, what the consensus branch adds, and what it costs.

    OMP_NUM_THREADS=1 python -m benchmarks.symbol_flickr8k RUNS [--paper width=256 epochs=10]

It takes about five hours; --paper shrinks the recipe that takes most of them. Models are kept in
RUNS, so the same command resumes. Times are CPU seconds, which other work on the machine disturbs
less than wall time.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA
from synapse.learning.checkpoints import read_manifest
from synapse.symbol.ablation import BETAS, VARIANTS, ablate_symbol
from synapse.symbol.data.batches import Batches
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.recipes import Recipe, load_recipe
from synapse.symbol.retriever import KIND
from synapse.symbol.tables import recall_table
from synapse.symbol.train import batch_loss, optimiser_for, untrained

GLOVE = DATA / "flickr8k/glove.6B.50d.captions.txt.gz"


def step_seconds(train: Pairs, recipe: Recipe, steps: int) -> tuple[float, float]:
    """The median step with and without the consensus branch, alternating on the same rows."""
    runs = []
    for consensus in (True, False):
        retriever = untrained(train, recipe.model_copy(update={"consensus": consensus}))
        batches = Batches(train, retriever.prepare(train.captions), recipe.batch_of == "images")
        runs.append((retriever.model.train(), optimiser_for(retriever.model), batches, []))
    random = np.random.default_rng(0)
    for _ in range(steps + 1):
        rows = random.choice(len(batches), recipe.batch_size, replace=False).tolist()
        for model, optimiser, batches, seconds in runs:
            began = time.process_time()
            optimiser.zero_grad()
            batch_loss(model, batches[rows]).backward()
            optimiser.step()
            seconds.append(time.process_time() - began)
    full, alone = (statistics.median(seconds[1:]) for *_, seconds in runs)
    return full, alone


def time_to_recall(runs: Path) -> str:
    paper, ours = (
        read_manifest(runs / name / "full", KIND)["history"] for name in ("paper", "recommended")
    )
    best = max(paper, key=lambda epoch: epoch["dev_mean_recall"])
    reached = next((e for e in ours if e["dev_mean_recall"] >= best["dev_mean_recall"]), None)
    outcome = "never reaches it"
    if reached:
        ratio = best["cpu_seconds"] / reached["cpu_seconds"]
        outcome = f"reaches it after {reached['cpu_seconds']:.0f} s, {ratio:.1f}x sooner"
    return (
        f"The paper's recipe has its best dev recall, {best['dev_mean_recall']:.1f}, after "
        f"{best['cpu_seconds']:.0f} s of training. The recommended one {outcome}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path)
    parser.add_argument("--paper", nargs="*", default=[], metavar="NAME=VALUE")
    parser.add_argument("--steps", type=int, default=20, help="timed for each model")
    arguments = parser.parse_args()
    changes = dict(change.split("=") for change in arguments.paper)
    recipes = {
        "recommended": load_recipe("recommended"),
        "paper": load_recipe("paper", word_vectors=GLOVE, **changes),
    }
    dataset, backbone = Dataset(DATA / "flickr8k"), recipes["paper"].backbone
    train, dev, test = (dataset.load(split, backbone) for split in ("train", "dev", "test"))
    variants = {"recommended": VARIANTS, "paper": [*BETAS, "instance-only"]}
    for name, recipe in recipes.items():
        rows = ablate_symbol(train, dev, test, arguments.runs / name, recipe, variants[name])
        print(f"\n{name} recipe, test split\n{recall_table(dict(rows))}", flush=True)
    print(f"\n{time_to_recall(arguments.runs)}")
    recipes["paper"] = load_recipe("paper", word_vectors=GLOVE)  # steps are timed at full size
    for name, recipe in recipes.items():
        full, alone = step_seconds(train, recipe, arguments.steps)
        print(
            f"A step of the {name} recipe takes {1000 * full:.0f} ms, or {1000 * alone:.0f} ms "
            f"without the consensus branch, which costs {1 - alone / full:.1%} of it."
        )


if __name__ == "__main__":
    main()
