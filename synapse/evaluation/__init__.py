"""Scores of a run, each beside its controls."""

from synapse.evaluation.evaluator import Evaluation, evaluate
from synapse.evaluation.statistics.bootstrap import bootstrap_mean
from synapse.evaluation.statistics.intervals import Estimate
from synapse.evaluation.summary import Summary

__all__ = ["Estimate", "Evaluation", "Summary", "bootstrap_mean", "evaluate"]
