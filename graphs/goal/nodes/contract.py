"""Changes the initializer's own contract on its word: the commands that cannot run, and the tests that may change."""

from typing import Literal

from nextleg.agents.roles.initializer import InitializerReply
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.owners import ask_initializer
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.five_questions import can_fail
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.paths import matching, pattern_for
from nextleg.orchestrator.contract.text import fenced, listed, one_line
from nextleg.orchestrator.ledger.decisions import CannotRun, OwnerDecision, command_to_revise, initializer_owns_contract
from nextleg.orchestrator.ledger.plans import Contract, Inherited, PlanImport
from nextleg.orchestrator.proof.verifier import BaseTests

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
        # A drafted contract also holds the commands of an imported plan, or of the run that it follows up.
        given = [each.goal for each in run.ledger.all(PlanImport)] + [each.goal for each in run.ledger.all(Inherited)]
        if (goal := _with_commands(snapshot.goal, fault, reply, given)) != snapshot.goal:
            run.ledger.add(
                decision.but(text=_describe(snapshot.goal, goal)), run.ledger.latest(Contract).but(goal=goal)
            )
            run.forget_verifier()
            return "settled"
        run.ledger.add(decision.but(text="The initializer had no remedy for a command that cannot run.", failed=True))
    if not fault.round:
        raise Halt("blocked", fault.reason)
    return "settled"


def _with_commands(goal: Goal, fault: CannotRun, reply: InitializerReply, given: list[Goal]) -> Goal:
    """Take `setup`, and a new command for the check at fault. That keeps its terms, so none is dropped or excused."""
    known, offered = {check.run for check in goal.verify}, [check.run for check in reply.verify]
    fixed = [check for other in given for check in other.verify]
    setup = [line for other in given for line in other.setup if line in goal.setup and line not in reply.setup]

    def mended(position: int, check: Check) -> Check:
        if check.id != fault.check or not check.run or check.run in offered or check in fixed:
            return check
        new = (check.but(run=command) for command in offered[position:] + offered if command and command not in known)
        return next(filter(can_fail, new), check)

    return goal.but(setup=[*setup, *reply.setup], verify=[mended(*each) for each in enumerate(goal.verify)])


def _describe(old: Goal, new: Goal) -> str:
    def shown(lines: list[str]) -> str:
        return ", ".join(f"`{one_line(line, 300)}`" for line in lines) or "nothing"

    changes = [f"`setup` from {shown(old.setup)} to {shown(new.setup)}"] if new.setup != old.setup else []
    pairs = [(was, now) for was, now in zip(old.verify, new.verify, strict=True) if was != now]
    changes += [f"the check {shown([was.label])} to {shown([now.label])}" for was, now in pairs]
    return f"A command could not run, so the initializer changed {' and '.join(changes)}."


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
