"""Has the tester write the acceptance suite, beside the generator, and checks each test's citation."""

from contextlib import suppress
from pathlib import Path

from langgraph.runtime import Runtime

from nextleg.agents.evaluation import isolated_copy
from nextleg.agents.roles.tester import TESTER, TesterInput, read_suite
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.acceptance import Suite, suite_name
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.snapshot import AMENDMENT, FINAL_REPAIR, RunSnapshot
from nextleg.orchestrator.review.quotes import locate
from nextleg.orchestrator.sandbox.view import is_inside


def tester(state: RunState, runtime: Runtime[RunContext]) -> None:
    """Write the suite while the workers work. After a halt, which they meet too, `acceptance` asks for it again."""
    try:
        with suppress(Halt):
            suite_of(runtime.context)
    except BaseException:  # Such as a full disk. The workers must not go on until their last checkpoint.
        runtime.context.meter.halt("interrupted", "another step failed")
        raise


def suite_of(run: RunContext) -> Suite | None:
    """Return the run's suite, and have it written if need be. None if the run is to have none."""
    snapshot, setting = run.snapshot(), run.options.acceptance_suite
    planned = [c for c in snapshot.checkpoints if not snapshot.was_added(c.id, FINAL_REPAIR, AMENDMENT)]
    if setting == "never" or (setting == "auto" and len(planned) < 2) or not run.options.plays("evaluator"):
        return None
    if not (suite := run.ledger.get(Suite, name := suite_name(snapshot))):
        try:
            suite = _write_suite(run, snapshot, name)
        except Halt as halt:
            if halt.state != "blocked":
                raise
            suite = Suite(name=name, caveats=[f"No acceptance suite was written: {halt.reason}"])
        run.ledger.add(suite, Notice(text=f"The acceptance suite has {plural(len(suite.tests), 'test')}."))
    return suite


def _write_suite(run: RunContext, snapshot: RunSnapshot, name: str) -> Suite:
    base, copy, request = snapshot.started.base_tree, run.checkout(name), request_in_full(snapshot)
    # Git ignores the suite's folder, so what a call that was cut off wrote there stays for the next.
    caller = run.caller.using(isolated_copy(run.verifier, copy, base, base))
    reply = caller.ask(TESTER, TesterInput(request=request, checkout=copy.path), name=name, cwd=copy.path)
    try:
        files, tests = read_suite(copy.path)
    except ValueError as error:  # The checkout was lost between the reply and this.
        raise Halt("blocked", str(error)) from None
    documents = {source: _document(run, base, source) for source in {test.source for test in tests} if source}
    cited, caveats = [test for test in tests if locate(test.quote, {"": request, **documents})], []
    if dropped := [test.name for test in tests if test not in cited]:
        names = one_line(", ".join(dropped))
        caveats.append(f"Acceptance tests were dropped, since the request lacks the words that they quote: {names}")
    return Suite(name=name, command=reply.command, files=files, tests=cited, caveats=caveats)


def request_in_full(snapshot: RunSnapshot) -> str:
    """Return the user's words, with the rules, non-goals and documents of a contract that is theirs."""
    goal, is_theirs = snapshot.goal, snapshot.contract and snapshot.contract.author == "user"
    parts = {"Rule": goal.constraints.rules, "Not wanted": goal.non_goals, "Read first": goal.read_first}
    lines = [f"{label}: {text}" for label, texts in parts.items() for text in texts if is_theirs]
    return "\n\n".join([snapshot.users_words, *lines])


def _document(run: RunContext, base: str, source: str) -> str:
    """Read a file of the base, or one that the goal lends. Any other has no text."""
    if (path := Path(source)).is_absolute():
        with suppress(OSError, ValueError):
            if path.is_file() and is_inside(path, run.caller.shell.access.lent):
                return path.read_bytes().decode(errors="replace")
        return ""
    return (run.store.read(base, str(path)) or b"").decode(errors="replace")
