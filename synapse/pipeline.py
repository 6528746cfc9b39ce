"""From trials to records. The command line, the chain, HTTP and `explain` all run this."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from synapse import stages
from synapse.claims import CALIBRATION_FILE
from synapse.decoders import Decoder, is_consensus, load_decoder
from synapse.decoders.base import ProviderError
from synapse.errors import InputError, needs_extra
from synapse.prompt import check_variables
from synapse.records import Evidence, Record, Reply
from synapse.settings import Settings
from synapse.stores.graph import open_graph
from synapse.trials import Trial, TrialLike, as_trial, is_from_mne
from synapse.trials.batches import listed
from synapse.trials.ids import with_ids
from synapse_common.followed import Followed
from synapse_graph.reader import GraphReader, Snapshot
from synapse_graph.store import GraphStore

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from synapse.claims.calibration import Calibration
    from synapse.exemplars import ExemplarIndex
    from synapse.frontend import Frontend
    from synapse.keywords.vocabulary import Vocabulary
    from synapse.knowledge.paths import ConceptPath
    from synapse.knowledge.query import QueryRows
    from synapse.symbol.exemplars import SymbolExemplars

T = TypeVar("T")

_FOR_ANY_MODEL = {"llm_samples", "llm_timeout", "llm_concurrency", "llm_rate_limit"}


class Pipeline:
    """Opens each store and model at its first use, and follows changes to it. Thread-safe.

    A trial is a `Trial`, a dict of its fields, or a list of keywords. Methods that take trials
    raise `InputError` for one that cannot be used, and `StoreError` for a store that cannot.

    Args:
        settings: By default, as the environment says.
        index: Takes the place of the one that the settings select.

    Example:
        >>> with Pipeline() as pipeline:
        ...     [record] = pipeline.replace(protected=2).decode([["dog", "grass", "piano"]])
    """

    def __init__(
        self, settings: Settings | None = None, index: "ExemplarIndex | None" = None
    ) -> None:
        self.settings = settings or Settings.load()
        self.llm: dict[str, Any] = {}  # the `llm_*` settings that `replace` was given
        self.own: dict[str, Any] = {}  # a chain's `decoder` and `prompt`, if they are objects
        self._index = index
        self._opened: dict[tuple[Any, ...], Any] = {}
        self._pinned: dict[Path, Any] | None = None
        self._lock = RLock()

    def replace(self, **settings: Any) -> Self:
        """A pipeline with some settings changed, which shares what this one has open.

        Args:
            **settings: Fields of `Settings`, and `llm_temperature` and its kin.

        Raises:
            InputError: A setting is unknown, or its value cannot be used.
        """
        other = copy.copy(self)
        if llm := {name: settings.pop(name) for name in [*settings] if name.startswith("llm_")}:
            from synapse.decoders.llm.settings import LLMSettings

            LLMSettings.load(**self.llm | llm)
            other.llm = {k: value for k, value in (self.llm | llm).items() if value is not None}
        other.own = {name: value for name, value in self.own.items() if name not in settings}
        if hasattr(prompt := settings.get("prompt"), "format_prompt"):
            check_variables(cast(Any, prompt).input_variables)
            other.own["prompt"], settings["prompt"] = prompt, None
        if callable(model := settings.get("decoder")) or hasattr(model, "invoke"):
            other.own["decoder"], settings["decoder"] = model, type(model).__name__
        other.settings = self.settings.replace(**settings)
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
        key = "index", s.home, s.qdrant_url, s.qdrant_api_key, s.qdrant_collection, s.exact_search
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
    def calibration(self) -> "Calibration | None":
        """The one that the settings name, or else the front end's own, if it has one."""
        named, folder = self.settings.calibration, self.settings.frontend
        if (path := named or (folder and folder / CALIBRATION_FILE)) is None:
            return None
        if not named and not path.exists():
            return None
        from synapse.claims.files import load_calibration

        return self._follow(path, lambda: load_calibration(path))

    @property
    def exemplar_finder(self) -> "ExemplarIndex | SymbolExemplars":
        if (folder := self.settings.exemplar_model) is None:
            return self.index
        with needs_extra("symbol"):
            from synapse.symbol.exemplars import SymbolExemplars

            key = "symbol", folder, id(self.index)
            return self._once(key, lambda: SymbolExemplars(folder, self.index))

    @property
    def decoder(self) -> Decoder:
        """The decoder that the settings name."""
        name, llm = self.settings.decoder, self.llm
        if is_consensus(name) and (self.settings.prompt or "prompt" in self.own):
            raise InputError("The consensus decoder reads no prompt. Name a chat model as well.")
        if is_consensus(name) and str(llm.get("llm_samples", 1)) != "1":
            raise InputError("The consensus decoder gives no samples. Name a chat model as well.")
        if (own := self.own.get("decoder")) and (unused := llm.keys() - _FOR_ANY_MODEL):
            raise InputError(f"{min(unused)} does not reach a model of your own. Set it there.")

        def load() -> Decoder:
            from synapse.decoders.llm.settings import LLMSettings

            return load_decoder(own or name, self.index, LLMSettings.load(**llm))

        return self._once(("decoder", name, id(own), id(self.index), *llm.items()), load)

    def read_graph(self, ask: Callable[[Snapshot], T]) -> T:
        """Ask one consistent state of the graph, with the edges that the settings select."""
        return self.reader.read(ask, self.settings.consensus_edges, self.settings.min_weight)

    def prepare(self, trials: Iterable[TrialLike]) -> list[TrialLike]:
        """The trials, with `mne.Epochs` or `Raw` filtered and cut as the front end was trained.

        Every method that takes trials does this first.
        """
        items: list[Any] = [trials] if is_from_mne(trials) else listed(trials)
        if not any(map(is_from_mne, items)):
            return items
        from synapse.recordings.notebook import with_trials_cut

        return with_trials_cut(items, self.frontend)

    def encode(self, trials: Iterable[TrialLike]) -> list[Trial]:
        """Checked trials, with the latents, keywords and labels of the front end if one is set."""
        return [state.trial for state in stages.run([stages.encode], self, trials)]

    def pool(self, trials: Iterable[TrialLike], by: str) -> list[Trial]:
        """One trial for each value of the field `by`, which combines the evidence of all with it.

        Raises:
            InputError: A trial lacks the field, or trials that share it show different things.
        """
        from synapse.trials.pooling import group_trials, pool

        groups = group_trials(self.encode(with_ids(list(map(as_trial, self.prepare(trials))))), by)
        return [pool(name, members, by) for name, members in groups.items()]

    def denoise(self, trials: Iterable[TrialLike]) -> list[Record]:
        """Equations 1-4.

        Args:
            trials: Each a list of keywords, a dict of trial fields, or a `Trial`.

        Returns:
            Each trial's record, with `kept`, `dropped`, `unknown`, `degree` and `facts`, and with a
            calibration its `claim` and `probabilities`.

        Raises:
            InputError: A trial cannot be used with these settings.
            StoreError: A store that is needed is empty, unreachable or damaged.
        """
        return [state.record for state in stages.run(stages.DENOISING.values(), self, trials)]

    def gather(self, trials: Iterable[TrialLike]) -> list[tuple[Record, Evidence]]:
        """Equations 1-5, for the trials that `denoise` takes.

        Returns:
            Each trial's record up to its `prompt`, and the evidence that a decoder may have of it.
        """
        return [(s.record, s.evidence) for s in stages.run(stages.STAGES.values(), self, trials)]

    def decode(self, trials: Iterable[TrialLike]) -> list[Record]:
        """`gather`, then `caption`, for the trials that `denoise` takes.

        Returns:
            The records that `synapse decode` writes, each with a `caption` or an `error`.
        """
        return self.caption(self.gather(trials))

    def caption(
        self,
        gathered: Sequence[tuple[Record, Evidence]],
        decoder: Decoder | None = None,
        configs: "Sequence[RunnableConfig]" = (),
    ) -> list[Record]:
        """Add the decoder's replies to the records.

        Args:
            gathered: What `gather` returned.
            decoder: By default, the one that the settings name.
            configs: Each trial's place in a LangChain trace.

        Returns:
            The records, in order. One that failed has an `error`, and its `caption` is None.

        Raises:
            SynapseError: The model cannot be used. Once a caption has been paid for, this is the
                `error` of the remaining trials instead.
        """
        decoder = decoder or self.decoder
        replies: dict[int, Reply] = {}
        unasked = Reply(caption=None, decoder=decoder.name)
        try:
            replies.update(decoder.decode((evidence for _, evidence in gathered), configs))
        except ProviderError as error:
            if all(reply["error"] for reply in replies.values()):
                raise
            unasked["error"] = str(error)
        return [{**record, **replies.get(at, unasked)} for at, (record, _) in enumerate(gathered)]

    def path(self, start: str, end: str, limit: int = 3) -> "list[ConceptPath]":
        """Why two words are related: the best paths of up to three edges, with hubs damped.

        Args:
            start: A word or phrase, which is matched as a keyword is.
            end: Another.
            limit: The most paths to give, up to 20.

        Returns:
            Each path's `concepts`, `edges`, `score` and `text`, best first. There may be none.

        Raises:
            InputError: A word is not in the graph, or both are the same concept.
        """
        from synapse.knowledge.paths import find_paths

        return self.read_graph(lambda graph: find_paths(graph, start, end, limit))

    def query(
        self, cypher: str, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> "QueryRows":
        """Run your own Cypher on all the graph's sources. The engine lets it only read.

        Args:
            cypher: One query.
            parameters: The values of its `$names`.
            **more: The same, as keywords.

        Returns:
            An iterator of a dict for each row, with the names of the `columns`.

        Raises:
            InputError: The query is wrong, or would write.
        """
        from synapse.knowledge.query import QueryRows

        return QueryRows(self.reader, cypher, {**(parameters or {}), **more})

    def close(self) -> None:
        """Close the stores, also for pipelines made by `replace`. A later use opens them again."""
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
