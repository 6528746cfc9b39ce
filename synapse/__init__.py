"""Turn noisy brain-signal decodes into captions."""

from importlib import import_module
from typing import TYPE_CHECKING

from synapse.errors import InputError, StoreError, SynapseError

if TYPE_CHECKING:
    from synapse.chain import caption_chain, streams
    from synapse.claims.calibrating import calibrate
    from synapse.claims.files import save_calibration
    from synapse.evaluation import evaluate
    from synapse.evaluation.ablation import ablate
    from synapse.evaluation.comparison import compare
    from synapse.evaluation.crossvalidation import crossvalidate
    from synapse.knowledge.retrievers import ExemplarRetriever, FactRetriever
    from synapse.knowledge.tools import graph_tools
    from synapse.pipeline import Pipeline
    from synapse.runs import read_run
    from synapse.settings import Settings
    from synapse.trial_files import read_trials
    from synapse.trials import Trial

__all__ = [
    "ExemplarRetriever",
    "FactRetriever",
    "InputError",
    "Pipeline",
    "Settings",
    "StoreError",
    "SynapseError",
    "Trial",
    "ablate",
    "calibrate",
    "caption_chain",
    "compare",
    "crossvalidate",
    "evaluate",
    "graph_tools",
    "read_run",
    "read_trials",
    "save_calibration",
    "streams",
]

# Imported at first use, so that `import synapse` is instant.
_MODULES = {
    "ExemplarRetriever": "knowledge.retrievers",
    "FactRetriever": "knowledge.retrievers",
    "Pipeline": "pipeline",
    "Settings": "settings",
    "Trial": "trials",
    "ablate": "evaluation.ablation",
    "calibrate": "claims.calibrating",
    "caption_chain": "chain",
    "compare": "evaluation.comparison",
    "crossvalidate": "evaluation.crossvalidation",
    "evaluate": "evaluation",
    "graph_tools": "knowledge.tools",
    "read_run": "runs",
    "read_trials": "trial_files",
    "save_calibration": "claims.files",
    "streams": "chain",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'synapse' has no attribute '{name}'")
    return getattr(import_module(f"synapse.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
