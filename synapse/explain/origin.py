"""Where a run's record came from: the run's manifest, and the trials that were decoded."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from synapse.pipeline import Pipeline
from synapse.trials import Trial
from synapse.trials.stimuli import StimulusNames

_NAMING = ("stimulus", "subject", "true_label", "reference", "keywords", "encoder_id")


class _Store(BaseModel):
    fingerprint: str | None = None
    dimension: int | None = None  # of an index's latents


class _Graph(BaseModel):
    sources: dict[str, _Store] = {}


class _Settings(BaseModel):
    top_k: int | None = None
    max_exemplars: int = 0
    without: list[str] = []
    prompt: str | None = None
    exemplar_model: str | None = None
    exact_search: bool = False


class Manifest(BaseModel):
    """As much of a run's manifest as says what the run was made with. It opens no file."""

    settings: _Settings
    graph: _Graph = _Graph()
    index: _Store | None = None
    vocabulary: str | None = None
    calibration: dict[str, Any] | None = None

    @property
    def searched_by_latent(self) -> bool:
        """Whether every trial that had a latent got exemplars by it."""
        wanted = self.settings.max_exemplars and "exemplars" not in self.settings.without
        return bool(wanted and self.index and self.index.dimension)

    def has_index_of(self, pipeline: Pipeline) -> bool:
        catalog = pipeline.index.catalog()
        return (self.index and self.index.fingerprint) == (catalog and catalog.fingerprint)

    def differences(self, pipeline: Pipeline) -> list[str]:
        """What `pipeline` has another of, among the things that no request can choose."""
        then, now = self.settings, pipeline.settings
        graph = {source.fingerprint for source in pipeline.graph.sources().values()}
        same = {
            "graph": graph == {source.fingerprint for source in self.graph.sources.values()},
            "index": self.has_index_of(pipeline),
            "prompt template": then.prompt == now.prompt,
            "exemplar model": bool(then.exemplar_model) == bool(now.exemplar_model),
            "choice of --exact-search": then.exact_search == now.exact_search,
        }
        return [name for name, is_same in same.items() if not is_same]


class Inputs:
    """The trials that a run was decoded from. They hold the latents that its records do not."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = trials
        self._by_id = {trial.id: trial for trial in trials}
        self._stimuli = StimulusNames(trial.stimulus for trial in trials)

    def behind(self, record: Trial, pipeline: Pipeline) -> Trial | None:
        """The encoded trial, or the pool by stimulus, of which `record` was made."""
        if size := record.extra.get("pooled"):
            members = [self._trials[row] for row in self._stimuli.rows(record.id or "")]
            return pipeline.pool(members, "stimulus")[0] if len(members) == size else None
        if (trial := self._by_id.get(record.id)) is None:
            return None
        pairs = ((getattr(trial, name), getattr(record, name)) for name in _NAMING)
        if any(own and recorded and own != recorded for own, recorded in pairs):
            return None  # files often count from 1, so an id alone proves little
        [trial] = pipeline.encode([trial])
        return None if trial.eeg is not None and trial.latent is None else trial
