"""Whether consensus edges and SYMBOL's exemplars help the decoder, by `synapse ablate`.

    python -m benchmarks.symbol_joins things
    python -m benchmarks.symbol_joins simulated SIMULATED FRONTEND

SIMULATED holds the simulated train, dev and test.npz; FRONTEND is a refiner trained on the first.
"""

import argparse
import json
import subprocess
from pathlib import Path

from benchmarks.harness import DATA, SYNAPSE, scratch_home
from synapse import evaluate
from synapse.runs import read_run
from synapse.symbol.data.sources import cache_folder

METRICS = [
    "rouge1",
    "bleu4",
    "content_f1",
    "true_concept_kept",
    "keyword_precision",
    "keyword_recall",
]


def synapse(*arguments: object) -> str:
    command = [*SYNAPSE, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def ablate(title: str, trials: Path, variant: str, *options: object) -> None:
    flags = ["--variants", variant, "--protocol", "published", "--overwrite", "--json", *options]
    variants = json.loads(synapse("ablate", trials, "-o", "ablation", *flags))["variants"]
    full, other = variants["full"], variants[variant]
    print(title)
    for metric in filter(full["metrics"].__contains__, METRICS):
        low, high = other["comparison"]["metrics"][metric]["interval"]
        controls = (
            f"{name} {control[metric]['score']:.1f}"
            for name, control in full["controls"].items()
            if metric in control
        )
        scores = f"full {full['metrics'][metric]:.2f}, {variant} {other['metrics'][metric]:.2f}"
        print(f"  {metric:18}{scores} [{low:+.2f}, {high:+.2f}]", *controls, sep=" | ", flush=True)


def first_exemplars() -> None:
    """The exemplars of the last ablation, scored as if the first were the caption."""
    symbol, cosine = (
        evaluate(
            [r | {"caption": r["exemplars"][0]["caption"]} for r in read_run(Path(path))],
            protocol="published",
            metrics="rouge,bleu,content",
        )
        for path in ("ablation/full.jsonl", "ablation/cosine_exemplars.jsonl")
    )
    print("The first exemplar as the caption")
    for metric in METRICS[:3]:
        low, high = symbol.compare(cosine)["metrics"][metric]["interval"]
        print(
            f"  {metric:18}cosine {cosine.metrics[metric]:.2f}, SYMBOL "
            f"{symbol.metrics[metric]:.2f} [{low:+.2f}, {high:+.2f}] | shuffled "
            f"{symbol.summary['controls']['shuffled'][metric]['score']:.1f}"
        )


def consensus_edges(captions: Path, trials: Path, *options: object) -> None:
    for concepts in (300, 2000):
        report = synapse("ingest", "--captions", captions, "--concepts", concepts).strip()
        ablate(report, trials, "consensus_edges", *options)


def things() -> None:
    folder = DATA / "things_eeg2"
    _, *rows = (folder / "training_captions.csv").read_text("utf-8").splitlines()
    numbered = (f"train-{at},{row}" for at, row in enumerate(rows))
    Path("train.csv").write_text("\n".join(["id,true_label,reference", *numbered]), "utf-8")
    synapse("index", "train.csv")
    consensus_edges(folder / "training_captions.csv", folder / "keyword_trials.jsonl.gz")


def simulated(folder: Path, frontend: Path) -> None:
    train, dev, test = (folder / f"{split}.npz" for split in ("train", "dev", "test"))
    synapse("index", train)
    consensus_edges(train, test, "--frontend", frontend)
    synapse("symbol", "train", train, "--dev", dev, "-o", "model", "--epochs", 3)
    options = "--frontend", frontend, "--exemplar-model", "model"
    ablate("SYMBOL's exemplars", test, "cosine_exemplars", *options)
    alone = "--without", "keywords,facts"
    ablate("The same, with no keywords or facts", test, "cosine_exemplars", *options, *alone)
    first_exemplars()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["things", "simulated"])
    parser.add_argument("folders", nargs="*", type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    if len(arguments.folders) != 2 * (arguments.part == "simulated"):
        parser.error("simulated takes SIMULATED and FRONTEND, and things takes neither")
    cache = cache_folder().resolve()
    cache.mkdir(parents=True, exist_ok=True)
    with scratch_home():
        cache_folder().symlink_to(cache)  # the captions need not be encoded again
        synapse("ingest", DATA / "conceptnet/english_subset.tsv.gz")
        (simulated if arguments.folders else things)(*arguments.folders)


if __name__ == "__main__":
    main()
