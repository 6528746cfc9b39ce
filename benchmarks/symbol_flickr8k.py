"""SYMBOL on Flickr8k: each recipe beside zero-shot, what the consensus branch adds, and its cost.

    OMP_NUM_THREADS=1 python -m benchmarks.symbol_flickr8k RUNS [--recipes pretrained frozen paper]

On one core, `pretrained` takes five minutes after 40 of encoding, `frozen` about an hour, and
`paper` four, which --set width=256 epochs=10 shrinks. Models are kept in RUNS, so the same command
resumes. Times are CPU seconds, which other work on the machine disturbs less than wall time.
"""

import argparse
import statistics
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA
from synapse.learning.checkpoints import read_manifest
from synapse.symbol.ablation import ablate_symbol, choose_variants
from synapse.symbol.data.batches import Batches
from synapse.symbol.data.datasets import Dataset
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.recall import Ranks
from synapse.symbol.recipes import PRESETS, Recipe, load_recipe
from synapse.symbol.retriever import KIND, Retriever
from synapse.symbol.tables import recall_table
from synapse.symbol.train import batch_loss, optimiser_for, train_symbol, untrained

GLOVE = DATA / "flickr8k/glove.6B.50d.captions.txt.gz"
PAPER_VARIANTS = ["beta-0", "beta-1", "instance-only"]  # each of the others takes two hours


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


def shuffled(pairs: Pairs) -> Pairs:
    """Each image's captions with another picture."""
    return replace(pairs, rows=np.random.default_rng(0).permutation(pairs.rows))


def report(dataset: Dataset, folder: Path, recipe: Recipe, zero_shot: Ranks, steps: int) -> None:
    train, dev, test = (dataset.load(split, recipe) for split in ("train", "dev", "test"))
    variants = choose_variants(PAPER_VARIANTS if recipe.encoders == "paper" else [], recipe)
    rows = dict(ablate_symbol(train, dev, test, folder, recipe, variants))
    print(f"\n{folder.name} recipe, test split, changes from the full model\n{recall_table(rows)}")

    full = Retriever.load(folder / "full")
    ranks = {"full": full.rank(test), "test shuffled": full.rank(shuffled(test))}
    if recipe.is_pretrained:
        control = train_symbol(shuffled(train), dev, folder / "shuffled", recipe)
        ranks["trained shuffled"] = control.rank(test)
    rows = {"zero-shot": zero_shot.summary()} | {k: v.beside(zero_shot) for k, v in ranks.items()}
    print(f"\nChanges from zero-shot\n{recall_table(rows)}")

    manifest = read_manifest(folder / "full", KIND)
    seconds = manifest["history"][-1]["cpu_seconds"]
    print(f"Dev recall {manifest['dev_mean_recall']:.1f}, after {seconds:.0f} s of training.")
    if not recipe.is_pretrained:  # where the branch is all that is trained
        both = (f"{1000 * step:.0f} ms" for step in step_seconds(train, recipe, steps))
        print("A step takes {}, or {} without the consensus branch.".format(*both), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path)
    parser.add_argument("--recipes", nargs="+", choices=PRESETS, default=["pretrained"])
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE")
    parser.add_argument("--steps", type=int, default=20, help="timed for each model")
    arguments = parser.parse_args()
    changes = dict(change.split("=") for change in arguments.set)
    dataset = Dataset(DATA / "flickr8k")
    untouched = Retriever.zero_shot(load_recipe("pretrained").backbone)
    zero_shot = untouched.rank(dataset.load("test", untouched.recipe))
    for name in arguments.recipes:
        recipe = load_recipe(name, word_vectors=GLOVE if name == "paper" else None, **changes)
        report(dataset, arguments.runs / name, recipe, zero_shot, arguments.steps)


if __name__ == "__main__":
    main()
