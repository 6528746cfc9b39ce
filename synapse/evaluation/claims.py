"""Judging a run's claims: how many, how many true, how informative, and how well calibrated."""

from collections.abc import Mapping, Sequence
from math import log2
from typing import Any

import numpy as np

from synapse.claims.reliability import calibration_error, reliability
from synapse.errors import InputError
from synapse.evaluation.metrics.families import Scorer
from synapse.evaluation.rows import Row, Run
from synapse.evaluation.scoring import RUN, Columns, score_outputs
from synapse_graph.names import concept_name

WORD_ONLY = "word_only"
_CURVE_POINTS = 20


def score_claims(run: Run, seed: int) -> tuple[Columns, dict[str, Any]]:
    """Per-trial scores beside both controls, and what only the whole run can show."""
    rows = run.rows
    judged = {i: row for i, row in enumerate(rows) if row.claim and row.true_label}
    if not judged:
        return {}, {}
    truths = [row.true_label and concept_name(row.true_label) for row in rows]
    kinds = _kinds_of_truths(run, list(judged.values()))

    def is_true(concept: str, truth: str) -> bool:
        return concept == truth or concept in kinds.get(truth, ())

    def bits(pairs: Sequence[tuple[tuple[str, float], str]]) -> list[tuple[float, ...]]:
        return [(worth / 100 * is_true(concept, truth),) for (concept, worth), truth in pairs]

    own, words = {}, {}
    for i, row in judged.items():
        assert row.claim
        own[i] = row.claim.concept, row.claim.worth
        words[i] = row.claim.word, log2(max(row.claim.candidates, 1))
    made = {i: concept for i, (concept, _) in own.items() if concept}
    truth = Scorer(["claim_true"], lambda pairs: [(is_true(*pair),) for pair in pairs], str)
    claimed = np.full(len(rows), np.nan)
    claimed[list(own)] = [100.0 * (i in made) for i in own]
    scores: Columns = {("claimed", RUN): claimed}
    scores |= score_outputs(rows, truth, {RUN: made}, truths, seed)
    outputs = {RUN: own, WORD_ONLY: words}
    scores |= score_outputs(rows, Scorer(["claim_bits"], bits, tuple), outputs, truths, seed)

    chances = np.array([claim.probability for i in made if (claim := rows[i].claim)])
    right = np.array([is_true(concept, str(truths[i])) for i, concept in made.items()], bool)
    named = [word == truths[i] for i, (word, _) in words.items() if word]
    lacking = {truths[i] for i in judged} - {name for name, found in kinds.items() if found}
    return scores, {
        "certainty": run.provenance.get("calibration", {}).get("certainty"),
        "calibration_error": 100 * calibration_error(chances, right) if made else None,
        "reliability": [part._asdict() for part in reliability(chances, right)],
        "curve": _curve(chances, right, len(own)),
        WORD_ONLY: {
            "claimed": 100 * len(named) / len(own),
            "claim_true": 100 * sum(named) / len(named) if named else None,
        },
        "truths_without_kinds": len(lacking) if kinds else 0,
    }


def _curve(chances: np.ndarray, right: np.ndarray, trials: int) -> list[dict[str, float]]:
    """Truth against coverage, in per cent, as ever less likely claims are let in."""
    levels, places = np.unique(-chances, return_inverse=True)
    counts, trues = np.cumsum(np.bincount(places)), np.cumsum(np.bincount(places, right))
    wanted = np.linspace(0, len(chances), _CURVE_POINTS + 1)[1:] if len(chances) else counts
    return [
        {
            "probability": float(-levels[at]),
            "coverage": float(100 * counts[at] / trials),
            "true": float(100 * trues[at] / counts[at]),
        }
        for at in np.unique(np.searchsorted(counts, wanted))
    ]


def _kinds_of_truths(run: Run, rows: Sequence[Row]) -> Mapping[str, Sequence[str]]:
    """As the calibration has them and, for the true labels that it never met, as the graph does."""
    recorded: dict[str, list[str]] = run.provenance.get("calibration", {}).get("kinds", {})
    claims = [row.claim for row in rows if row.claim and row.claim.concept]
    others = {concept_name(row.true_label or "") for row in rows} - recorded.keys()
    if not others or all(claim.worth > log2(max(claim.candidates, 1)) - 1e-3 for claim in claims):
        return recorded

    from synapse.claims.senses import company_of, meanings_of
    from synapse.pipeline import Pipeline

    lists = [row.keywords for row in rows if row.keywords]
    names = sorted(others | {concept_name(word) for words in lists for word in words})
    with Pipeline() as pipeline:
        if not recorded and not pipeline.reader.read_kinds(lambda taxonomy: taxonomy.givers):
            raise InputError(
                f"Judging the claims of {run.name} needs the kinds of its true labels. Run "
                "`synapse ingest --wordnet`, or leave claims out of --metrics."
            )
        found = pipeline.reader.read_kinds(lambda t: meanings_of(t, names, company_of(lists), {}))
    return {name: found[name].all_kinds for name in others} | recorded
