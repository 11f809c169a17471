"""Prepares a run: drafts the contract, runs the checks on the base, and checks an adopted branch."""

from typing import Literal

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.drafting import draft_contract
from nextleg.graphs.goal.locked_tests import unlocked_by_the_user
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import CommandCannotRun
from nextleg.orchestrator.contract.evidence import VerificationRequest
from nextleg.orchestrator.contract.text import digest, one_line, plural
from nextleg.orchestrator.handoff.branch import commit_milestone
from nextleg.orchestrator.ledger.activity import Activity, Notice
from nextleg.orchestrator.ledger.decisions import CannotRun, has_calls_left, initializer_owns_contract
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Baseline
from nextleg.orchestrator.ledger.rounds import Milestone
from nextleg.orchestrator.proof.guard import guard

from .contract import unlock_foreseen_tests


def initializer(state: RunState, run: RunContext) -> Literal["ready", "cannot run"]:
    """Draft the contract if there is none, and see how its checks stand before any work."""
    if not run.snapshot().contract:
        draft_contract(run)
    snapshot = run.snapshot()
    try:
        take_baseline(run, snapshot.started.base_tree, snapshot.goal.all_checks)
    except CommandCannotRun as fault:
        if not (initializer_owns_contract(snapshot) and has_calls_left(snapshot, "commands")):
            raise
        name = f"commands-{len(run.ledger.all(CannotRun)) + 1}"
        run.ledger.add(CannotRun(name=name, reason=fault.reason, output=fault.output, check=fault.check))
        return "cannot run"
    unlock_foreseen_tests(run)
    check_adoption(run)
    return "ready"


def take_baseline(run: RunContext, tree: str, checks: list[Check]) -> None:
    """Record how the checks stand. If one cannot run at all, halt before any model is paid to meet it."""
    checks = distinct(checks)
    name = digest([check.id for check in checks], *run.snapshot().goal.setup)
    if not run.ledger.get(Baseline, name):
        run.ledger.add(Activity(role="initializer", detail="runs the checks before any work"))
        run.ledger.add(Baseline(name=name, results=run.verifier.baseline(tree, checks)))


def check_adoption(run: RunContext) -> None:
    """Run the checks of each checkpoint that an adopted branch says has passed, and keep those that hold."""
    snapshot = run.snapshot()
    if (adoption := snapshot.unchecked_adoption) is None:
        return
    if missing := snapshot.missing_hidden_checks:
        text = f"This run had {plural(missing, 'hidden check')} that its branch does not hold. Go on without?"
        advice = f"If you have the goal file, run `nextleg amend {run.ledger.run} GOAL` and resume instead."
        run.ask_person("hidden", "missing", text, advice)
    base = snapshot.started.base_tree
    whole = snapshot.goal.but(constraints=snapshot.goal.constraints.but(max_diff_lines=None), large_files=["*"])
    tree, faults, _ = guard(run.store, whole, run.ledger.secrets, base, adoption.tree, [])
    unlocked, removable = snapshot.unlocked(*adoption.passed), unlocked_by_the_user(snapshot, *adoption.passed)
    set_aside = [path for fault in faults if fault.kind in ("protected", "secret") for path in fault.paths]
    records: list[Record] = [
        Notice(text=f"The branch's change to {path} was set aside: it is protected or holds a secret.")
        for path in set_aside
    ]
    for name in (checkpoint.id for checkpoint in snapshot.checkpoints if checkpoint.id in adoption.passed):
        request = VerificationRequest(
            base=base, before=base, tree=tree, checks=snapshot.checks_of(name), unlocked=unlocked, removable=removable
        )
        if problems := run.verifier.judge(request).problems:
            records.append(Notice(text=f"The branch claims {name}, which does not hold: {one_line(problems[0].text)}"))
        else:
            why = "was adopted: its checks were run again, and its evaluation was taken from the branch."
            records.append(Milestone(checkpoint=name, passed=True, tree=tree, why=why))
    run.ledger.add(*records, Milestone(checkpoint="", passed=False, tree=tree, why="adopt the branch"))
    commit_milestone(run.ledger, run.store)
