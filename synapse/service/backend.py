"""What the routes share: the pipeline, the allowed decoders and the threads that run them."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar, cast

from anyio import CapacityLimiter, to_thread

from synapse.decoders import CONSENSUS, Decoder, load_decoder
from synapse.decoders.llm.failures import ProviderError
from synapse.errors import InputError, StoreError
from synapse.pipeline import Pipeline
from synapse.records import Evidence, Record
from synapse.service.batching import Batcher
from synapse.service.metrics import Metrics
from synapse.service.schemas import DenoiseOptions
from synapse.service.settings import ServiceSettings
from synapse.settings import Settings

T = TypeVar("T")

_WAITING_FOR_LLM = 64
_SECONDS_BETWEEN_CHECKS = 2
_CHECK_SECONDS = 4


class Backend:
    """Loads every model and file up front, so that a bad setting stops the start."""

    def __init__(self, settings: Settings, limits: ServiceSettings) -> None:
        self.limits = limits
        self.metrics = Metrics()
        self.batcher = Batcher(self.in_thread)
        self.pipeline = Pipeline(settings)
        names = dict.fromkeys([settings.decoder, CONSENSUS, *limits.allowed_decoders])
        self.decoders = {name: load_decoder(name, self.pipeline.index) for name in names}
        self.pipeline.encode([])
        if settings.vocabulary:
            from synapse.keywords.vocabulary import Vocabulary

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

    async def with_decoder(self, decoder: Decoder, work: Callable[[], T]) -> T:
        """Work that waits for an LLM has threads of its own, so it cannot use up the others."""
        if decoder.name == CONSENSUS:
            return await self.in_thread(work)
        return await to_thread.run_sync(work, limiter=self._llm_threads)

    async def in_thread(self, work: Callable[[], T]) -> T:
        """A frozen Neo4j leaves a query hanging for minutes, so long work checks on the server."""
        if self.pipeline.settings.neo4j_uri is None:
            return await to_thread.run_sync(work)
        task = asyncio.create_task(to_thread.run_sync(work, abandon_on_cancel=True))
        try:
            while not (await asyncio.wait([task], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
                await asyncio.wait_for(
                    asyncio.to_thread(self.pipeline.graph.sources), _CHECK_SECONDS
                )
        except TimeoutError:
            raise StoreError(f"Neo4j at {self.pipeline.graph.location} does not answer.") from None
        finally:
            task.cancel()
        return task.result()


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
