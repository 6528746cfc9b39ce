"""The paper's ablations (section 4.5), each beside the full model with a paired interval."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.recall import Protocol
from synapse.symbol.recipes import Recipe
from synapse.symbol.retriever import Retriever
from synapse.symbol.train import train_symbol

# These are trained anew with the settings changed...
RETRAINED: dict[str, dict[str, Any]] = {
    "instance-only": {"consensus": False},
    "no-graph": {"graph": "none"},
    "no-scaling": {"graph": "unscaled"},
    "no-prior": {"alpha": 0.0},
    "no-kl": {"kl_weight": 0.0},
    "no-separate-losses": {"instance_weight": 0.0, "consensus_weight": 0.0},
    "with-adapters": {"encoders": "adapted"},
    "adapters-only": {"encoders": "adapted", "consensus": False},
}
# ...and these change only the inference of the full model, as in the paper's table 3.
RESCORED = {"beta-0": {"beta": 0.0}, "beta-1": {"beta": 1.0}, "no-hubness": {"hubness": 0.0}}
VARIANTS = (*RESCORED, *RETRAINED)
_OF_PRETRAINED = ("with-adapters", "adapters-only")


def choose_variants(names: Sequence[str], recipe: Recipe) -> list[str]:
    """The variants named, with or without commas between them. None named means all."""
    known = [name for name in VARIANTS if recipe.is_pretrained or name not in _OF_PRETRAINED]
    chosen = " ".join(names).lower().replace(",", " ").split() or known
    if unknown := set(chosen) - {"full", "zero-shot", *known}:
        raise InputError(
            f"This recipe has no variant '{min(unknown)}'. Choose from {', '.join(known)}."
        )
    return [name for name in known if name in chosen]


def ablate_symbol(
    train: Pairs,
    dev: Pairs,
    test: Pairs,
    folder: Path,
    recipe: Recipe,
    variants: Sequence[str],
    protocol: Protocol = "all",
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The recalls on `test` of the full model, zero-shot and each variant. Models are reused."""
    full = train_symbol(train, dev, folder / "full", recipe)
    reference = full.rank(test, protocol=protocol)
    yield "full", reference.summary()
    if untrained := full.baseline():
        yield "zero-shot", untrained.rank(test, protocol=protocol).beside(reference)
    for name in variants:
        if name in RESCORED:
            model = Retriever.load(folder / "full")
            model.model.recipe = model.recipe.model_copy(update=RESCORED[name])
            model = model.remembering(train, model.prepare(train.captions))
        elif (changed := recipe.model_copy(update=RETRAINED[name])) == recipe:
            model = full
        else:
            model = train_symbol(train, dev, folder / name, changed)
        yield name, model.rank(test, protocol=protocol).beside(reference)
