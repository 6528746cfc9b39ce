"""From trials to the evidence that a decoder gets. Every interface runs this code."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from synapse.decoders import is_consensus
from synapse.denoising.pruning import denoise
from synapse.errors import InputError, needs_extra
from synapse.prompt import TEMPLATE, prompt_variables
from synapse.records import Evidence, Exemplar, Identity, Record
from synapse.settings import Settings
from synapse.stores.graph import open_graph
from synapse.trials import Trial, TrialLike, as_trial
from synapse.trials.ids import id_of
from synapse_common.followed import Followed
from synapse_graph.reader import GraphReader, Snapshot
from synapse_graph.store import GraphStore

if TYPE_CHECKING:
    from synapse.exemplars import ExemplarIndex
    from synapse.frontend import Frontend

T = TypeVar("T")

_SMALL_FIELDS = [name for name in Record.__annotations__ if hasattr(Trial, name)]


class Pipeline:
    """Thread-safe. Opens each store and model at its first use, and follows changes to it."""

    def __init__(
        self, settings: Settings | None = None, index: "ExemplarIndex | None" = None
    ) -> None:
        """`index` takes the place of the one that the settings select."""
        self.settings = settings or Settings.load()
        self._index = index
        self._opened: dict[tuple[Any, ...], Any] = {}
        self._pinned: dict[Path, Any] | None = None
        self._lock = RLock()

    def replace(self, **settings: Any) -> Self:
        """A pipeline with some settings changed, which shares what this one has open."""
        other = type(self)(self.settings.replace(**settings), self._index)
        other._opened, other._pinned, other._lock = self._opened, self._pinned, self._lock
        return other

    def pinned(self) -> Self:
        """A pipeline for one run, which keeps the vocabulary and front end that it first uses."""
        other = self.replace()
        other._pinned = {} if self._pinned is None else self._pinned
        return other

    @property
    def vocabulary_hash(self) -> str | None:
        """The SHA-256 of the vocabulary that this pinned pipeline has used, if it has used one."""
        path = self.settings.vocabulary
        return self._pinned[path].sha256 if self._pinned and path in self._pinned else None

    @property
    def reader(self) -> GraphReader:
        s = self.settings
        key = "graph", s.home, s.neo4j_uri, s.neo4j_user, s.neo4j_password, s.neo4j_database
        return self._once(key, lambda: GraphReader(open_graph(s)))

    @property
    def graph(self) -> GraphStore:
        return self.reader.store

    @property
    def index(self) -> "ExemplarIndex":
        from synapse.exemplars import ExemplarIndex

        s = self.settings
        key = "index", s.home, s.qdrant_url, s.qdrant_api_key, s.qdrant_collection
        return self._index or self._once(key, lambda: ExemplarIndex(s))

    @property
    def frontend(self) -> "Frontend | None":
        if (folder := self.settings.frontend) is None:
            return None
        from synapse.frontend import load_frontend
        from synapse.learning.checkpoints import MANIFEST

        return self._follow(folder / MANIFEST, lambda: load_frontend(folder))

    def read_graph(self, ask: Callable[[Snapshot], T]) -> T:
        """Ask one consistent state of the graph, with the edges that the settings select."""
        return self.reader.read(ask, self.settings.consensus_edges, self.settings.min_weight)

    def encode(self, trials: Iterable[TrialLike]) -> list[Trial]:
        """Checked trials, with the latents, keywords and labels of the front end if one is set."""
        return self._through_frontend([as_trial(trial) for trial in trials])

    def denoise(self, trials: Iterable[TrialLike]) -> list[Record]:
        """Equations 1-4: each trial's small fields, kept and dropped words, degrees and facts."""
        return self._denoise(self._with_keywords(self.encode(trials)))

    def gather(self, trials: Iterable[TrialLike]) -> list[tuple[Record, Evidence]]:
        """Equations 1-5: each record up to its prompt, and what a decoder may know of the trial."""
        checked = [as_trial(trial) for trial in trials]
        ids = list(map(id_of, checked))  # for the leak guard, as a file of them would give
        encoded = self._with_keywords(self._through_frontend(checked))
        records = self._denoise(encoded)
        encoded = [
            trial if trial.id else dataclasses.replace(trial, id=name)
            for trial, name in zip(encoded, ids, strict=True)
        ]
        for record, exemplars in zip(records, self._exemplars(encoded), strict=True):
            record["exemplars"] = exemplars
        self._note_exposure(encoded, records)
        return [self._with_prompt(*pair) for pair in zip(encoded, records, strict=True)]

    def prompt_variables(self, evidence: Evidence) -> dict[str, str]:
        """Unpruned keywords come with their scores, so that the model can prune, as in SENSE."""
        return prompt_variables(evidence, with_scores=self.settings.method == "none")

    def close(self) -> None:
        with self._lock:
            for (kind, *_), part in self._opened.items():
                if kind in ("graph", "index"):
                    (part.store if kind == "graph" else part).close()
            self._opened.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _once(self, key: tuple[Any, ...], make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._opened:
                self._opened[key] = make()
            return cast(T, self._opened[key])

    def _follow(self, path: Path, load: Callable[[], T]) -> T:
        pinned = {} if self._pinned is None else self._pinned
        if path not in pinned:
            followed = self._once(("file", path), lambda: Followed(path, load))
            pinned.setdefault(path, followed.current())
        return cast(T, pinned[path])

    def _through_frontend(self, trials: list[Trial]) -> list[Trial]:
        frontend = self.frontend
        return frontend.apply(trials, k=self.settings.top_k) if frontend else trials

    def _with_keywords(self, trials: list[Trial]) -> list[Trial]:
        """Equation 1, for the trials that have a latent and no keywords of their own."""
        for trial in trials:
            if trial.latent is None and trial.keywords is None and trial.label is None:
                need = "raw EEG: give --frontend DIR" if trial.eeg is not None else _NOTHING
                raise InputError(f"{_name(trial)} has {need}.")
        rows = [i for i, t in enumerate(trials) if t.keywords is None and t.latent is not None]
        if not rows:
            return trials
        if (path := self.settings.vocabulary) is None:
            raise InputError(
                f"{_name(trials[rows[0]])} has a latent but no keywords. "
                "Give --vocabulary FILE or --frontend DIR to turn it into words."
            )
        from synapse.keywords.vocabulary import Vocabulary

        vocabulary = self._follow(path, lambda: Vocabulary.load(path))
        latents: list[Any] = [trials[row].latent for row in rows]
        for row, words, scores in zip(
            rows, *vocabulary.top(latents, self.settings.top_k), strict=True
        ):
            trials[row] = dataclasses.replace(trials[row], keywords=words, scores=scores)
        return trials

    def _denoise(self, trials: Sequence[Trial]) -> list[Record]:
        keywords = [trial.keywords or [] for trial in trials]
        if any(keywords):
            results = self.read_graph(lambda graph: denoise(graph, keywords, self.settings))
        else:  # trials with only a label need no graph
            results = [Record(kept=[], dropped=[], unknown=[], degree={}, facts=[]) for _ in trials]
        return [_small_fields(trial) | found for trial, found in zip(trials, results, strict=True)]

    def _exemplars(self, trials: list[Trial]) -> list[list[Exemplar]]:
        settings = self.settings
        if "exemplars" in settings.without or not settings.max_exemplars:
            return [[] for _ in trials]
        if "label" in settings.without:  # or exemplars found by label would give it away
            trials = [dataclasses.replace(trial, label=None) for trial in trials]
        if (folder := settings.exemplar_model) is None:
            return self.index.lookup(trials, settings.max_exemplars)
        with needs_extra("symbol"):
            from synapse.symbol.exemplars import SymbolExemplars

            key = "symbol", folder, id(self.index)
            finder = self._once(key, lambda: SymbolExemplars(folder, self.index))
        return finder.lookup(trials, settings.max_exemplars)

    def _note_exposure(self, trials: list[Trial], records: list[Record]) -> None:
        """Tell `evaluate` whose reference is in view in the index. No decoder learns of it."""
        settings = self.settings
        uses_exemplars = settings.max_exemplars and "exemplars" not in settings.without
        if not (uses_exemplars or is_consensus(settings.decoder)):
            return
        if not any(trial.reference for trial in trials) or not (catalog := self.index.catalog()):
            return
        for trial, record in zip(trials, records, strict=True):
            if exposure := catalog.guard.exposure(trial):
                record["reference_in_index"] = exposure

    def _with_prompt(self, trial: Trial, record: Record) -> tuple[Record, Evidence]:
        off = self.settings.without
        if "facts" in off:
            record["facts"] = []
        kept = [] if "keywords" in off else record["kept"]
        # Reversed, so that a repeated word has the score of its best rank.
        scores = dict(reversed(list(zip(trial.keywords or [], trial.scores or [], strict=False))))
        evidence = Evidence(
            identity=Identity.of(trial),
            kept=kept,
            scores={word: scores[word] for word in kept if word in scores},
            facts=record["facts"],
            exemplars=record["exemplars"],
            latent=None if "exemplars" in off or not self.settings.max_exemplars else trial.latent,
            label=None if "label" in off else trial.label,
            label_confidence=None if "label" in off else trial.label_confidence,
        )
        record["prompt"] = TEMPLATE.format_map(self.prompt_variables(evidence))
        return record, dataclasses.replace(evidence, prompt=record["prompt"])


_NOTHING = "nothing to decode: it needs keywords, a latent, eeg or a label"


def _name(trial: Trial) -> str:
    return "A trial" if trial.id is None else f"Trial {trial.id}"


def _small_fields(trial: Trial) -> Record:
    values = ((name, getattr(trial, name)) for name in _SMALL_FIELDS)
    return cast(Record, {name: value for name, value in values if value is not None})
