"""What the checkpointer stores: ids and counters as plain JSON. Everything else is in the ledger."""

import operator
from typing import Annotated, TypedDict

from ..orchestrator.contract.states import State

STATE_VERSION = 2
"""Raise it when nodes or keys change. A position of another version is dropped, and found again from the ledger."""


class Stop(TypedDict):
    state: State
    reason: str


class Stops(TypedDict, total=False):
    """All that nodes which run side by side may write."""

    stops: Annotated[list[Stop], operator.add]


class GoalState(Stops, total=False):
    situation: str
    """What the last node found. The routes turn it into the next node."""
    desks: list[int]
    """One for each checkpoint that can be worked on at a time."""


class CheckpointState(Stops, total=False):
    situation: str
    desk: int
    checkpoint: str
