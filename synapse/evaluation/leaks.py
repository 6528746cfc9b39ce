"""What would make a score look better than the signal is: trained-on trials, and seen captions."""

from collections.abc import Iterator
from typing import Any

from synapse.errors import InputError
from synapse.evaluation.rows import Run
from synapse.exemplars.entries import GIVEN

# Different pictures sometimes have one caption. More often than this, it is no coincidence.
_BY_CHANCE = {"unnamed_stimulus": 0.05, "other_stimulus": 0.5}
_WAY_OUT = {
    "unnamed_stimulus": "Give `stimulus` to both the indexed and the decoded trials",
    "other_stimulus": "Give each picture one `stimulus` name in the indexed and the decoded trials",
}


def require_held_out(name: str, trials: int, seen: int) -> None:
    if seen == trials:
        raise InputError(
            f"All {trials:,} trials of {name} were seen in training, so their scores would show "
            "what the front end or the calibration memorised. Decode trials that it was not fitted "
            "on, or run `synapse crossvalidate` on all of them."
        )


def require_unseen_captions(run: Run) -> None:
    """Refuse a run whose decoder could copy the references that it is scored against."""
    scored = [row for row in run.rows if row.caption is not None and row.reference]
    for kind, share in _BY_CHANCE.items():
        if (count := sum(row.reference_in_index == kind for row in scored)) > share * len(scored):
            raise InputError(
                f"For {count:,} of the {len(scored):,} trials of {run.name}, the decoder could "
                f"read the trial's own reference in the index. {_WAY_OUT[kind]}, then index with "
                "--replace and decode again. If the captions are meant to be known, as a class's "
                "are, pass --closed-set."
            )


def unknown_provenance(run: Run) -> Iterator[str]:
    """The stores behind `run` that cannot say what they were fitted on."""
    folds = run.provenance.get("crossvalidation", {}).get("folds", [run.provenance])
    frontend: dict[str, Any] | None = folds[0].get("frontend")
    if frontend and (not frontend.get("trials") or frontend["imported_encoder"]):
        yield "frontend"
    index: dict[str, Any] | None = run.provenance.get("index")
    if index and index["dimension"]:
        encoder = index.get("encoder_id")
        if encoder is None or {row.encoder_id or GIVEN for row in run.rows} != {encoder}:
            yield "index"
