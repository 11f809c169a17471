"""Run asynchronous clients in a thread, so that the caller notices a halt even while a socket is silent."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Any, TypeVar

from anyio.from_thread import start_blocking_portal

T = TypeVar("T")
_POLL_SECONDS = 0.1


class Background(ExitStack):
    def __init__(self, watch: Callable[[], None]) -> None:
        super().__init__()
        self._watch = watch
        self._portal = self.enter_context(start_blocking_portal())

    def own(self, client: Any) -> Any:
        """Close `client` when the block is left."""
        self.callback(self._portal.call, client.close)
        return client

    def start(self, job: Callable[[], Awaitable[T]]) -> Future[T]:
        """Let a job run until the block is left."""
        future = self._portal.start_task_soon(job)
        self.callback(future.cancel)
        return future

    def wait(self, job: Callable[[], Awaitable[T]]) -> T:
        """Run a job and return its result. A halt cancels it, which closes its connection."""
        future = self._portal.start_task_soon(job)
        try:
            while not wait([future], _POLL_SECONDS).done:
                self._watch()
            return future.result()
        finally:
            future.cancel()
