"""Trials that arrive while a query runs share the next one, which costs a fraction a trial."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from synapse.pipeline import Pipeline
from synapse.records import Record
from synapse.trials import Trial

_Waiting = list[tuple[Trial, asyncio.Future[Record]]]


class Batcher:
    """No trial waits for others to arrive: a lone one is sent at once."""

    def __init__(self, in_thread: Callable[[Callable[[], list[Record]]], Awaitable[list[Record]]]):
        self._in_thread = in_thread
        self._queues: dict[str, tuple[_Waiting, asyncio.Task[None]]] = {}

    @staticmethod
    def takes(trial: Trial) -> bool:
        """Bare keywords cannot fail by themselves, so they cannot spoil the others' answers."""
        return trial.keywords is not None and trial.latent is None and trial.eeg is None

    async def denoise(self, pipeline: Pipeline, options: str, trial: Trial) -> Record:
        """Trials with equal `options` must come with pipelines of equal settings."""
        if options not in self._queues:
            self._queues[options] = [], asyncio.create_task(self._drain(pipeline, options))
        answer: asyncio.Future[Record] = asyncio.Future()
        self._queues[options][0].append((trial, answer))
        return await asyncio.shield(answer)

    async def _drain(self, pipeline: Pipeline, options: str) -> None:
        waiting, _ = self._queues[options]
        while waiting:
            trials, answers = zip(*waiting, strict=True)
            waiting.clear()
            try:
                records = await self._in_thread(partial(pipeline.denoise, trials))
            except Exception as error:
                for answer in answers:
                    answer.set_exception(error)
            else:
                for answer, record in zip(answers, records, strict=True):
                    answer.set_result(record)
        del self._queues[options]
