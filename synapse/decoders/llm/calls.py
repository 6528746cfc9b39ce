"""Many paid calls: concurrent, rate-limited, retried in one layer, and stopped without loss."""

import asyncio
import os
import random
import signal
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache, lru_cache, partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TypeVar

from synapse.decoders.base import ProviderError
from synapse.decoders.chat import rate_limiter
from synapse.decoders.llm.endpoint import Endpoint
from synapse.decoders.llm.failures import Failure, diagnose
from synapse.decoders.llm.settings import LLMSettings
from synapse.decoders.waiting import Waiter, current_waiter
from synapse.records import Reply
from synapse_common.messages import warn

T = TypeVar("T")

FAILURES_IN_A_ROW = 20  # then the fault is the server's or the settings', not the prompts'
GRACE_SECONDS = 5  # for the calls in flight, which are paid for, when a run stops


class _Stop:
    """True when no further request may be sent. Keeps the first reason."""

    def __init__(self) -> None:
        self.waiter = current_waiter.get() or Waiter()
        self.reason: BaseException | None = None
        self.deadline = float("inf")

    def because(self, reason: BaseException) -> None:
        if self.reason is None:
            self.reason, self.deadline = reason, time.monotonic() + GRACE_SECONDS

    def __bool__(self) -> bool:
        return self.reason is not None or self.waiter.gone


class _Server:
    """The limits that all callers of one model share, whatever their other settings."""

    def __init__(self, concurrency: int, rate_limit: float | None) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.limiter = rate_limiter(rate_limit)
        self._most_ahead = concurrency - 1
        self._ahead: dict[asyncio.Timeout, int] = {}

    @asynccontextmanager
    async def deadline(self, seconds: float | None) -> AsyncIterator[None]:
        """Ollama answers one request at a time, so a clock restarts as those ahead are answered."""
        async with asyncio.timeout(seconds) as clock:
            self._ahead[clock] = self._most_ahead
            try:
                yield
            finally:
                del self._ahead[clock]
        for other, ahead in self._ahead.items():
            if seconds and ahead and not other.expired():
                other.reschedule(asyncio.get_running_loop().time() + seconds)
                self._ahead[other] -= 1


@lru_cache(256)
def _server(identity: object, concurrency: int, rate_limit: float | None) -> _Server:
    return _Server(concurrency, rate_limit)


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Every request is a task here: unlike a thread, a task can be ended at any moment."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class Caller:
    """Makes the calls to one endpoint. Safe to share between threads."""

    def __init__(self, endpoint: Endpoint, settings: LLMSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        _loop(os.getpid())  # now, before threads can race to make it

    def map(
        self, call: Callable[[T], Awaitable[Reply]], items: Iterable[T]
    ) -> Iterator[tuple[int, Reply]]:
        """Yield ``(position, call(item))`` as calls finish. `call` asks the endpoint once.

        A call that fails for good yields ``{"error": cause}``. An item is taken only once an
        earlier result has been consumed, so a kill loses no more than the calls in flight. On
        Ctrl-C, a `ProviderError` or an error from `items`, nothing more is sent, the calls in
        flight get a moment to finish and be yielded, and then the exception is raised.
        """
        stop = _Stop()
        in_a_row = 0
        with _first_interrupt_calls(stop.because):
            for position, outcome in self._outcomes(call, items, stop):
                if not isinstance(outcome, Failure):
                    in_a_row = 0
                    yield position, outcome
                    continue
                in_a_row = 0 if outcome.own_fault else in_a_row + 1
                if fatal := self._fatal(outcome, in_a_row):
                    stop.because(fatal)
                if not outcome.way_out:
                    yield position, {"error": self._endpoint.redactor.one_line(outcome.cause)}
        if stop.reason:
            raise stop.reason

    def _outcomes(
        self, call: Callable[[T], Awaitable[Reply]], items: Iterable[T], stop: _Stop
    ) -> Iterator[tuple[int, Reply | Failure]]:
        finished: SimpleQueue[Future[Reply | Failure | None]] = SimpleQueue()
        in_flight: dict[Future[Reply | Failure | None], int] = {}
        pending = enumerate(items)
        try:
            while True:
                stop.waiter.check()
                free = 0 if stop else self._settings.llm_concurrency - len(in_flight)
                try:
                    for position, item in islice(pending, free):
                        attempts = self._attempts(partial(call, item), stop)
                        future = asyncio.run_coroutine_threadsafe(attempts, _loop(os.getpid()))
                        in_flight[future] = position
                        future.add_done_callback(finished.put)
                except Exception as error:
                    stop.because(error)
                if not in_flight or (finished.empty() and time.monotonic() > stop.deadline):
                    return stop.waiter.check()
                with suppress(Empty):
                    position = in_flight.pop(future := finished.get(timeout=0.05))
                    if (outcome := future.result()) is not None:
                        yield position, outcome
        finally:
            for future in in_flight:
                future.cancel()

    async def _attempts(
        self, call: Callable[[], Awaitable[Reply]], stop: _Stop
    ) -> Reply | Failure | None:
        """The one layer of retries. None means that the run stopped first."""
        endpoint, settings = self._endpoint, self._settings
        identity = os.getpid(), endpoint.options["model"], endpoint.options["base_url"]
        server = _server(identity, settings.llm_concurrency, settings.llm_rate_limit)
        retries = 0 if endpoint.is_own else settings.llm_retries  # or they multiply with its own
        for attempt in range(retries + 1):
            async with server.slots:
                while server.limiter and not (stop or server.limiter.acquire(blocking=False)):
                    await asyncio.sleep(0.005)
                if stop:
                    return None
                try:
                    async with server.deadline(None if endpoint.is_local else settings.llm_timeout):
                        return await call()
                except Exception as error:
                    failure = diagnose(error, endpoint.key_variable)
            if not failure.retry or attempt == retries or stop.waiter.streamed:
                break
            wait = max(failure.wait, min(30, 0.5 * 2**attempt) * random.uniform(0.5, 1))
            until = time.monotonic() + wait
            while not stop and time.monotonic() < until:
                await asyncio.sleep(0.05)
        return failure

    def _fatal(self, failure: Failure, in_a_row: int) -> ProviderError | None:
        endpoint = self._endpoint
        where = endpoint.name + (f" at {url}" if (url := endpoint.options["base_url"]) else "")
        cause = endpoint.redactor.one_line(failure.cause).rstrip(".")
        if failure.way_out:
            return ProviderError(f"{where}: {cause}. {failure.way_out}")
        if in_a_row >= FAILURES_IN_A_ROW:
            return ProviderError(f"{where}: {in_a_row} calls in a row failed. The last: {cause}.")
        return None


@contextmanager
def _first_interrupt_calls(halt: Callable[[BaseException], None]) -> Iterator[None]:
    """Hand the first Ctrl-C to `halt`. A second one interrupts as usual."""
    usual = signal.default_int_handler
    in_main_thread = threading.current_thread() is threading.main_thread()
    if current_waiter.get() or not in_main_thread or signal.getsignal(signal.SIGINT) is not usual:
        yield  # a waiter saves nothing, so it has no use for the calls in flight
        return

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        halt(KeyboardInterrupt())
        with suppress(RuntimeError, OSError):  # the signal may land inside another write
            warn("\nSaving the calls in flight. Ctrl-C again drops them.")

    signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
