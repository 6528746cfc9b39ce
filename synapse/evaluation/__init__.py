"""Scores of a run, each beside its controls."""

from synapse.evaluation.bootstrap import Estimate, bootstrap_mean
from synapse.evaluation.evaluator import Evaluation, evaluate

__all__ = ["Estimate", "Evaluation", "bootstrap_mean", "evaluate"]
