"""Decide whether the checks prove progress: one of them must fail without the work ("red first")."""

from nextleg.orchestrator.contract.evidence import Problem
from nextleg.orchestrator.contract.text import listed

from . import conventions
from .check_evaluation import CheckEvaluation
from .collected_evidence import WorkRejected
from .runners.registry import runner_of_mixed
from .trees import as_bytes

_EMPTY_MODULE = b"""\
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: 1 / 0
"""


def was_red(evaluations: list[CheckEvaluation]) -> bool:
    """Tell whether one of these passing checks fails without the work. Rejects tests that prove nothing."""
    if any(_turned_green(evaluation) for evaluation in evaluations if not evaluation.change.is_first):
        return True
    with_new_tests = [evaluation for evaluation in evaluations if evaluation.check.run and _brings_tests(evaluation)]
    if any(map(_fails_without_the_work, with_new_tests)):
        return True
    for evaluation in with_new_tests:
        if evaluation.change.is_first:
            _reject_idle_tests(evaluation)
    return any(_turned_green(evaluation) for evaluation in evaluations if evaluation not in with_new_tests)


def _turned_green(evaluation: CheckEvaluation) -> bool:
    then, now = evaluation.then, evaluation.now
    if now.reason:  # A known gap, which counts when it narrows.
        was, distance = then.run.distance(then.check), now.run.distance(now.check)
        if was is not None and distance is not None:
            return distance < was
    elif then.reason:
        return True
    were_red = {case.id for case in then.run.report.cases if case.is_red} if then.run.report else set()
    return any(
        case.id in were_red and case.outcome == "passed" for case in (now.run.report.cases if now.run.report else [])
    )


def _tests_of(evaluation: CheckEvaluation) -> list[str]:
    """List the changed files that test, as opposed to those that are tested."""
    report, commands = evaluation.now.run.report, evaluation.suite.commands
    reported = {case.file for case in report.cases if not case.file.endswith(".py")} if report else set()
    scripts = {path for path in commands.executed if conventions.named_as_test_script(path)}
    paths = [change.path for change in evaluation.suite.changes]
    reported = {path for path in reported & {*paths} if not runner_of_mixed(path, evaluation.work)}
    named = reported | scripts | _with_new_inline_tests(evaluation).keys()
    return [path for path in paths if conventions.looks_like_test(path) or path in named]


def _with_new_inline_tests(evaluation: CheckEvaluation) -> dict[str, str]:
    """Give each source file whose own tests changed as it would be with the accepted code and the new tests."""
    before, work, texts = evaluation.before, evaluation.work, {}
    for path in (change.path for change in evaluation.suite.changes if change.path.endswith(conventions.SOURCE)):
        if not conventions.looks_like_test(path) and work.has(path) and (runner := runner_of_mixed(path, work)):
            old = before.text(path) or ""
            if (text := runner.with_tests(path, old, work.text(path) or "")) != old:
                texts[path] = text
    return texts


def _brings_tests(evaluation: CheckEvaluation) -> bool:
    return evaluation.suite.runs_code and not evaluation.now.reason and bool(_tests_of(evaluation))


def _is_scaffolding(evaluation: CheckEvaluation, path: str) -> bool:
    suite = evaluation.suite
    is_makefile = path.rpartition("/")[2].lower().endswith("makefile")
    return (
        is_makefile or conventions.is_manifest(path) or conventions.tool_of(path) in suite.tools or suite.covers(path)
    )


def _work_of(evaluation: CheckEvaluation) -> list[str]:
    inline = _with_new_inline_tests(evaluation)
    with_new_code = {path for path in inline if inline[path].split() != (evaluation.work.text(path) or "").split()}
    tests = {*_tests_of(evaluation)} - with_new_code
    return [c.path for c in evaluation.suite.changes if c.path not in tests and not _is_scaffolding(evaluation, c.path)]


def _fails_without_the_work(evaluation: CheckEvaluation) -> bool:
    request, work = evaluation.request, _work_of(evaluation)
    if not work:
        return False
    store, inline = evaluation.work.store, _with_new_inline_tests(evaluation)
    tree = store.overlay(request.tree, request.before, work)
    tree = store.put(tree, {path: ("100755", store.save(as_bytes(inline[path]))) for path in work if path in inline})
    if not evaluation.grade_on(tree).reason:
        return False
    evaluation.detects.append("missing work")
    return True


def _reject_idle_tests(evaluation: CheckEvaluation) -> None:
    """Reject new tests that pass without the work, unless they test code that was there already."""
    tests = listed(_tests_of(evaluation))
    subject = "The tests of a hidden check" if evaluation.check.hidden else f"The new tests ({tests})"
    if not evaluation.request.final and any(path.endswith(conventions.SOURCE) for path in _work_of(evaluation)):
        text = (
            f"{subject} pass without the rest of this change, so they do not prove it. Add one that fails without it."
        )
        raise WorkRejected(Problem(kind="unproved", text=text))
    if (tree := _emptied_tree(evaluation)) and not evaluation.grade_on(tree).reason:
        text = (
            f"{subject} pass even with the project's files emptied, so they prove nothing. Make them test the project."
        )
        raise WorkRejected(Problem(kind="unproved", text=text))


def _emptied_tree(evaluation: CheckEvaluation) -> str | None:
    """Empty every file of the work but the tests and what runs them. Returns None if there is no such file."""
    store, tests = evaluation.work.store, evaluation.work.texts(_tests_of(evaluation))
    tools, mentions = evaluation.suite.tools, "\n".join(tests.values())
    others = [path for path in evaluation.work.paths if path not in tests and not conventions.looks_like_test(path)]
    kept = {
        p
        for p in others
        if conventions.is_manifest(p) or conventions.tool_of(p) in tools or p.lower().endswith("makefile")
    }
    kept |= {*evaluation.suite.scripts, ".gitignore"}
    if (
        not (emptied := {*others} - kept)
        or any(path in mentions for path in kept)
        or _with_new_inline_tests(evaluation)
    ):
        return None
    blobs = {True: store.save(_EMPTY_MODULE), False: store.save(b"")}
    return store.put(evaluation.request.tree, {path: ("100755", blobs[path.endswith(".py")]) for path in emptied})
