"""Put runs on a Temporal queue. All that Temporal knows of one is its id, and when to give it to a worker."""

import asyncio
import os
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.tables import DSN_VARIABLE, LEASE_SECONDS, SharedTables

TURN = "nextleg-turn"
"""The activity. It takes an id, and returns the seconds until the next turn, or None if there is to be none."""
WAKE = "wake"


@workflow.defn(name="nextleg", sandboxed=False)
class Turns:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, run: str) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            self._woken = False
            seconds = await workflow.execute_activity(
                TURN,
                run,
                start_to_close_timeout=timedelta(days=365),  # The run's own budgets end it.
                heartbeat_timeout=timedelta(seconds=LEASE_SECONDS),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
            )
            if seconds is None and not self._woken:
                return
            if seconds:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=seconds)
        workflow.continue_as_new(run)


_DEFAULT_ADDRESS = "127.0.0.1:7233"
_ANSWER_SECONDS = 20


def check_queue(queue: str) -> None:
    if not queue or queue != queue.strip() or not queue.isprintable() or len(queue) > 200:
        raise InputError(f"--queue cannot be {queue!r}. Give a short name, such as nextleg.")
    if not os.environ.get(DSN_VARIABLE, "").strip():
        raise InputError(f"Workers share their ledger in PostgreSQL. Set {DSN_VARIABLE}=postgresql://USER@HOST/DB.")


def wait_out_outages(ledger: Ledger) -> None:
    """From here on, wait for a database or a git remote that is away."""
    if isinstance(ledger.tables, SharedTables):
        ledger.tables.patient = True


async def connect() -> Client:
    """Connect by Temporal's own settings: `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`, TLS and the rest."""
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = settings.get("target_host") or _DEFAULT_ADDRESS
        return await asyncio.wait_for(Client.connect(**settings), _ANSWER_SECONDS)
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise unreachable(error) from None


def unreachable(error: Exception) -> InputError:
    address = os.environ.get("TEMPORAL_ADDRESS") or "its default address"
    said = one_line(str(error), 200).rstrip(".") or "it gave no answer"
    return InputError(
        f"Cannot use Temporal at {address}: {said}. Start it, or mend TEMPORAL_ADDRESS or TEMPORAL_NAMESPACE."
    )


class Queue:
    """A Temporal task queue, for callers that have no event loop."""

    def __init__(self, name: str) -> None:
        check_queue(name)
        self.name = name
        self._client = asyncio.run(connect())

    def wake(self, run: str) -> None:
        """Have a worker look at this run. Safe to repeat: a run has at most one workflow."""
        start = self._client.start_workflow(
            Turns.run,
            run,
            id=f"nextleg/{run}",
            task_queue=self.name,
            start_signal=WAKE,
            rpc_timeout=timedelta(seconds=_ANSWER_SECONDS),
        )
        try:
            asyncio.run(start)
        except RPCError as error:
            raise unreachable(error) from None
