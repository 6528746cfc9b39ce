"""From trials to the evidence that a decoder gets. Every interface runs this code."""

from collections.abc import Callable, Iterable
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from synapse import stages
from synapse.errors import needs_extra
from synapse.records import Evidence, Record
from synapse.settings import Settings
from synapse.stores.graph import open_graph
from synapse.trials import Trial, TrialLike
from synapse_common.followed import Followed
from synapse_graph.reader import GraphReader, Snapshot
from synapse_graph.store import GraphStore

if TYPE_CHECKING:
    from synapse.exemplars import ExemplarIndex
    from synapse.frontend import Frontend
    from synapse.keywords.vocabulary import Vocabulary
    from synapse.symbol.exemplars import SymbolExemplars

T = TypeVar("T")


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

    @property
    def vocabulary(self) -> "Vocabulary | None":
        if (path := self.settings.vocabulary) is None:
            return None
        from synapse.keywords.vocabulary import Vocabulary

        return self._follow(path, lambda: Vocabulary.load(path))

    @property
    def exemplar_finder(self) -> "ExemplarIndex | SymbolExemplars":
        if (folder := self.settings.exemplar_model) is None:
            return self.index
        with needs_extra("symbol"):
            from synapse.symbol.exemplars import SymbolExemplars

            key = "symbol", folder, id(self.index)
            return self._once(key, lambda: SymbolExemplars(folder, self.index))

    def read_graph(self, ask: Callable[[Snapshot], T]) -> T:
        """Ask one consistent state of the graph, with the edges that the settings select."""
        return self.reader.read(ask, self.settings.consensus_edges, self.settings.min_weight)

    def encode(self, trials: Iterable[TrialLike]) -> list[Trial]:
        """Checked trials, with the latents, keywords and labels of the front end if one is set."""
        return [state.trial for state in stages.run([stages.encode], self, trials)]

    def denoise(self, trials: Iterable[TrialLike]) -> list[Record]:
        """Equations 1-4: each trial's small fields, kept and dropped words, degrees and facts."""
        return [state.record for state in stages.run(stages.DENOISING.values(), self, trials)]

    def gather(self, trials: Iterable[TrialLike]) -> list[tuple[Record, Evidence]]:
        """Equations 1-5: each record up to its prompt, and what a decoder may know of the trial."""
        return [(s.record, s.evidence) for s in stages.run(stages.STAGES.values(), self, trials)]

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
