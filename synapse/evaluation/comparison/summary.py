"""The shape of what `synapse compare --json` prints."""

from typing import TypedDict

from synapse.evaluation.summary import Candidates, Contrast, Counts, Estimates, Provenance


class Difference(Contrast):
    """From the baseline. Its interval is for it alone."""

    p: float | None  # corrected for all of a comparison's differences, by Holm's method


class ComparedRun(Estimates, Provenance):
    """One run on the shared trials. With several subjects, a figure is the mean of theirs."""

    files: list[str]
    counts: Counts  # of the whole run
    shared: int  # its trials that are compared
    unknown_provenance: list[str]
    candidates: Candidates | None
    deviations: dict[str, float]  # over subjects, by metric
    by_subject: dict[str, dict[str, float]]
    differences: dict[str, Difference]


class ComparisonSummary(TypedDict):
    conclusion: str
    baseline: str
    paired_by: str
    protocol: str
    method: str
    seed: int
    metrics: list[str]  # that any run has
    left_out: list[str]  # metrics that mean different things in these runs
    comparisons: int  # how many differences the correction is for
    runs: dict[str, ComparedRun]
