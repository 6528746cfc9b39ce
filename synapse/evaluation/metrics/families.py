"""The metrics by name, and what computes them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from synapse.errors import InputError, needs_extra
from synapse.evaluation.metrics import meaning, overlap
from synapse.evaluation.metrics.protocol import Protocol, first_sentence, prepare_caption
from synapse.settings import SynapseSettings

FAMILIES: dict[str, dict[str, str]] = {
    "claims": {
        "claimed": "With a claim",
        "claim_true": "Claims true",
        "claim_bits": "Bits a trial",
    },
    "rouge": {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"},
    "bleu": {"bleu1": "BLEU-1", "bleu4": "BLEU-4"},
    "meteor": {"meteor": "METEOR"},
    "bertscore": {"bertscore": "BERTScore"},
    "content": {"content_f1": "Content word F1", "object_named": "True object named"},
    "judge": {"fluency": "Judged fluency", "adequacy": "Judged adequacy"},
    "labels": {"accuracy": "Accuracy", "auc": "AUC"},
    "keywords": {
        "true_concept_kept": "True concept kept",
        "keyword_precision": "Keyword precision",
        "keyword_recall": "Keyword recall",
    },
}
TITLES = {name: title for family in FAMILIES.values() for name, title in family.items()}


class EvaluationSettings(SynapseSettings):
    metrics: str = "claims,rouge,bleu,content,labels,keywords"
    protocol: Protocol = "standard"
    judge: str | None = None
    bertscore_model: str = "roberta-large"
    bertscore_layer: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0)
    closed_set: bool = False

    def families(self) -> list[str]:
        """The families that `metrics` names. A metric's own name selects its family."""
        known = {n.lower(): family for family, names in FAMILIES.items() for n in (family, *names)}
        chosen = {"judge"} if self.judge else set()
        for name in self.metrics.lower().replace("-", "").replace(",", " ").split():
            if name == "all":
                chosen |= FAMILIES.keys() - {"judge"}
            elif name in known:
                chosen.add(known[name])
            else:
                raise InputError(f"Unknown metric {name}. Choose from {', '.join(FAMILIES)}, all.")
        if "judge" in chosen and not self.judge:
            raise InputError("The judge needs a chat model: pass --judge provider:model.")
        if not chosen:
            raise InputError(f"Name a metric: {', '.join(FAMILIES)} or all.")
        return [family for family in FAMILIES if family in chosen]


@dataclass(frozen=True)
class Scorer:
    """Gives each (output, truth) pair one score a name, from 0 to 1, or NaN if it cannot."""

    names: Iterable[str]
    score: Callable[[Sequence[tuple[Any, str]]], Sequence[tuple[float, ...]]]
    prepare: Callable[[Any], Any] = prepare_caption
    truth: Literal["reference", "true_label"] = "reference"
    description: str = ""
    is_costly: bool = False  # it runs a model for each pair


def load_scorers(family: str, settings: EvaluationSettings) -> list[Scorer]:
    """The scorers of a family of caption metrics, other than the judge."""
    names = FAMILIES[family]
    match family:
        case "rouge":
            return [Scorer(names, overlap.rouge)]
        case "bleu":
            return [Scorer(names, overlap.bleu)]
        case "content":
            return [
                Scorer(["content_f1"], meaning.content_f1, first_sentence),
                Scorer(["object_named"], meaning.object_named, first_sentence, "true_label"),
            ]
        case "meteor":
            with needs_extra("metrics"):
                from synapse.evaluation.metrics.meteor import Meteor

                return [Scorer(names, Meteor(), description="METEOR is NLTK's, on WordNet 3.0.")]
        case "bertscore":
            with needs_extra("metrics"):
                from synapse.evaluation.metrics.bertscore import BertScore

            model = BertScore(settings.bertscore_model, settings.bertscore_layer)
            used = f"layer {model.layer} of {settings.bertscore_model}"
            description = f"BERTScore is F1 on {used}, not rescaled."
            return [Scorer(names, model, description=description, is_costly=True)]
    return []
