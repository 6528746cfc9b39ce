"""The paper's ablations (section 4.5), each beside the full model with a paired interval."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from synapse.errors import InputError
from synapse.symbol.data.pairs import Pairs
from synapse.symbol.recall import Protocol, Ranks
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
}
# ...and these change only the inference of the full model, as in the paper's table 3.
BETAS = {"beta-0": 0.0, "beta-1": 1.0}
VARIANTS = (*BETAS, *RETRAINED)


def choose_variants(names: Sequence[str]) -> list[str]:
    """The variants named, with or without commas between them. None named means all."""
    chosen = " ".join(names).lower().replace(",", " ").split() or list(VARIANTS)
    if unknown := set(chosen) - {"full", *VARIANTS}:
        raise InputError(
            f"There is no variant '{min(unknown)}'. Choose from {', '.join(VARIANTS)}."
        )
    return [name for name in VARIANTS if name in chosen]


def ablate_symbol(
    train: Pairs,
    dev: Pairs,
    test: Pairs,
    folder: Path,
    recipe: Recipe,
    variants: Sequence[str] = VARIANTS,
    protocol: Protocol = "all",
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The recalls on `test` of the full model, then of each variant. Finished models are reused."""
    full = train_symbol(train, dev, folder / "full", recipe)
    reference = full.rank(test, protocol=protocol)
    yield "full", reference.summary()
    for name in variants:
        if name in BETAS:
            model = Retriever.load(folder / "full")
            model.model.recipe = model.recipe.model_copy(update={"beta": BETAS[name]})
            model = model.remembering(train, model.prepare(train.captions))
        elif (changed := recipe.model_copy(update=RETRAINED[name])) == recipe:
            model = full
        else:
            model = train_symbol(train, dev, folder / name, changed)
        yield name, _compared(model.rank(test, protocol=protocol), reference)


def _compared(ranks: Ranks, reference: Ranks) -> dict[str, Any]:
    gain, *interval = ranks.gain_over(reference)
    return {**ranks.summary(), "change": gain, "change_interval": interval}
