"""What a calibration found, in lines for a terminal."""

from collections.abc import Iterator

import numpy as np

from synapse.claims.calibrating import Calibrated
from synapse.claims.certainty import RISK
from synapse.claims.reliability import calibration_error, reliability

_WIDTH = 40
_EXAMPLES = 8


def describe(result: Calibrated) -> Iterator[str]:
    calibration, check, stimuli, skipped, unknown = result
    concepts, rules = calibration.concepts, calibration.rules
    kinds = int((concepts.bits[len(concepts.candidates) :] > 0).sum())
    shown = f" of {stimuli:,} stimuli" if stimuli else ""
    yield (
        f"Calibrated on {len(check.bits):,} trials{shown}, with {len(concepts.candidates):,} "
        f"candidates and {kinds:,} further kinds. Evidence: {', '.join(calibration.evidence)}."
    )
    if skipped:
        yield f"Skipped: {'; '.join(f'{count:,} {why}' for why, count in skipped.items())}."
    if not concepts.meanings:
        yield "The graph has no kinds, so a claim is a word or nothing: `synapse ingest --wordnet`."
    if unknown:
        some = ", ".join(unknown[:_EXAMPLES]) + ", ..." * (len(unknown) > _EXAMPLES)
        yield f"The graph has no kind for {len(unknown):,} of the concepts ({some})."
    certainty, made = f"{calibration.certainty:.0%}", ~np.isnan(check.chances)
    if not made.any():
        yield (
            f"These trials cannot show that {certainty} of claims would be true, so a single trial "
            "gets probabilities but no claim. More stimuli, or a lower --certainty, may allow it."
        )
    else:
        new = "new stimuli" if stimuli else "new trials of the same stimuli"
        yield (
            f"Held out, {made.mean():.0%} of trials get a claim and "
            f"{check.are_true[made].mean():.0%} of those are true: {check.bits.mean():.2f} bits a "
            f"trial. At least {certainty} will be true on {new}, with {1 - RISK:.0%} confidence."
        )
    if not calibration.screen and any(rule.caution is not None for rule in rules):
        yield "One such trial cannot be told from noise, so noise in its place may get a claim too."
    if sizes := [str(rule.size) for rule in rules[1:] if rule.caution is not None]:
        yield f"Pools of {', '.join(sizes)} trials have claims of their own."


def reliability_plots(result: Calibrated) -> Iterator[str]:
    check = result.check
    made = ~np.isnan(check.chances)
    for title, chances, are_true in (
        ("the likeliest word", check.top_chances, check.top_is_true),
        ("the claims", check.chances[made], check.are_true[made]),
    ):
        if len(chances):
            error = 100 * calibration_error(chances, are_true)
            yield f"\nReliability of {title}: off by {error:.1f} points on average."
            yield f"stated  true  trials  {'█ came true, │ was stated':{_WIDTH}}"
            for stated, true, trials in reliability(chances, are_true):
                bar = list(f"{'█' * round(true * _WIDTH):{_WIDTH + 1}}")
                bar[round(stated * _WIDTH)] = "│"
                yield f"{stated:6.0%}{true:6.0%}{trials:8,}  {''.join(bar).rstrip()}"
