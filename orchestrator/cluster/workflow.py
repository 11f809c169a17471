"""All that Temporal knows of a run: its id, and when to give it to a worker. The rest is in the ledger."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from nextleg.orchestrator.ledger.tables import LEASE_SECONDS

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
