"""Red first: whether the checks prove that the work achieved something."""

from nextleg.orchestrator.contract.evidence import Problem

from . import conventions
from .check_evaluation import CheckEvaluation, WorkRejected
from .trees import listed

_HOLLOW_MODULE = b"""\
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: 1 / 0
"""


def was_red(sittings: list[CheckEvaluation]) -> bool:
    """Whether one of these passing checks fails without the work. Refuses tests that prove nothing."""
    if any(_turned_green(sitting) for sitting in sittings if not sitting.change.is_first):
        return True
    on_trial = [sitting for sitting in sittings if sitting.check.run and _brings_tests(sitting)]
    if any(map(_fails_without_the_work, on_trial)):
        return True
    for sitting in on_trial:
        if sitting.change.is_first:
            _refuse_idle_tests(sitting)
    return any(_turned_green(sitting) for sitting in sittings if sitting not in on_trial)


def _turned_green(sitting: CheckEvaluation) -> bool:
    then, now = sitting.then, sitting.now
    if now.reason:  # A known gap, which counts when it narrows.
        was, distance = then.ran.distance(then.check), now.ran.distance(now.check)
        if was is not None and distance is not None:
            return distance < was
    elif then.reason:
        return True
    were_red = {case.id for case in then.ran.report.cases if case.is_red} if then.ran.report else set()
    return any(
        case.id in were_red and case.outcome == "passed" for case in (now.ran.report.cases if now.ran.report else [])
    )


def _tests_of(sitting: CheckEvaluation) -> list[str]:
    """The changed files that test, as opposed to those that are tested."""
    report, reached = sitting.now.ran.report, sitting.exam.reach
    reported = {case.file for case in report.cases if not case.file.endswith(".py")} if report else set()
    scripts = {path for path in reached.executed if conventions.named_as_test_script(path)}
    paths = [change.path for change in sitting.exam.changes]
    return [path for path in paths if conventions.looks_like_test(path) or path in reported | scripts]


def _brings_tests(sitting: CheckEvaluation) -> bool:
    return sitting.exam.runs_code and not sitting.now.reason and bool(_tests_of(sitting))


def _is_scaffolding(sitting: CheckEvaluation, path: str) -> bool:
    exam = sitting.exam
    is_makefile = path.rpartition("/")[2].lower().endswith("makefile")
    return is_makefile or conventions.is_manifest(path) or conventions.tool_of(path) in exam.tools or exam.covers(path)


def _work_of(sitting: CheckEvaluation) -> list[str]:
    tests = {*_tests_of(sitting)}
    return [c.path for c in sitting.exam.changes if c.path not in tests and not _is_scaffolding(sitting, c.path)]


def _fails_without_the_work(sitting: CheckEvaluation) -> bool:
    claim, work = sitting.claim, _work_of(sitting)
    return bool(work) and bool(sitting.graded(sitting.work.store.overlay(claim.tree, claim.before, work)).reason)


def _refuse_idle_tests(sitting: CheckEvaluation) -> None:
    """The work's own tests pass without it. That suits tests of what was there, as long as they test something."""
    tests = listed(_tests_of(sitting))
    subject = "The tests of a hidden check" if sitting.check.hidden else f"The new tests ({tests})"
    if not sitting.claim.final and any(path.endswith(conventions.SOURCE) for path in _work_of(sitting)):
        text = (
            f"{subject} pass without the rest of this change, so they do not prove it. Add one that fails without it."
        )
        raise WorkRejected(Problem(kind="unproved", text=text))
    if (hollow := _hollowed(sitting)) and not sitting.graded(hollow).reason:
        text = (
            f"{subject} pass even with the project's files emptied, so they prove nothing. Make them test the project."
        )
        raise WorkRejected(Problem(kind="unproved", text=text))


def _hollowed(sitting: CheckEvaluation) -> str | None:
    """The work with every file emptied but the tests and what it takes to run them. None where there is no other."""
    store, tests = sitting.work.store, sitting.work.texts(_tests_of(sitting))
    tools, mentions = sitting.exam.tools, "\n".join(tests.values())
    others = [path for path in sitting.work.paths if path not in tests and not conventions.looks_like_test(path)]
    kept = {
        p
        for p in others
        if conventions.is_manifest(p) or conventions.tool_of(p) in tools or p.lower().endswith("makefile")
    }
    kept |= {*sitting.exam.scripts, ".gitignore"}
    if not (emptied := {*others} - kept) or any(path in mentions for path in kept):
        return None
    blobs = {True: store.save(_HOLLOW_MODULE), False: store.save(b"")}
    return store.put(sitting.claim.tree, {path: ("100755", blobs[path.endswith(".py")]) for path in emptied})
