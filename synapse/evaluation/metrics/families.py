"""Which metrics are wanted, and what computes them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from synapse.errors import InputError, needs_extra
from synapse.evaluation.metrics import coco, meaning, overlap
from synapse.evaluation.metrics.names import FAMILIES
from synapse.evaluation.metrics.pairs import Score, by_best_reference, remembering
from synapse.evaluation.metrics.protocol import Protocol, first_sentence, prepare_caption
from synapse.settings import SynapseSettings

_COCO_PAIRS = 4096  # they cost little
_USUAL = "claims,content,rouge,bleu,retrieval,labels,keywords"


class EvaluationSettings(SynapseSettings):
    """What to score, and how. Each field may also come from ``SYNAPSE_<FIELD>``.

    Attributes:
        metrics: Families, with commas between them, or "all". By default those that need no
            model, with CIDEr only under the COCO protocol.
        protocol: "standard", "published" or "coco".
        judge: A ``provider:model`` that rates fluency and adequacy. Its calls are paid.
        bertscore_model: A Hugging Face model or a folder.
        bertscore_layer: By default the one that `bert-score` tuned, or else the last.
        seed: Fixes the shuffle and the folds of the no-signal caption.
        closed_set: Score a run even though the index held its very references.
    """

    metrics: str | None = None
    protocol: Protocol = "standard"
    judge: str | None = None
    bertscore_model: str = "roberta-large"
    bertscore_layer: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0)
    closed_set: bool = False

    def families(self) -> list[str]:
        """The families that `metrics` names. A metric's own name selects its family.

        Raises:
            InputError: A name is unknown, or the judge is named and there is none.
        """
        known = {n.lower(): family for family, names in FAMILIES.items() for n in (family, *names)}
        chosen = {"judge"} if self.judge else set()
        usual = _USUAL + ",cider" * (self.protocol == "coco")
        wanted = usual if self.metrics is None else self.metrics
        for name in wanted.lower().replace("-", "").replace(",", " ").split():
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
    """Gives each (output, truth) pair one score a name, from 0 to 1, or NaN if it cannot.

    With `shares`, it gives counts instead, from which each of those makes its `Composite`.
    """

    names: Iterable[str]
    score: Score
    prepare: Callable[[Any], Any] = prepare_caption
    truth: Literal["references", "true_label"] = "references"
    description: str = ""
    spare_pairs: int = 400  # that a small run may spend on more shuffles; 0 if a model scores them
    shares: Mapping[str, Callable[[np.ndarray], np.ndarray]] | None = None


def load_scorers(family: str, settings: EvaluationSettings) -> list[Scorer]:
    """The scorers of a family of caption metrics, other than the judge."""
    names, is_coco = FAMILIES[family], settings.protocol == "coco"
    match family:
        case "rouge" if is_coco:
            return [Scorer(["rougeL"], coco.rouge_l, str, spare_pairs=_COCO_PAIRS)]
        case "rouge":
            return [Scorer(names, by_best_reference(overlap.rouge))]
        case "bleu" if is_coco:
            shares = {name: partial(coco.bleu_shares, order=n) for n, name in enumerate(names, 1)}
            return [Scorer(names, coco.bleu_counts, str, spare_pairs=_COCO_PAIRS, shares=shares)]
        case "bleu":
            return [Scorer(["bleu1", "bleu4"], remembering(overlap.bleu))]
        case "cider":
            description = "CIDEr is CIDEr-D times 100, weighted by the references that are scored."
            prepare = str if is_coco else prepare_caption
            return [Scorer(names, coco.cider, prepare, "references", description, _COCO_PAIRS)]
        case "content":
            return [
                Scorer(["content_f1"], by_best_reference(meaning.content_f1), first_sentence),
                Scorer(["object_named"], meaning.object_named, first_sentence, "true_label"),
            ]
        case "meteor":
            with needs_extra("metrics"):
                from synapse.evaluation.metrics.meteor import Meteor

                description = f"METEOR is NLTK's, on WordNet 3.0{', not COCO’s' * is_coco}."
                return [Scorer(names, by_best_reference(Meteor()), description=description)]
        case "bertscore":
            with needs_extra("metrics"):
                from synapse.evaluation.metrics.bertscore import BertScore

            model = BertScore(settings.bertscore_model, settings.bertscore_layer)
            used = f"layer {model.layer} of {settings.bertscore_model}"
            description = f"BERTScore is F1 on {used}, not rescaled."
            score = by_best_reference(model)
            return [Scorer(names, score, description=description, spare_pairs=0)]
    return []
