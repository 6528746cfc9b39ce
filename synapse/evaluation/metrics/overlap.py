"""ROUGE and BLEU, from the libraries behind the published figures."""

from collections.abc import Sequence

from synapse.evaluation.metrics.pairs import Captioned, Pair
from synapse_common.progress import progress

MAX_WORDS = 400  # a text; `rouge` recurses once for each word of a pair
_BLEU_1_AND_4 = [(1, 0, 0, 0), (0.25, 0.25, 0.25, 0.25)]


def rouge(pairs: Sequence[Pair]) -> list[tuple[float, ...]]:
    """ROUGE-1, ROUGE-2 and ROUGE-L F1 of each pair. N-grams are counted as sets."""
    from rouge import Rouge

    scorer = Rouge(stats=["f"])
    found = (scorer.get_scores(*map(_for_rouge, pair))[0] for pair in progress("ROUGE", pairs))
    # Rounded, since the library adds 1e-8 to each denominator.
    return [tuple(round(score["f"], 7) for score in scores.values()) for scores in found]


def bleu(pairs: Sequence[Captioned]) -> list[tuple[float, ...]]:
    """BLEU-1 and BLEU-4 of each pair, with smoothing 4 of Chen and Cherry (2014)."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    smoothing = SmoothingFunction().method4
    return [
        tuple(sentence_bleu([*map(str.split, texts)], caption.split(), _BLEU_1_AND_4, smoothing))
        for caption, texts in progress("BLEU", pairs)
    ]


def f1(shared: int, found: int, wanted: int) -> float:
    return 2 * shared / (found + wanted) if shared else 0.0


def _for_rouge(text: str) -> str:
    """`rouge` raises on a sentence that runs on and on, and on nothing but full stops."""
    return " ".join(text.split(" ")[:MAX_WORDS]) if text.strip(".") else " "
