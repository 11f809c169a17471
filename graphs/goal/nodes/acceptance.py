"""Runs the acceptance suite on the finished work, and turns the failures that an arbiter upholds into a repair."""

import shlex
from typing import Literal

from nextleg.agents.evaluation import isolated_copy, with_base_instructions
from nextleg.agents.roles.tester import ARBITER, ArbiterInput, FailedTest
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import clip, digest, fenced, one_line, plural
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.ledger.acceptance import Ruling, Suite, SuiteRun
from nextleg.orchestrator.ledger.activity import Activity, Notice
from nextleg.orchestrator.proof.output import Evidence, cut_off_reason
from nextleg.orchestrator.sandbox.shell import Command, Shell

from .check import plan_with_repair
from .tester import request_in_full, suite_of

TEST_SECONDS = 60
SUITE_SECONDS = 1200
_OUTPUT_CHARACTERS = 60_000
"""Shared among the failed tests in the arbiter's prompt. It can run them for the rest."""
_MOST_FAULTS = 30
_REPAIR = """\
The work does what the request says in the cases below.

Tests that were written from the request alone found them, and you cannot see those tests. Mend the cause of each, so
that cases like it come right too, and add a test of your own for it. Keep all other behaviour as it is."""


def acceptance(state: RunState, run: RunContext) -> Literal["passed", "failed"]:
    """Run every test that still stands, so that a repair which breaks one that passed is caught too."""
    snapshot = run.snapshot()
    if snapshot.to_do:
        return "failed"
    if not ((suite := suite_of(run)) and suite.tests):
        return "passed"
    earlier = run.ledger.all(SuiteRun, suite.name)
    if earlier and earlier[-1].tree == snapshot.tree and not earlier[-1].ruled("upheld"):
        return "passed"
    record, failed = _run_tests(run, suite, snapshot.tree, earlier)
    if failed:
        record = _with_rulings(run, suite, record, failed, len(earlier))
    if not (upheld := [ruling for ruling in record.rulings if ruling.verdict == "upheld"]):
        run.ledger.add(record, Notice(text=record.summary))
        return "passed"
    aim = "\n\n".join([_REPAIR, *(_for_generator(suite, ruling) for ruling in upheld[:_MOST_FAULTS])])
    # The repair is on record before any halt, so that `resume` goes on with it.
    run.ledger.add(record, Notice(text=record.summary), plan_with_repair(snapshot, aim, "acceptance tests failed"))
    repairs = sum(bool(past.ruled("upheld")) for past in earlier)
    if repairs and repairs % run.options.patience == 0:
        fault = one_line(upheld[0].reason, 600)
        raise Halt("blocked", f"acceptance tests still fail after {plural(repairs, 'repair')}: {fault}")
    return "failed"


def _with_suite(run: RunContext, copy: Checkout, suite: Suite, tree: str) -> Shell:
    """Make a new checkout of `tree` that also holds the suite. Returns the shell for commands in it."""
    copy.delete()
    base = run.snapshot().started.base_tree
    shell = isolated_copy(run.verifier, copy, base, tree, before=base)
    copy.write_handoff({name.partition("/")[2]: text for name, text in suite.files.items()})
    for name in suite.files:
        (copy.path / name).chmod(0o755)
    return shell


def _run_tests(run: RunContext, suite: Suite, tree: str, earlier: list[SuiteRun]) -> tuple[SuiteRun, list[FailedTest]]:
    run.ledger.add(Activity(role="acceptance suite"))
    copy, evidence = run.checkout("acceptance"), Evidence(run.folder / "evidence", run.ledger.secrets)
    shell, record = _with_suite(run, copy, suite, tree), SuiteRun(suite=suite.name, tree=tree)

    def failure(name: str) -> str:
        log = evidence.new_log()
        finished = shell.run(Command(f"{suite.command.strip()} {shlex.quote(name)}", copy.path, log, TEST_SECONDS))
        output = evidence.clean_log(log, copy.path)
        ending = cut_off_reason(finished, TEST_SECONDS) or f"exited with code {finished.code}"
        return f"{output.rstrip()}\n[{ending}]".lstrip() if finished.code else ""

    if not failure("no_such_test"):
        return record.but(caveats=["The acceptance suite shows nothing: it passes a test that does not exist."]), []
    gone = {name for past in earlier for name in past.ruled("retired", "ambiguous")}
    history = dict.fromkeys(earlier[-1].passed, "It passed before the last repair.") if earlier else {}
    history |= {name: "It was upheld before." for past in earlier[-1:] for name in past.ruled("upheld")}
    tests, deadline = [test for test in suite.tests if test.name not in gone], run.meter.left().seconds - SUITE_SECONDS
    outputs = {test.name: failure(test.name) for test in tests if run.meter.left().seconds > deadline}
    if left := len(tests) - len(outputs):
        record = record.but(caveats=[f"The acceptance suite ran out of time, with {plural(left, 'test')} left."])
    failed = [test for test in tests if outputs.get(test.name)]
    share = min(3000, _OUTPUT_CHARACTERS // max(1, len(failed)))
    return record.but(passed=[name for name, output in outputs.items() if not output]), [
        FailedTest(**dict(test), output=clip(outputs[test.name], share), history=history.get(test.name, ""))
        for test in failed
    ]


def _with_rulings(run: RunContext, suite: Suite, record: SuiteRun, failed: list[FailedTest], turn: int) -> SuiteRun:
    """Have a fresh arbiter rule on all the failed tests in one call. If it fails, that is a caveat."""
    inputs = ArbiterInput(request=request_in_full(run.snapshot()), command=suite.command, failed=failed)
    names, copy = [test.name for test in failed], run.checkout("acceptance")
    name = f"{ARBITER.name}-{digest(suite.name, record.tree, names, turn)[:8]}"
    tree = with_base_instructions(run.store, run.snapshot().started.base_tree, record.tree)

    def prepare() -> Shell:
        return _with_suite(run, copy, suite, tree)

    try:
        reply = run.caller.using(prepare()).ask(ARBITER, inputs, name=name, cwd=copy.path, renew=prepare)
    except Halt as halt:
        if halt.state != "blocked":
            raise
        caveat = f"Acceptance tests fail ({one_line(', '.join(names))}), and nobody ruled on them: {halt.reason}"
        return record.but(caveats=[*record.caveats, caveat])
    return record.but(rulings=reply.rulings)


def _for_generator(suite: Suite, ruling: Ruling) -> str:
    quotes = dict.fromkeys(test.quote for test in suite.tests if test.name in ruling.tests)
    shown = {"The request says": "\n".join(list(quotes)[:3]), "Input": ruling.input}
    shown |= {"Expected": ruling.expected, "Actual": ruling.actual}
    blocks = (f"{title}:\n{fenced(clip(text, 2000))}" for title, text in shown.items())
    return "\n".join([f"**Case.** {one_line(ruling.reason, 1000)}", *blocks])
