"""Show that the checks run the work's code: break its changed source files, and see which checks notice."""

from nextleg.orchestrator.contract.text import listed

from . import conventions
from .check_evaluation import CheckEvaluation
from .check_runner import RunVariant
from .outcomes import grade, wants_failure

# Valid code where that is easy, so that it is not a linter that notices. Any other language gets a syntax error.
_BROKEN = {
    (".py",): b'raise RuntimeError("broken on purpose")\n',
    conventions.JAVASCRIPT: b'throw new Error("broken on purpose");\n',
    (".sh", ".bash"): b"#!/bin/sh\nexit 1\n",
}
_SYNTAX_ERROR = b")( broken on purpose\n"


def break_source(evaluations: list[CheckEvaluation]) -> list[str]:
    """Run each passing command once on the broken work. Returns a caveat for each that still passes."""
    running = [e for e in evaluations if e.suite.runs_code and e.check.run and not wants_failure(e.check)]
    if not (running and (paths := _changed_source(running))):
        return []
    store, work = running[0].work.store, running[0].work.tree
    broken = store.put(work, {path: ("100755", store.save(_broken_text(path))) for path in paths})
    unaware = []
    for evaluation in (evaluation for evaluation in running if not evaluation.now.reason):
        if _notices(evaluation, broken):
            evaluation.detects.append("broken source")
        else:
            unaware.append(evaluation)
    # Only now, since a `setup` that copies the code runs again at each change of tree.
    for evaluation in (evaluation for evaluation in unaware if evaluation.goal.setup):
        evaluation.confirm_with_fresh_setup()
    text = f"also passes with {listed(paths, 3)} broken, so it was not shown to run that code."
    return [f"{evaluation.check.label} {text}" for evaluation in unaware]


def _changed_source(evaluations: list[CheckEvaluation]) -> list[str]:
    """List the changed files that are code, and that no check takes for a test, a script or a setting."""
    paths = [change.path for change in evaluations[0].suite.changes if change.status != "deleted"]
    return [
        path
        for path in paths
        if path.endswith(conventions.SOURCE)
        and not (conventions.looks_like_test(path) or conventions.is_manifest(path))
        and not any(e.suite.covers(path) or conventions.tool_of(path) in e.suite.tools for e in evaluations)
    ]


def _broken_text(path: str) -> bytes:
    return next((text for suffixes, text in _BROKEN.items() if path.endswith(suffixes)), _SYNTAX_ERROR)


def _notices(evaluation: CheckEvaluation, broken: str) -> bool:
    passed = evaluation.now
    # A check that waits for a broken server must not use up its whole timeout.
    check = evaluation.check.but(timeout=min(evaluation.check.timeout, 60 + 5 * round(passed.run.seconds)))
    run = evaluation.runner.run(check, broken, RunVariant(bare=passed.run.passes_only_bare), reuse_failure=True)
    return bool(grade(check, run, lambda case: case.id in passed.excused).reason)
