"""The variants of an ablation, each a change to the settings of the full pipeline."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from synapse.errors import InputError
from synapse.settings import Settings, Stream

FULL = "full"
NOISE = "noise"


@dataclass(frozen=True)
class Variant:
    name: str
    description: str
    changes: dict[str, Any] = field(default_factory=dict)


def variants_of(
    settings: Settings, graph_sources: Collection[str], calibrated: bool = False
) -> list[Variant]:
    """All that these settings and this graph allow, `full` first."""

    def without(*streams: Stream) -> dict[str, Any]:
        return {"without": tuple(dict.fromkeys((*settings.without, *streams)))}

    variants = [
        Variant(FULL, "the settings as given"),
        Variant("no_keywords", "no keywords", without("keywords")),
        Variant("no_label", "no predicted label", without("label")),
        Variant("no_exemplars", "no exemplars", without("exemplars")),
        Variant("no_facts", "no facts", without("facts")),
        Variant("keywords_only", "pruned keywords alone", without("label", "exemplars", "facts")),
        Variant(
            "sense",
            "unpruned keywords with scores, and the label",
            without("exemplars", "facts") | {"method": "none"},
        ),
        Variant(NOISE, "noise in place of the signal"),
        *(
            Variant(f"m{m}", f"equation 3, m = {m}", {"method": "paper", "protected": m})
            for m in (0, 3, 5)
        ),
    ]
    if calibrated:
        variants.append(Variant("no_claim", "no claim or probabilities", without("claim")))
    if settings.consensus_edges:
        changes = {"consensus_edges": False}
        variants.append(Variant("no_consensus_edges", "ConceptNet's edges alone", changes))
    elif "consensus" in graph_sources:
        changes = {"consensus_edges": True}
        variants.append(Variant("consensus_edges", "caption co-occurrence edges too", changes))
    if settings.exemplar_model:
        variants.append(
            Variant("cosine_exemplars", "exemplars by cosine, not SYMBOL", {"exemplar_model": None})
        )
    return variants


def choose(variants: list[Variant], names: Iterable[str]) -> list[Variant]:
    """Those named, or all if none is. `full` is the baseline, so it always runs."""
    wanted = set(",".join(names).lower().replace("-", "_").replace(",", " ").split())
    known = [variant.name for variant in variants]
    if unknown := wanted - set(known):
        raise InputError(
            f"There is no variant {min(unknown)} here. Choose from {', '.join(known)}."
        )
    return [variant for variant in variants if not wanted or variant.name in wanted | {FULL}]
