"""The metrics by name, most telling first."""

import math

WAYS = (2, 4, 10, 50, 100)
FAMILIES: dict[str, dict[str, str]] = {
    "claims": {
        "claimed": "With a claim",
        "claim_true": "Claims true",
        "claim_bits": "Bits a trial",
    },
    "content": {"content_f1": "Content word F1", "object_named": "True object named"},
    "judge": {"adequacy": "Judged adequacy", "fluency": "Judged fluency"},
    "cider": {"cider": "CIDEr"},
    "rouge": {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"},
    "bleu": {f"bleu{order}": f"BLEU-{order}" for order in (1, 2, 3, 4)},
    "meteor": {"meteor": "METEOR"},
    "bertscore": {"bertscore": "BERTScore"},
    "retrieval": {
        "top1": "Top-1",
        "top5": "Top-5",
        "median_rank": "Median rank",
        **{f"way{n}": f"{n}-way" for n in WAYS},
    },
    "labels": {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "auc": "AUC"},
    "keywords": {
        "true_concept_kept": "True concept kept",
        "keyword_precision": "Keyword precision",
        "keyword_recall": "Keyword recall",
    },
}
TITLES = {name: title for family in FAMILIES.values() for name, title in family.items()}
LOWER_IS_BETTER = ("median_rank",)

# The metrics of each thing that a run puts out. Each gets its own table.
OUTPUTS = {
    "Claims": [*FAMILIES["claims"]],
    "Captions": [
        name
        for family, names in FAMILIES.items()
        if family not in ("claims", "retrieval", "labels", "keywords")
        for name in names
    ],
    "Retrieval": [*FAMILIES["retrieval"]],
    "Keywords": [*FAMILIES["keywords"]],
    "Labels": [*FAMILIES["labels"]],
}


def bounds_of(metric: str) -> tuple[float, float]:
    """The least and the most that it can be."""
    return {"cider": (0, 1000), "median_rank": (1, math.inf)}.get(metric, (0, 100))


def decimals_of(metric: str) -> int:
    return 2 if metric == "claim_bits" else 1
