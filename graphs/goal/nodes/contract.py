"""Changes the initializer's own contract on its word: the commands that cannot run, and the tests that may change."""

from typing import Literal

from nextleg.agents.roles.initializer import InitializerReply
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.owners import ask_initializer
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.five_questions import can_fail
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.paths import matching, pattern_for
from nextleg.orchestrator.contract.text import fenced, one_line
from nextleg.orchestrator.ledger.decisions import CannotRun, OwnerDecision, command_to_revise, initializer_owns_contract
from nextleg.orchestrator.ledger.outside import PlanImport
from nextleg.orchestrator.ledger.plans import Contract, Inherited
from nextleg.orchestrator.proof.base_tests import BaseTests
from nextleg.orchestrator.proof.trees import listed

_MOST_FORESEEN = 200
"""Every prompt lists the unlocked files. Where a pattern covers more, they are unlocked as the work needs them."""


def commands(state: RunState, run: RunContext) -> Literal["settled"]:
    """Send a `setup` or a check that cannot run back to the initializer, with its output."""
    snapshot = run.snapshot()
    if not (fault := command_to_revise(snapshot)):
        return "settled"
    place = "on the work so far, and must run both on it and on your copy" if fault.round else "in a fresh checkout"
    problem = (
        f"This cannot run {place}: {fault.reason}\n\n{fenced(fault.output)}\n\nMend `setup`"
        f"{', or that check in its place' if fault.check else ''}. Nothing else is taken from this reply."
    )
    decision = OwnerDecision(name=fault.name, about="commands")
    if reply := ask_initializer(run, decision, problem):
        goal = _with_commands(snapshot.goal, fault.but(check="") if _is_the_users(run, fault.check) else fault, reply)
        text = f"The initializer {_changes(snapshot.goal, goal)}, after this: {one_line(fault.reason, 300)}"
        run.ledger.add(decision.but(text=text), run.ledger.latest(Contract).but(goal=goal))
        run.forget_verifier()
    elif not fault.round:
        raise Halt("blocked", fault.reason)
    return "settled"


def _is_the_users(run: RunContext, check: str) -> bool:
    """A drafted contract also holds the checks of an imported plan, or of the run that it follows up."""
    goals = [each.goal for each in run.ledger.all(PlanImport)] + [each.goal for each in run.ledger.all(Inherited)]
    return any(own.id == check for goal in goals for own in goal.verify)


def _with_commands(goal: Goal, fault: CannotRun, reply: InitializerReply) -> Goal:
    """Take `setup`, and a new command for the check at fault. That keeps its terms, so none is dropped or excused."""
    known, offered = {check.run for check in goal.verify}, [check.run for check in reply.verify]

    def mended(position: int, check: Check) -> Check:
        if check.id != fault.check or not check.run or check.run in offered:
            return check
        new = (check.but(run=command) for command in offered[position:] + offered if command and command not in known)
        return next(filter(can_fail, new), check)

    return goal.but(setup=reply.setup, verify=distinct([mended(*each) for each in enumerate(goal.verify)]))


def _changes(old: Goal, new: Goal) -> str:
    setup = " and ".join(f"`{one_line(line, 300)}`" for line in new.setup) or "nothing"
    changes = [f"changed `setup` to {setup}"] if new.setup != old.setup else []
    changes += [f"changed a check to `{one_line(c.label, 300)}`" for c in new.verify if c not in old.verify]
    return " and ".join(changes) or "kept its commands"


def unlock_foreseen_tests(run: RunContext) -> None:
    """Unlock the tests that the drafted contract names, now that the base has shown which of them a model may."""
    snapshot, contract = run.snapshot(), run.ledger.latest(Contract)
    if not (contract.foreseen_tests and initializer_owns_contract(snapshot)):
        return
    files, base = run.store.listing(snapshot.started.base_tree).paths, base_tests(run)
    named = sorted(matching(contract.foreseen_tests, files))
    if len(named) > _MOST_FORESEEN:
        named = []
    allowed = list(filter(base.may_unlock, named)) if run.options.plays("evaluator") else []
    kept = sorted({*named} - {*allowed})
    parts = [f"The initializer lets {listed(allowed, 20)} change."] if allowed else []
    parts += [f"Only the user can unlock {listed(kept, 20)}, which the initializer named."] if kept else []
    decisions = [OwnerDecision(name="tests-foreseen", about="tests", text=" ".join(parts))] if named else []
    run.ledger.add(with_unlocked(contract.but(foreseen_tests=[]), allowed), *decisions)


def with_unlocked(contract: Contract, paths: list[str]) -> Contract:
    """Add exactly these files to the contract's `may_change_checks`."""
    exact = [pattern if "/" in pattern else f"/{pattern}" for pattern in map(pattern_for, paths)]
    constraints = contract.goal.constraints
    constraints = constraints.but(may_change_checks=[*constraints.may_change_checks, *exact])
    return contract.but(goal=contract.goal.but(constraints=constraints))


def base_tests(run: RunContext) -> BaseTests:
    snapshot = run.snapshot()
    return run.verifier.base_tests(snapshot.started.base_tree, snapshot.goal.all_checks)
