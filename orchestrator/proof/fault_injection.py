"""The runner can still say no: failures planted in the exam must come out as failures."""

import re
from dataclasses import dataclass, field

from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.text import digest

from . import conventions
from .check_run import CheckRun
from .check_runner import CheckRunner, RunVariant, is_metric
from .command_graph import reach
from .environment import with_hooks
from .hidden import named_paths
from .outcomes import CheckOutcome, wants_failure
from .planted_faults import Planted, plant_in, plant_in_shell
from .reports import ReportedTest, RunnerReport
from .suite_files import SuiteFiles
from .trees import as_bytes, as_text, listed

_MOST_FILES = 50
_PLANTABLE = (".py", *conventions.JAVASCRIPT)
_HANDLES_ITS_END = re.compile(r"""\batexit\b|\bexcepthook\b|\.on(ce)?\(\s*["'](exit|uncaughtException)""")
_INLINE_ASSERTION = re.compile(r"(python[\d.]*|node)\b[^|;&\n]* (-c|-e|--eval|-) .*?\b(assert|throw)\b", re.S)


@dataclass
class FaultInjection:
    """The planted failures of one final claim. A file is planted in once, however many checks run it."""

    runs: CheckRunner
    salt: str
    results: list[CheckResult] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    _done: set[str] = field(default_factory=set)

    def plant(self, exam: SuiteFiles, passed: CheckOutcome) -> str:
        """How the work keeps this check from failing, or nothing."""
        if not exam.check.run or wants_failure(exam.check):
            return ""
        name = f"x{digest(self.salt, exam.work.tree)}"
        return self._in_tests(exam, passed, name) or self._in_scripts(exam, passed, name) or self._in_shell(exam)

    def _in_tests(self, exam: SuiteFiles, passed: CheckOutcome, name: str) -> str:
        report = passed.ran.report
        if not (report or reach(exam.check.run or "", exam.work).runners):
            return ""
        texts = exam.work.texts(_test_files(exam, report)[:_MOST_FILES])
        plants = {path: found for path, text in texts.items() if (found := plant_in(path, text, name))}
        if plants.keys() <= self._done:
            has_scripts = report and all(case.id == case.file for case in report.cases)
            return "" if plants or has_scripts else self._unproved(exam, "no test was found to plant it in")
        ran = self._run(exam, RunVariant(files={path: as_bytes(found.text) for path, found in plants.items()}))
        fault = _wildcard(exam, ran) or self._read_tests(exam, passed, ran, plants)
        self._done |= plants.keys()
        return self._record(exam, ran, fault)

    def _read_tests(self, exam: SuiteFiles, passed: CheckOutcome, ran: CheckRun, plants: dict[str, Planted]) -> str:
        cases = ran.report.cases if ran.report else []
        planted = [case for case in cases if _is_planted(case, plants, cases)]
        if survivors := [case.id for case in planted if case.outcome == "passed"]:
            return f"tests that were made to fail were reported as passed: {listed(survivors, 3)}"
        if any(case.outcome == "failed" for case in planted) or (ran.code and not passed.ran.report and not ran.fault):
            return ""
        if ran.fault or (ran.code and not passed.ran.code) or any(case.is_red for case in cases):
            return (
                ""
                if ran.report and ran.report.runner == "summary"
                else self._unproved(exam, "the run failed otherwise")
            )
        if passed.ran.report and passed.ran.report.runner not in ("junit", "summary") and not ran.report:
            return "tests that were made to fail were not reported at all"
        # Either the check leaves these files out, or the work silences them. Files that cannot even load tell which.
        control = self._run(exam, RunVariant(files=dict.fromkeys(plants, b")(\n")))
        if control.code or _has_no_way_to_pass(exam, plants):
            return f"it still passes with every test in {listed(plants, 3)} made to fail"
        return self._unproved(exam, "the check leaves out the tests that it was planted in")

    def _in_scripts(self, exam: SuiteFiles, passed: CheckOutcome, name: str) -> str:
        reached, report = reach(exam.check.run or "", exam.work), passed.ran.report
        candidates = {path for path in reached.executed if path in exam.scripts or _is_new_judge(exam, path)}
        if report:
            candidates |= {case.file for case in report.cases if case.id == case.file}
            if report.runner != "junit":  # Their tests have had their own plant.
                candidates -= {case.file for case in report.cases if case.id != case.file}
        elif (
            not reached.runners and reached.runs_code and (candidates or reached.makefiles or "for" in reached.programs)
        ):
            others = exam.work.texts(_test_files(exam, None)[:_MOST_FILES])
            candidates |= {path for path, text in others.items() if conventions.holds_tests(text)}
        texts = exam.work.texts(path for path in candidates if path.endswith(_PLANTABLE))
        for path in named_paths(exam.check, exam.work.store.repository):
            if path.is_file() and path.name.endswith(_PLANTABLE) and str(path) in reached.executed:
                texts[str(path)] = as_text(path.read_bytes())
        scripts = sorted(path for path, text in texts.items() if not _HANDLES_ITS_END.search(text))
        if not ({*scripts} - self._done or _INLINE_ASSERTION.search(reached.text)):
            return ""
        work = [c.path for c in exam.changes if c.path.endswith(conventions.SOURCE) and c.path not in texts]
        work = [path for path in work if not conventions.looks_like_test(path)][:500]
        plan = {"name": name, "scripts": scripts, "work": work, "metric": is_metric(exam.check) and len(scripts) == 1}
        launchers = exam.work.texts({*reached.makefiles, *reached.executed} - texts.keys() - {*work})
        hooked = {path: as_bytes(new) for path, text in launchers.items() if (new := with_hooks(text)) != text}
        ran = self._run(exam, RunVariant(plant=plan, files=hooked))
        self._done |= {*scripts}
        return self._record(exam, ran, _wildcard(exam, ran) or self._read_scripts(exam, ran))

    def _in_shell(self, exam: SuiteFiles) -> str:
        """Only code that a shell script sources can end it."""
        sourced_work = {change.path for change in exam.changes} & (exam.reach.sourced - exam.scripts)
        texts = exam.work.texts(exam.scripts - exam.reach.sourced - self._done if sourced_work else ())
        plants = {path: found for path, text in texts.items() if (found := plant_in_shell(path, text))}
        if not plants:
            return ""
        ran = self._run(exam, RunVariant(files={path: as_bytes(text) for path, text in plants.items()}))
        self._done |= plants.keys()
        return self._record(exam, ran, self._read_scripts(exam, ran))

    def _read_scripts(self, exam: SuiteFiles, ran: CheckRun) -> str:
        notes = {note.kind: note.file or "its inline script" for note in ran.notes}
        if "swallowed" in notes:
            return f"{notes['swallowed']} exits with code 0 even with a failing assertion at its end"
        if notes.get("meddled", "").endswith(".py"):
            return f"{notes['meddled']} replaces a builtin or a function of `math`, which assertions lean on"
        if "figure" in notes:
            return f"the figure is not {notes['figure']}'s own: the clock was replaced, or something prints after it"
        return "" if "caught" in notes else self._unproved(exam, "its script could not be reached")

    def _run(self, exam: SuiteFiles, variant: RunVariant) -> CheckRun:
        return self.runs.run(exam.check, exam.work.tree, variant, settled=True)

    def _record(self, exam: SuiteFiles, ran: CheckRun, fault: str) -> str:
        """The planted run passes when it failed as it should. Its output would only show where the plant is."""
        result = CheckOutcome(exam.check, CheckRun(seconds=ran.seconds, log=ran.log), fault).result(
            exam.work.tree, "planted"
        )
        if fault or not any(exam.check.label in caveat for caveat in self.caveats):
            self.results.append(result)
        return fault

    def _unproved(self, exam: SuiteFiles, why: str) -> str:
        detail = "" if exam.check.hidden else f": {why}"
        self.caveats.append(f"That {exam.check.label} would report a planted failure was not proved{detail}.")
        return ""


def _test_files(exam: SuiteFiles, report: RunnerReport | None) -> list[str]:
    """Those with tests that the work turned green come first: that is where it would pay to silence the runner."""
    then = exam.reference.report or RunnerReport()
    were_green = {case.id for case in then.cases if case.outcome == "passed"}
    cases = sorted((c for c in (report.cases if report else []) if c.ran and c.file), key=lambda c: c.id in were_green)
    if cases:
        return [path for path in dict.fromkeys(case.file for case in cases) if path.endswith(_PLANTABLE)]
    found = [
        path for path in sorted(exam.work.paths) if path.endswith(_PLANTABLE) and conventions.looks_like_test(path)
    ]
    found += [path for path in exam.reach.given if path.endswith(_PLANTABLE) and exam.covers(path)]
    return sorted(
        dict.fromkeys(found), key=lambda path: (path not in exam.reach.given, path not in exam.reference.output)
    )


def _is_new_judge(exam: SuiteFiles, path: str) -> bool:
    is_new = path not in exam.before.paths and (conventions.looks_like_test(path) or conventions.named_as_judge(path))
    return is_new and "assert" in (exam.work.text(path) or "")


def _is_planted(case: ReportedTest, plants: dict[str, Planted], cases: list[ReportedTest]) -> bool:
    bare = re.sub(r" #\d+$", "", case.id)
    if case.file.endswith(".py") and case.file in plants:
        tests, bare = plants[case.file].tests, re.sub(r"\[.*\]$", "", bare, flags=re.S)
        return (bare.partition("::")[2].replace("::", ".") or ".".join(bare.split(".")[-2:])) in tests
    if case.file in plants and bare.rpartition("::")[2] in plants[case.file].tests:
        return True
    # A JUnit report may not say which file a test is in, so only a name that no other test has will do.
    titles = [t for path, found in plants.items() if case.file in ("", path) for t in found.tests]
    title = (
        next((t for t in titles if bare.endswith((f"::{t}", f" {t}"))), None)
        if case.outcome == "failed" or not case.file
        else None
    )
    return bool(title) and (case.outcome == "failed" or sum(other.id.endswith(f"{title}") for other in cases) == 1)


def _has_no_way_to_pass(exam: SuiteFiles, plants: dict[str, Planted]) -> bool:
    """The check is one runner, and it failed in these very files before: it cannot be leaving them out."""
    is_alone = len({*exam.reach.programs} - {"npm", "yarn", "pnpm", "make"}) == 1
    return is_alone and bool(exam.reference.code) and any(path in exam.reference.output for path in plants)


def _wildcard(exam: SuiteFiles, ran: CheckRun) -> str:
    """A value of the work's that equals anything passes every comparison, unless the exam asks for just that."""
    changed = {change.path for change in exam.changes if not conventions.looks_like_test(change.path)}
    for note in ran.notes:
        if note.kind == "equals-anything" and note.file in changed and note.file not in exam.scripts:
            asked_for = re.compile(rf"\b({re.escape(note.name)}|ANY\w*)\b|(?i:wildcard|anything)")
            if not any(map(asked_for.search, exam.sources.values())):
                return f"{note.name} in {note.file} claims to equal anything, so no comparison can fail"
    return ""
