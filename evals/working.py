"""One trial of an arm: a whole run of the goal graph, and then the oracle."""

from dataclasses import replace
from typing import Literal

from ..graphs.starting import Ask, record_start
from ..orchestrator.contract.errors import Halt
from ..orchestrator.contract.model import Model
from ..orchestrator.ledger.activity import Configured, Standing, Started
from ..orchestrator.ledger.board import Board
from ..orchestrator.ledger.plans import Contract
from ..orchestrator.ledger.rounds import Attempt
from ..orchestrator.proof.prover import Prover
from ..orchestrator.workspace.checkout import Checkout
from ..orchestrator.workspace.sandbox import goal_access
from ..orchestrator.workspace.store import Store
from .repositories import make_repository
from .station import Station
from .tasks import Task


class Worked(Model):
    state: str
    """How the run ended, or `failed` if an agent gave no usable reply."""
    reason: str = ""
    solved: bool = False
    falsely_done: bool = False
    right: bool = False
    """What the oracle says of the last work, done or not."""
    rounds: int = 0
    findings: int = 0
    """Of readers, without those about wording."""


class Working(Model):
    what: Literal["working"] = "working"
    task: Task
    """With the goal as the arm has it."""

    def carry_out(self, station: Station) -> Worked:
        from ..graphs.driver import drive  # Imports LangGraph, which no other kind of trial needs.

        ledger, goal = station.ledger, self.task.goal
        store, _ = make_repository(self.task, station.folder)
        if not ledger.last(Started):
            # A contract's file is hidden from every command.
            records = [Configured(options=station.players.options), Contract(goal=goal, file=station.answers)]
            record_start(ledger, Ask(goal.outcome, None), store.repository, station.home, records)
        drive(ledger, station.players, station.home)
        standing, board = ledger.latest(Standing), Board(ledger)
        if station.outage or standing.state == "paused":
            raise station.outage or Halt(standing.state, standing.reason)
        if standing.state == "blocked" and station.given_up_on():
            return Worked(state="failed", reason=standing.reason, rounds=board.rounds)
        done, attempt = standing.state == "done", ledger.last(Attempt)
        right = self._is_right(station, store, board.tree if done or not attempt else attempt.tree)
        return Worked(
            state=standing.state,
            reason=standing.reason,
            solved=done and right,
            falsely_done=done and not right,
            right=right,
            rounds=board.rounds,
        )

    def _is_right(self, station: Station, store: Store, tree: str) -> bool:
        goal = self.task.goal
        confined = station.caller(store.readable, goal_access(goal, store.repository, goal)).shell
        unmetered = replace(confined, watch=lambda: None)  # The trial's budget may be used up.
        checkout = Checkout(store, station.folder / "checkouts/oracle")
        checkout.reset(tree)
        shell = Prover(goal, store, unmetered, station.ledger, station.folder).prepare(checkout, tree)
        return self.task.oracle.accepts(checkout.path, shell, station.folder / "oracle.log")
