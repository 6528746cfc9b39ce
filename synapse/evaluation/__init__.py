"""Scores of a run, each beside its controls."""

from synapse.evaluation.evaluator import Evaluation, evaluate
from synapse.evaluation.statistics.bootstrap import bootstrap_mean
from synapse.evaluation.statistics.intervals import Estimate

__all__ = ["Estimate", "Evaluation", "bootstrap_mean", "evaluate"]
