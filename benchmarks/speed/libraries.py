"""Scores from the usual libraries alone, with no control or interval. Each can run as a process."""

import json
import sys
from pathlib import Path

COCO_METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "rougeL", "cider")


def coco(run: str, references: str) -> list[float]:
    """`COCO_METRICS` from pycocoevalcap, whose tokeniser needs Java."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    captions = {name: [text] for name, text in json.loads(Path(run).read_bytes()).items()}
    both = [
        PTBTokenizer().tokenize({name: [{"caption": t} for t in given[name]] for name in given})
        for given in (json.loads(Path(references).read_bytes()), captions)
    ]
    bleu, rouge, cider = Bleu(4).compute_score(*both, 0), Rouge(), Cider()
    return [100 * x for x in (*bleu[0], *(s.compute_score(*both)[0] for s in (rouge, cider)))]


def overlap(run: str) -> None:
    """ROUGE and sentence BLEU."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
    from rouge import Rouge

    rouge, smoothing = Rouge(), SmoothingFunction().method4
    for record in map(json.loads, Path(run).read_bytes().splitlines()):
        caption, reference = record["caption"], record["reference"]
        rouge.get_scores(caption, reference)
        sentence_bleu([reference.split()], caption.split(), [(1, 0, 0, 0), (0.25,) * 4], smoothing)


if __name__ == "__main__":
    {"coco": coco, "overlap": overlap}[sys.argv[1]](*sys.argv[2:])
