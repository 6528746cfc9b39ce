"""What the routes share: the pipeline, the allowed decoders and the threads that run them."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request

from synapse.decoders import CONSENSUS, Decoder, load_decoder
from synapse.decoders.llm.settings import LLMSettings
from synapse.decoders.waiting import cancellable
from synapse.errors import InputError
from synapse.explain.origin import Inputs
from synapse.inputs import load_trials
from synapse.pipeline import Pipeline
from synapse.service.batching import Batcher
from synapse.service.metrics import Metrics
from synapse.service.schemas import DenoiseOptions
from synapse.service.settings import ServiceSettings
from synapse.settings import Settings
from synapse.trials.pictures import Pictures

T = TypeVar("T")

_WAITING_FOR_LLM = 64
_SECONDS_BETWEEN_CHECKS = 2


class Backend:
    """Loads every model and file up front, so that a bad setting stops the start."""

    def __init__(self, settings: Settings, limits: ServiceSettings) -> None:
        self.limits = limits
        self.metrics = Metrics()
        self.batcher = Batcher(self.in_thread)
        self.pipeline = Pipeline(settings)
        names = dict.fromkeys([settings.decoder, CONSENSUS, *limits.allowed_decoders])
        self.decoders = {name: load_decoder(name, self.pipeline.index) for name in names}
        _ = self.pipeline.frontend, self.pipeline.vocabulary, self.pipeline.calibration
        self.llm = LLMSettings.load()
        self.inputs = Inputs(load_trials(limits.trials, settings)) if limits.trials else None
        self.pictures = Pictures(limits.pictures) if limits.pictures else None
        self._llm_threads = CapacityLimiter(_WAITING_FOR_LLM)

    async def pipeline_for(self, options: DenoiseOptions) -> Pipeline:
        changes = options.model_dump(exclude_none=True)
        self.decoder(changes.get("decoder"))  # only an allowed one may reach the settings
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

    async def with_decoder(self, request: Request, decoder: Decoder, work: Callable[[], T]) -> T:
        """Work that waits for an LLM has threads of its own, and ends if the client hangs up."""
        if decoder.name == CONSENSUS:
            return await self.in_thread(work)
        async with self._llm_threads:
            if await request.is_disconnected():
                raise ClientDisconnect
            working = asyncio.create_task(cancellable(work))
            hung_up = asyncio.ensure_future(request.receive())  # the body has been read
            hung_up.add_done_callback(lambda _: working.cancel())
            try:
                await asyncio.wait([working])
            finally:
                hung_up.cancel()
        if working.cancelled():
            raise ClientDisconnect
        return working.result()

    async def in_thread(self, work: Callable[[], T]) -> T:
        """A frozen Neo4j leaves a query hanging for minutes, so long work checks on the server."""
        if self.pipeline.settings.neo4j_uri is None:
            return await to_thread.run_sync(work)
        task = asyncio.create_task(to_thread.run_sync(work, abandon_on_cancel=True))
        try:
            while not (await asyncio.wait([task], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
                await asyncio.to_thread(self.pipeline.graph.ping)
        finally:
            task.cancel()
        return task.result()
