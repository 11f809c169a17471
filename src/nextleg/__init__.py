"""Drive agents through a goal too big for one sitting, until outside evidence proves it done."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agents.evaluator import EVALUATOR as EVALUATOR
    from .agents.role import Role as Role
    from .graphs.amending import amend as amend
    from .graphs.amending import rewind as rewind
    from .graphs.api import adopt as adopt
    from .graphs.api import resume as resume
    from .graphs.api import run as run
    from .graphs.applying import apply as apply
    from .graphs.context import Run as Run
    from .graphs.goal import build_goal_graph as build_goal_graph
    from .graphs.goal import goal_graph as goal_graph
    from .graphs.nodes.evaluating import decide as decide
    from .graphs.nodes.evaluating import evaluate as evaluate
    from .graphs.review import review as review
    from .graphs.review_graph import review_graph as review_graph
    from .graphs.state import RunState as RunState
    from .graphs.steering import answer as answer
    from .graphs.steering import cancel as cancel
    from .graphs.steering import pause as pause
    from .graphs.steering import status as status
    from .graphs.verify import verify as verify
    from .orchestrator.contract.budget import Budget as Budget
    from .orchestrator.contract.checks import Check as Check
    from .orchestrator.contract.errors import InputError as InputError
    from .orchestrator.contract.goal import Checkpoint as Checkpoint
    from .orchestrator.contract.goal import Constraints as Constraints
    from .orchestrator.contract.goal import Goal as Goal
    from .orchestrator.contract.goal_file import load_goal as load_goal
    from .orchestrator.contract.verdict import Criterion as Criterion
    from .orchestrator.ledger.rounds import Evaluation as Evaluation
    from .orchestrator.ledger.status import Status as Status

# Imported on first use, so that `nextleg status` does not wait for LangGraph.
_NAMES_IN = {
    "graphs.amending": ("amend", "rewind"),
    "graphs.api": ("adopt", "resume", "run"),
    "graphs.applying": ("apply",),
    "graphs.goal": ("build_goal_graph", "goal_graph"),
    "graphs.context": ("Run",),
    "graphs.state": ("RunState",),
    "graphs.nodes.evaluating": ("decide", "evaluate"),
    "agents.evaluator": ("EVALUATOR",),
    "agents.role": ("Role",),
    "orchestrator.contract.verdict": ("Criterion",),
    "orchestrator.ledger.rounds": ("Evaluation",),
    "graphs.review": ("review",),
    "graphs.review_graph": ("review_graph",),
    "graphs.steering": ("answer", "cancel", "pause", "status"),
    "graphs.verify": ("verify",),
    "orchestrator.contract.budget": ("Budget",),
    "orchestrator.contract.checks": ("Check",),
    "orchestrator.contract.errors": ("InputError",),
    "orchestrator.contract.goal": ("Checkpoint", "Constraints", "Goal"),
    "orchestrator.contract.goal_file": ("load_goal",),
    "orchestrator.ledger.status": ("Status",),
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'nextleg' has no attribute {name!r}")
        return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
