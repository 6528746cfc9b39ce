"""Decoding blocks a thread. A `Waiter` ties it to whoever wants the result, who may leave."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, Self, TypeVar

T = TypeVar("T")


@dataclass
class Waiter:
    """On leaving its `with` block, the requests that were made for it are cancelled."""

    loop: asyncio.AbstractEventLoop | None = None  # an async caller's
    on_piece: Callable[[Any], object] | None = None  # gets a reply as it arrives
    streamed: bool = False
    gone: bool = False

    def run(self, work: Callable[[], T]) -> T:
        context = copy_context()
        context.run(current_waiter.set, self)
        return context.run(work)

    def start(self, work: Callable[[], T]) -> Future[T]:
        """Run `work` in a daemon thread, so that an exit never waits for a server that hangs."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def finish() -> None:
            try:
                future.set_result(self.run(work))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=copy_context().run, args=[finish], daemon=True).start()
        return future

    def check(self) -> None:
        if self.gone:
            raise asyncio.CancelledError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.gone = True


current_waiter: ContextVar[Waiter | None] = ContextVar("waiter", default=None)


async def cancellable(work: Callable[[], T]) -> T:
    """`work` in a thread. Cancelling the task that awaits this cancels its requests."""
    with Waiter(asyncio.get_running_loop()) as waiter:
        return await asyncio.wrap_future(waiter.start(work))
