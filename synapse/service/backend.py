"""What the routes share: the pipeline, the allowed decoders and the threads that run them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from anyio import CapacityLimiter, to_thread

from synapse.decoders import CONSENSUS, Decoder, load_decoder
from synapse.decoders.failures import ProviderError
from synapse.errors import InputError
from synapse.evidence import Evidence
from synapse.pipeline import Pipeline
from synapse.records import Record
from synapse.service.batching import Batcher
from synapse.service.metrics import Metrics
from synapse.service.schemas import DenoiseOptions
from synapse.service.settings import ServiceSettings
from synapse.settings import Settings

T = TypeVar("T")

_WAITING_FOR_LLM = 64


class Backend:
    """Loads every model and file up front, so that a bad setting stops the start."""

    def __init__(self, settings: Settings, limits: ServiceSettings) -> None:
        self.limits = limits
        self.metrics = Metrics()
        self.batcher = Batcher()
        self.pipeline = Pipeline(settings)
        names = dict.fromkeys([settings.decoder, CONSENSUS, *limits.allowed_decoders])
        self.decoders = {name: load_decoder(name, self.pipeline.index) for name in names}
        self.pipeline.encode([])
        if settings.vocabulary:
            from synapse.vocabulary import Vocabulary

            Vocabulary.load(settings.vocabulary)
        self._llm_threads = CapacityLimiter(_WAITING_FOR_LLM)

    async def pipeline_for(self, options: DenoiseOptions) -> Pipeline:
        changes = options.model_dump(exclude_none=True, exclude={"decoder"})
        if changes.get("top_k", 0) > self.limits.max_keywords:
            raise InputError(f"top_k is over the limit of {self.limits.max_keywords:,} keywords.")
        graph = self.pipeline.graph
        if options.consensus_edges and "consensus" not in await self.in_thread(graph.sources):
            raise InputError("Option consensus_edges: the graph here has no co-occurrence edges.")
        return self.pipeline.replace(**changes) if changes else self.pipeline

    def decoder(self, name: str | None) -> Decoder:
        try:
            return self.decoders[name or self.pipeline.settings.decoder]
        except KeyError:
            allowed = ", ".join(self.decoders)
            raise InputError(f"That decoder is not allowed here. Choose from: {allowed}.") from None

    async def in_thread(self, work: Callable[[], T], decoder: Decoder | None = None) -> T:
        """Work that waits for an LLM has threads of its own, so it cannot use up the others."""
        slow = decoder is not None and decoder.name != CONSENSUS
        return await to_thread.run_sync(work, limiter=self._llm_threads if slow else None)


def captioned(
    gathered: list[tuple[Record, Evidence]], decoder: Decoder, abandoned: Callable[[], bool]
) -> list[Record]:
    """The records with their captions. Replies that were paid for outlive a later failure."""
    replies: dict[int, dict[str, Any]] = {}
    failure: dict[str, Any] = {"caption": None, "decoder": decoder.name, "error": "Not asked."}
    try:
        for position, reply in decoder.decode(evidence for _, evidence in gathered):
            replies[position] = reply
            if decoder.name != CONSENSUS and abandoned():
                break
    except ProviderError as error:
        if not any(reply["caption"] for reply in replies.values()):
            raise
        failure["error"] = str(error)
    return [
        cast(Record, {**record, **replies.get(position, failure)})
        for position, (record, _) in enumerate(gathered)
    ]
