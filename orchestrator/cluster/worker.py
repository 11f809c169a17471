"""The process that takes turns from a queue."""

import asyncio
import logging
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from nextleg.orchestrator.ledger.tables import LEASE_SECONDS
from nextleg.orchestrator.session.driving import open_ledger

from .client import TURN, Turns, check_queue, connect, unreachable
from .turn import Turn

_log = logging.getLogger(__name__)
_HEARTBEAT = timedelta(seconds=LEASE_SECONDS / 5)


def work(queue: str, slots: int) -> int:
    """Work until Ctrl-C or SIGTERM, and then give every run back. Returns how many turns were taken."""
    check_queue(queue)
    with open_ledger():  # A database that cannot be used is refused now.
        pass
    with ThreadPoolExecutor(slots) as threads:
        worker = _Worker(threads)
        asyncio.run(worker.serve(queue, slots))
    return worker.turns


class _Worker:
    def __init__(self, threads: ThreadPoolExecutor) -> None:
        self.name, self.turns = f"{os.getpid()}@{socket.gethostname()}", 0
        self._threads = threads
        self._ending = asyncio.Event()

    async def serve(self, queue: str, slots: int) -> None:
        worker = Worker(
            await connect(),
            task_queue=queue,
            identity=self.name,
            workflows=[Turns],
            activities=[self.turn],
            max_concurrent_activities=slots,
            max_cached_workflows=0,  # Histories are short, and no workflow then waits for a worker that is gone.
            max_heartbeat_throttle_interval=_HEARTBEAT,
            graceful_shutdown_timeout=timedelta(minutes=1),
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        _log.info("Worker %s takes runs from %s, %d at a time.", self.name, queue, slots)
        serving, ending = asyncio.create_task(worker.run()), asyncio.create_task(self._ending.wait())
        await asyncio.wait([serving, ending], return_when=asyncio.FIRST_COMPLETED)
        if serving.done() and isinstance(error := serving.exception(), Exception):
            raise unreachable(error)
        await worker.shutdown()

    def _end(self) -> None:
        _log.info("Giving runs back. A second signal ends the worker at once.")
        self._ending.set()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    @activity.defn(name=TURN)
    async def turn(self, run: str) -> float | None:
        self.turns += 1
        turn = Turn(run, self.name)
        taking = asyncio.get_running_loop().run_in_executor(self._threads, turn.take)
        while not taking.done():
            activity.heartbeat()
            if self._ending.is_set():
                turn.leave()
            # Temporal gives up on a turn when it has been away itself. The lease decides whether the work goes on.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([taking], timeout=0.5)
        if error := taking.exception():
            _log.error("%s: will be tried again", run, exc_info=error)
            raise ApplicationError(f"See the log of worker {self.name}.") from None  # Its text may hold a key.
        return taking.result()
