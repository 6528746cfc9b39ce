"""Many paid calls: concurrent, rate-limited, retried in one layer, and stopped without loss."""

import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from synapse.decoders.chat import (
    LOCAL,
    load_chat_model,
    public_url,
    rate_limiter,
    safe_text,
    split_name,
)
from synapse.decoders.llm.failures import Failure, ProviderError, diagnose
from synapse.decoders.llm.settings import LLMSettings

T = TypeVar("T")
Result = dict[str, Any]

FAILURES_IN_A_ROW = 20  # then the fault is the server's or the settings', not the prompts'
GRACE_SECONDS = 5  # for the calls in flight, which are paid for, when a run stops


class _Stop(threading.Event):
    """Set when no further request may be sent. Keeps the first reason."""

    reason: BaseException | None = None
    deadline = float("inf")

    def because(self, reason: BaseException) -> None:
        if self.reason is None:
            self.reason, self.deadline = reason, time.monotonic() + GRACE_SECONDS
            self.set()


class Caller:
    """Calls the chat model `name`. Threads that share a caller share its limits."""

    def __init__(
        self, name: str, settings: LLMSettings | None = None, *, one_sentence: bool = False
    ) -> None:
        self.name = name
        self.settings = settings or LLMSettings.load()
        self.model = load_chat_model(name, self.settings, bare=True, one_sentence=one_sentence)
        self.provider, model_name = split_name(name)
        url = self.settings.base_url(self.provider)
        #: What decides the replies, without secrets: part of a journal's identity.
        self.options: dict[str, Any] = {
            "model": f"{self.provider}:{model_name}",
            "base_url": url and public_url(url),
            "temperature": self.settings.llm_temperature,
            "seed": self.settings.llm_seed if self.provider == LOCAL else None,
        }
        self._limiter = rate_limiter(self.settings)
        self._slots = threading.Semaphore(self.settings.llm_concurrency)

    def map(self, call: Callable[[T], Result], items: Iterable[T]) -> Iterator[tuple[int, Result]]:
        """Yield ``(position, call(item))`` as calls finish. `call` makes one request to `model`.

        A call that fails for good yields ``{"error": cause}``. An item is taken only once an
        earlier result has been consumed, so a kill loses no more than the calls in flight. On
        Ctrl-C, a `ProviderError` or an error from `items`, nothing more is sent, the calls in
        flight get a moment to finish and be yielded, and then the exception is raised.
        """
        stop = _Stop()
        in_a_row = 0
        try:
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
                        yield position, {"error": self.safe(outcome.cause)}
        finally:
            stop.set()
        if stop.reason:
            raise stop.reason

    def _outcomes(
        self, call: Callable[[T], Result], items: Iterable[T], stop: _Stop
    ) -> Iterator[tuple[int, Result | Failure]]:
        finished: SimpleQueue[tuple[int, Result | Failure | None]] = SimpleQueue()

        def work(position: int, item: T) -> None:
            outcome: Result | Failure | None = Failure("The call ended unexpectedly")
            try:
                outcome = self._attempt(lambda: call(item), stop)
            finally:
                finished.put((position, outcome))

        pending = enumerate(items)
        in_flight = 0
        while True:
            try:
                free = 0 if stop.reason else self.settings.llm_concurrency - in_flight
                for entry in islice(pending, free):
                    # A daemon, so that leaving never waits for a server that hangs.
                    threading.Thread(target=work, args=entry, daemon=True).start()
                    in_flight += 1
            except Exception as error:
                stop.because(error)
            if not in_flight or (finished.empty() and time.monotonic() > stop.deadline):
                return
            try:
                position, outcome = finished.get(timeout=0.1)
            except Empty:
                continue
            in_flight -= 1
            if outcome is not None:
                yield position, outcome

    def _attempt(
        self, call: Callable[[], Result], stop: threading.Event
    ) -> Result | Failure | None:
        """The one layer of retries. None means that the run stopped first."""
        for attempt in range(self.settings.llm_retries + 1):
            with self._slots:
                while self._limiter and not self._limiter.acquire(blocking=False):
                    if stop.wait(self._limiter.check_every_n_seconds):
                        break
                if stop.is_set():
                    return None
                try:
                    return call()
                except Exception as error:
                    failure = diagnose(error, self.settings.key_variables(self.provider)[0])
            if not failure.retry or attempt == self.settings.llm_retries:
                break
            stop.wait(max(failure.wait, min(30, 0.5 * 2**attempt) * random.uniform(0.5, 1)))
        return failure

    def _fatal(self, failure: Failure, in_a_row: int) -> ProviderError | None:
        where = self.name + (f" at {url}" if (url := self.options["base_url"]) else "")
        cause = self.safe(failure.cause).rstrip(".")
        if failure.way_out:
            return ProviderError(f"{where}: {cause}. {failure.way_out}")
        if in_a_row >= FAILURES_IN_A_ROW:
            return ProviderError(f"{where}: {in_a_row} calls in a row failed. The last: {cause}.")
        return None

    def safe(self, text: str) -> str:
        """`text` from the server as one line without the key."""
        return safe_text(text, self.provider, self.settings)


@contextmanager
def _first_interrupt_calls(halt: Callable[[BaseException], None]) -> Iterator[None]:
    """Hand the first Ctrl-C to `halt`. A second one interrupts as usual."""
    usual = signal.default_int_handler
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        halt(KeyboardInterrupt())
        with suppress(RuntimeError, OSError):  # the signal may land inside another write
            print("\nSaving the calls in flight. Ctrl-C again drops them.", file=sys.stderr)

    signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
