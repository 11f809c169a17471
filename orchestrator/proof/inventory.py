"""Compares a run's tests with those of the accepted tree, to find the ones that are missing or newly skipped."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Literal

from nextleg.orchestrator.contract.paths import matching

from . import conventions
from .reports import ReportedTest, RunnerReport
from .runners.registry import runner_of, runner_of_mixed
from .suite_files import SuiteFiles


def leaf(name: str) -> str:
    """A test's own name: without its file, its class and its parameters."""
    bare = re.sub(r"\[.*\]$| #\d+$", "", name, flags=re.S)
    return bare.rpartition("::")[2] if "::" in bare else bare.rpartition(".")[2]


def is_among(case: ReportedTest, ids: list[str]) -> bool:
    """Whether `ids` name this test in any form: `tests/test_a.py::test_b`, `test_a.A.test_b` or `test_b`."""
    forms = {_dotted(case.id), _dotted(re.sub(r"\[.*\]$", "", case.id))}
    return any(f".{_dotted(name)}." in f".{form}." for name in ids for form in forms)


def _dotted(name: str) -> str:
    return re.sub(r"\.py\b", "", name).replace("::", ".").replace("/", ".").replace(" > ", ".")


def unaccounted(
    suite: SuiteFiles,
    now: RunnerReport,
    is_excused: Callable[[ReportedTest], bool],
    may_move: bool,
    removable: list[str],
) -> tuple[Literal["newly skipped", "missing", "removed"], list[str]]:
    """Say what became of which of the accepted tree's tests. Only "removed" is allowed.

    With `may_move`, tests may change their names but not get fewer. Those that passed may be removed from the files
    that `removable` matches. One that failed may not, since it may be what the work has to meet.
    """
    then, now = (_without_copies(suite, report) for report in (suite.reference.report or RunnerReport(), now))
    if then.runner and not then.runners & now.runners:
        then, may_move = then.but(cases=[case for case in then.cases if case.ran]), True
    earlier, outcomes = ({case.id: case for case in report.cases} for report in (then, now))
    expected = [case for case in then.cases if (case.ran or case.outcome == "unrun") and not is_excused(case)]
    skips = [case for case in now.cases if case.outcome == "skipped" and not is_excused(case)]
    if skipped := [case.id for case in skips if _is_newly_skipped(suite, earlier.get(case.id), case)]:
        return "newly skipped", skipped
    absent = [case for case in expected if case.id not in outcomes or outcomes[case.id].outcome == "deselected"]
    unseen = dict(_never_loaded(suite, then, now))
    gone, never_ran = _not_renumbered(absent, then, now), [name for name in unseen if not unseen[name]]
    lost = _not_moved(gone, [case for case in now.cases if case.ran and case.id not in earlier])
    removed = _removed(suite, lost, removable)
    # The baseline tests put a changed test file back. A mixed file that is put back may no longer be compiled.
    changed = {case.file for case in absent} & {change.path for change in suite.changes}
    if may_move or any(not runner_of_mixed(path, suite.before) for path in changed):
        # A test that never got to run before may turn out to be one that skips itself.
        untried = {case.file for case in then.cases if case.outcome in ("unrun", "broken") or case.how == "undecided"}
        present = sum(case.ran for case in now.cases) + sum(case.file in untried for case in skips)
        if present >= len(expected) + len(unseen):
            return "removed", removed
    missing = sorted({case.id for case in lost} - {*removed}) if removed else [case.id for case in gone]
    return ("missing", missing + never_ran) if missing or never_ran else ("removed", removed)


def _without_copies(suite: SuiteFiles, report: RunnerReport) -> RunnerReport:
    """Leave out the copies of the tree's test files that a build made, as in `dist/`. The originals count.

    A built file is a copy if it has all the tests of some of the tree's files, and no other. One that only shares a
    test's name was generated, and has no original to stand for it.
    """
    names: dict[str, set[str]] = defaultdict(set)
    for case in report.cases:
        names[case.file].add(leaf(case.id))
    built = names.keys() - suite.before.paths - suite.work.paths - {""}
    originals = [names[file] for file in {case.file for case in report.cases if case.ran} - built]
    copies = {file for file in built if names[file] == set().union(*filter(names[file].issuperset, originals))}
    return report.but(cases=[case for case in report.cases if case.file not in copies])


def _not_moved(gone: list[ReportedTest], new: list[ReportedTest]) -> list[ReportedTest]:
    """The tests that are gone, less one for each new test of the same name."""
    arrived, lost = Counter(leaf(case.id) for case in new), []
    for case in gone:
        arrived[leaf(case.id)] -= 1
        if arrived[leaf(case.id)] < 0:
            lost.append(case)
    return lost


def _removed(suite: SuiteFiles, lost: list[ReportedTest], removable: list[str]) -> list[str]:
    """Name the lost tests that passed, and whose files `removable` matches, if the work changed any such file."""
    if not (lost and (changed := matching(removable, (change.path for change in suite.changes)))):
        return []
    files = {*matching(removable, {case.file for case in lost if case.file})}
    # Where the runner does not say which file a test is in, it is the one that the test's name was taken out of.
    was, is_now = (Counter(re.findall(r"\w+", " ".join(t.texts(changed).values()))) for t in (suite.before, suite.work))
    taken_out = was - is_now
    return [
        case.id
        for case in lost
        if case.outcome == "passed"
        and (case.file in files if case.file else re.split(r"\W", leaf(case.id))[-1] in taken_out)
    ]


def _is_newly_skipped(suite: SuiteFiles, earlier: ReportedTest | None, case: ReportedTest) -> bool:
    if earlier and earlier.outcome not in ("unrun", "broken") and not (earlier.is_red and earlier.how == "undecided"):
        return earlier.ran
    # It never got as far before. A skip that the suite itself asks for is no change.
    if case.skipped_in and case.skipped_in != case.file and not suite.covers(case.skipped_in):
        return True
    text = suite.before.text(case.file)
    if text is None or (leaf(case.id) not in text and case.id != case.file and not earlier):
        return False
    helpers = (source for path, source in suite.sources.items() if path and not conventions.named_as_test(path))
    return not any(re.search(runner_of(case.file).skips, source) for source in [text, *helpers])


def _not_renumbered(absent: list[ReportedTest], then: RunnerReport, now: RunnerReport) -> list[ReportedTest]:
    """The absent tests that are really gone. Ids that hold a time, a port or a random value are only counted."""

    def shape(case: ReportedTest) -> str:
        return re.sub(r"\[.*\]$|\b[0-9a-f]*\d[0-9a-f]*", "#", case.id, flags=re.S)

    if not absent:
        return []
    was, is_now = (Counter(shape(case) for case in report.cases if case.ran) for report in (then, now))
    return [case for case in absent if is_now[shape(case)] < max(1, was[shape(case)])]


def _never_loaded(suite: SuiteFiles, then: RunnerReport, now: RunnerReport) -> Iterator[tuple[str, bool]]:
    """The tests written in files that could not be loaded before, each with whether it is reported now."""
    broken = [case.file for case in then.cases if case.outcome == "broken" and case.file in suite.before.paths]
    if not broken:
        return
    reported = "\n".join(case.id for case in now.cases) + "\n"
    set_aside = {case.file for case in now.cases if case.outcome == "skipped" and "::" not in case.id}
    for path, text in suite.before.texts(sorted({*broken} - set_aside)).items():
        runner = runner_of(path, now)
        for name in () if re.search(runner.filters, suite.commands.text) else runner.written_tests(text):
            yield f"{path}::{name}", bool(re.search(rf"{re.escape(name)}([\[(]|\n| #|::)", reported))
