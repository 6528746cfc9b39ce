"""The COCO protocol with its controls and intervals, against one pass of pycocoevalcap.

python -m benchmarks.coco [--repeats 5]

pycocoevalcap needs Java. Both sides read the same two files and give BLEU, ROUGE-L and CIDEr.
"""

import argparse
import json
import sys

from benchmarks.harness import DATA, SYNAPSE, costs, process_seconds

RUN, REFERENCES = (DATA / f"nsd_captions/{name}.json" for name in ("umbrae_sub01", "references"))
NAMES = ("bleu1", "bleu2", "bleu3", "bleu4", "rougeL", "cider")


def plain_pass() -> list[float]:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    captions = {name: [text] for name, text in json.loads(RUN.read_bytes()).items()}
    both = [
        PTBTokenizer().tokenize({name: [{"caption": t} for t in given[name]] for name in given})
        for given in (json.loads(REFERENCES.read_bytes()), captions)
    ]
    bleu, rouge, cider = Bleu(4).compute_score(*both, 0), Rouge(), Cider()
    return [100 * x for x in (*bleu[0], *(s.compute_score(*both)[0] for s in (rouge, cider)))]


def our_pass() -> list[float]:
    from synapse.evaluation import evaluate
    from synapse.evaluation.controls import no_signal
    from synapse.evaluation.metrics import coco

    for remembered in (no_signal._captions, coco._overlap, coco.tokens):
        remembered.cache_clear()  # or a repeat would be timed on the first one's work
    metrics = evaluate(RUN, references=REFERENCES, protocol="coco", metrics=",".join(NAMES)).metrics
    return [metrics[name] for name in NAMES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--plain", action="store_true", help="only run pycocoevalcap")
    options = parser.parse_args()
    if options.plain:
        print(plain_pass())
        return

    gap = max(abs(ours - theirs) for ours, theirs in zip(our_pass(), plain_pass(), strict=True))
    assert gap < 0.01, f"The scores differ by {gap}."
    ours = [*SYNAPSE, "evaluate", RUN, "--references", REFERENCES, "--protocol", "coco", "--json"]
    ways = {
        "in Python": (plain_pass, our_pass),
        "whole process": (
            lambda: process_seconds([sys.executable, "-m", "benchmarks.coco", "--plain"]),
            lambda: process_seconds([*ours, "--metrics", ",".join(NAMES)]),
        ),
    }
    print(f"Seconds, best of {options.repeats}. The scores differ by at most {gap:.4f}.")
    print(f"{'':24}{'pycocoevalcap':>14}{'SYNAPSE':>10}{'ratio':>8}")
    for way, sides in ways.items():
        for clock, (plain, own) in costs(sides, options.repeats).items():
            print(f"{f'{way}, {clock}':24}{plain:14.2f}{own:10.2f}{own / plain:8.2f}")


if __name__ == "__main__":
    main()
