"""Asynchronous clients, used from a thread that keeps watching for a halt even while a socket is silent."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from anyio.from_thread import start_blocking_portal

T = TypeVar("T")
_POLL_SECONDS = 0.1


class Background:
    def __init__(self, watch: Callable[[], None]) -> None:
        self._watch = watch
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._portal = self._stack.enter_context(start_blocking_portal())
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def own(self, client: Any) -> Any:
        self._stack.callback(self._portal.call, client.close)
        return client

    def start(self, job: Callable[[], Awaitable[T]]) -> Future[T]:
        """Let a job run until the block is left."""
        future = self._portal.start_task_soon(job)
        self._stack.callback(future.cancel)
        return future

    def wait(self, job: Callable[[], Awaitable[T]]) -> T:
        """The job's result. A halt cancels it, which closes its connection."""
        future = self._portal.start_task_soon(job)
        try:
            while not wait([future], _POLL_SECONDS).done:
                self._watch()
            return future.result()
        finally:
            future.cancel()
