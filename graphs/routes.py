"""Every decision of a run: from a node and the situation that it found, to the next node."""

from .state import CheckpointState, GoalState, Stop

READERS = ("restate", "hole-finder", "tomorrow-implementer")
END = ("__end__",)

Routes = dict[str, dict[str, tuple[str, ...]]]

# From any node, a `Halt` leads to "stop": blocked, needs-input, budget-exhausted, cancelled or paused.
GOAL: Routes = {
    "initializer": {"ready": ("planner",)},
    "planner": {"needs review": READERS, "ready": ("approval",), "sent back": ("planner",)},
    "holes": {"none blocking": ("approval",), "sent back": ("planner",)},
    "approval": {"approved": ("next",), "sent back": ("planner",)},
    "next": {"work to do": ("checkpoint",), "sent back": ("planner",), "all passed": ("final-checks",)},
    "final-checks": {"proved": ("done",), "failed": ("next",)},
}

# One desk's rounds. From any node, a `Halt` ends them; a question only sets its checkpoint aside.
CHECKPOINT: Routes = {
    "queue": {"its turn": ("generator",), "work to judge": ("guard",), "round to weigh": ("repair",), "none left": END},
    "generator": {"handed in": ("guard",)},
    "guard": {
        "clean": ("checks",),
        "drifted": ("drift",),
        "disputed": ("dispute",),
        "failed": ("repair",),
        "asked": ("queue",),
    },
    "drift": {"settled": ("guard",), "failed": ("repair",), "asked": ("queue",)},
    "dispute": {"settled": ("checks",), "failed": ("repair",)},
    "checks": {"passed": ("evaluator",), "failed": ("repair",), "asked": ("queue",)},
    "evaluator": {"passed": ("commit",), "failed": ("repair",), "asked": ("queue",)},
    "commit": {"accepted": ("queue",), "failed": ("repair",)},
    "repair": {"try again": ("generator",), "sent back": ("queue",)},
}

HALTED = "halted"
_WEIGHT = ("cancelled", "paused", "interrupted", "blocked", "budget-exhausted", "waiting", "needs-input")


def after_goal_node(node: str, state: GoalState) -> tuple[str, ...]:
    return ("stop",) if state.get("stops") else GOAL[node][state["situation"]]


def after_checkpoint_node(node: str, state: CheckpointState) -> tuple[str, ...]:
    return END if state["situation"] == HALTED else CHECKPOINT[node][state["situation"]]


def weightiest(stops: list[Stop]) -> Stop:
    """Of the stops of checkpoints that ran side by side, the one that the run ends with."""
    return min(stops, key=lambda stop: _WEIGHT.index(stop["state"]))
