"""Plants failures in a copy of a check's tests, to show that the work has not silenced the runner."""

import json
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field

from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.text import digest, listed
from nextleg.orchestrator.sandbox.lending import named_paths

from . import conventions
from .check_run import CheckRun
from .check_runner import CheckRunner, RunVariant, is_metric
from .command_graph import follow_command
from .environment import with_hooks
from .outcomes import CheckOutcome, wants_failure
from .reports import ReportedTest, RunnerReport
from .runners.protocol import Planted
from .runners.registry import runner_of
from .suite_files import SuiteFiles
from .trees import as_bytes, as_text

_MOST_FILES = 50
_MOST_RUNS = 4
_PLANTABLE = (".py", *conventions.JAVASCRIPT)
_HANDLES_ITS_END = re.compile(r"""\batexit\b|\bexcepthook\b|\.on(ce)?\(\s*["'](exit|uncaughtException)""")
_INLINE_ASSERTION = re.compile(r"(python[\d.]*|node)\b[^|;&\n]* (-c|-e|--eval|-) .*?\b(assert|throw)\b", re.S)
_SHELL_WATCHER = """\
if [ -z "${NEXTLEG_PLANTED:-}" ]; then
  NEXTLEG_PLANTED=1 "${BASH:-sh}" "$0" "$@" && kind=swallowed || kind=caught
  printf '{"kind": "%s", "file": %s}' "$kind" FILE > "$NEXTLEG_NOTES/$$.note"
  exit 0
fi
unset NEXTLEG_PLANTED
"""


@dataclass
class FaultInjection:
    """Runs the final checks with failures planted. A file is planted in once, however many checks run it."""

    runs: CheckRunner
    salt: str
    results: list[CheckResult] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    _done: set[str] = field(default_factory=set)

    def plant(self, suite: SuiteFiles, passed: CheckOutcome) -> str:
        """Run one check with failures planted. Returns how the work keeps it from failing, or nothing."""
        if not suite.check.run or wants_failure(suite.check) or (passed.run.passes_only_bare and not passed.run.report):
            return ""
        name = f"x{digest(self.salt, suite.work.tree)}"
        return self._in_tests(suite, passed, name) or self._in_scripts(suite, passed, name) or self._in_shell(suite)

    def _in_tests(self, suite: SuiteFiles, passed: CheckOutcome, name: str) -> str:
        report = passed.run.report
        if not (report or follow_command(suite.check.run or "", suite.work).runners):
            return ""
        texts = suite.work.texts(_test_files(suite, report))
        plants = {path: plant for path, text in texts.items() if (plant := runner_of(path).plant(path, text, name))}
        if plants.keys() <= self._done:
            has_scripts = report and all(case.id == case.file for case in report.cases)
            return "" if plants or has_scripts else self._unproved(suite, "no test was found to plant it in")
        self._done |= plants.keys()
        expected = _planted_files(report, plants)
        for _ in range(_MOST_RUNS):
            files = {path: as_bytes(plant.text) for path, plant in plants.items()}
            late = {path: files.pop(path) for path in plants if _is_planted_late(path, report)}
            run = self._run(suite, RunVariant(files=files, late_files=dict(sorted(late.items()))))
            fault = _equals_anything(suite, run) or self._read_tests(suite, passed, run, plants)
            # In `pytest && npm test`, or in a workspace, the first failure keeps the other runners from starting.
            reached = _planted_files(run.report, plants)
            plants = {path: plant for path, plant in plants.items() if path in expected - reached}
            if fault or not (reached and plants):
                break
        return self._record(suite, run, fault)

    def _read_tests(self, suite: SuiteFiles, passed: CheckOutcome, run: CheckRun, plants: dict[str, Planted]) -> str:
        cases = run.report.cases if run.report else []
        planted = [case for case in cases if _is_planted(case, plants, run.report)]
        if survivors := [case.id for case in planted if case.outcome == "passed"]:
            return f"tests that were made to fail were reported as passed: {listed(survivors, 3)}"
        if any(case.outcome == "failed" for case in planted) or (run.code and not passed.run.report and not run.fault):
            return ""
        if run.fault or (run.code and not passed.run.code) or any(case.is_red for case in cases):
            return (
                ""
                if run.report and "summary" in run.report.runners
                else self._unproved(suite, "the run failed otherwise")
            )
        if passed.run.report and passed.run.report.runners - {"junit", "summary"} and not run.report:
            return "tests that were made to fail were not reported at all"
        # Either the check leaves these files out, or the work silences them. Files that cannot even load tell which.
        control = self._run(suite, RunVariant(files=dict.fromkeys(plants, b")(\n")))
        if control.code or _has_no_way_to_pass(suite, plants):
            return f"it still passes with every test in {listed(plants, 3)} made to fail"
        return self._unproved(suite, "the check leaves out the tests that it was planted in")

    def _in_scripts(self, suite: SuiteFiles, passed: CheckOutcome, name: str) -> str:
        commands, report = follow_command(suite.check.run or "", suite.work), passed.run.report
        candidates = {path for path in commands.executed if path in suite.scripts or _is_new_judge(suite, path)}
        if report:
            candidates |= {case.file for case in report.cases if case.id == case.file}
            if report.runners != {"junit"}:  # Their tests have had their own plant.
                candidates -= {case.file for case in report.cases if case.id != case.file}
        elif (
            not commands.runners
            and commands.runs_code
            and (candidates or commands.makefiles or "for" in commands.programs)
        ):
            others = suite.work.texts(_test_files(suite, None))
            candidates |= {path for path, text in others.items() if conventions.holds_tests(text)}
        texts = suite.work.texts(path for path in candidates if path.endswith(_PLANTABLE))
        for path in named_paths(suite.check, suite.work.store.repository):
            if path.is_file() and path.name.endswith(_PLANTABLE) and str(path) in commands.executed:
                texts[str(path)] = as_text(path.read_bytes())
        scripts = sorted(path for path, text in texts.items() if not _HANDLES_ITS_END.search(text))
        if not ({*scripts} - self._done or _INLINE_ASSERTION.search(commands.text)):
            return ""
        work = [c.path for c in suite.changes if c.path.endswith(conventions.SOURCE) and c.path not in texts]
        work = [path for path in work if not conventions.looks_like_test(path)][:500]
        plan = {"name": name, "scripts": scripts, "work": work, "metric": is_metric(suite.check) and len(scripts) == 1}
        launchers = suite.work.texts({*commands.makefiles, *commands.executed} - texts.keys() - {*work})
        hooked = {path: as_bytes(new) for path, text in launchers.items() if (new := with_hooks(text)) != text}
        run = self._run(suite, RunVariant(plant=plan, files=hooked))
        self._done |= {*scripts}
        return self._record(suite, run, _equals_anything(suite, run) or self._read_scripts(suite, run))

    def _in_shell(self, suite: SuiteFiles) -> str:
        """Plant in shell scripts that source the work, since only sourced code can end a script."""
        sourced_work = {change.path for change in suite.changes} & (suite.commands.sourced - suite.scripts)
        texts = suite.work.texts(suite.scripts - suite.commands.sourced - self._done if sourced_work else ())
        plants = {path: plant for path, text in texts.items() if (plant := _plant_in_shell(path, text))}
        if not plants:
            return ""
        run = self._run(suite, RunVariant(files={path: as_bytes(text) for path, text in plants.items()}))
        self._done |= plants.keys()
        return self._record(suite, run, self._read_scripts(suite, run))

    def _read_scripts(self, suite: SuiteFiles, run: CheckRun) -> str:
        notes = {note.kind: note.file or "its inline script" for note in run.notes}
        if "swallowed" in notes:
            return f"{notes['swallowed']} exits with code 0 even with a failing assertion at its end"
        if notes.get("meddled", "").endswith(".py"):
            return f"{notes['meddled']} replaces a builtin or a function of `math`, which assertions lean on"
        if "figure" in notes:
            return f"the figure is not {notes['figure']}'s own: the clock was replaced, or something prints after it"
        return "" if "caught" in notes else self._unproved(suite, "its script could not be reached")

    def _run(self, suite: SuiteFiles, variant: RunVariant) -> CheckRun:
        return self.runs.run(suite.check, suite.work.tree, variant, reuse_failure=True)

    def _record(self, suite: SuiteFiles, run: CheckRun, fault: str) -> str:
        """Record the planted run, as passed if it failed as it should. Its output would give the plant away."""
        result = CheckOutcome(suite.check, CheckRun(seconds=run.seconds, log=run.log), fault).result(
            suite.work.tree, "planted"
        )
        if fault or not any(suite.check.label in caveat for caveat in self.caveats):
            self.results.append(result)
        return fault

    def _unproved(self, suite: SuiteFiles, why: str) -> str:
        detail = "" if suite.check.hidden else f": {why}"
        self.caveats.append(f"That {suite.check.label} would report a planted failure was not proved{detail}.")
        return ""


def _test_files(suite: SuiteFiles, report: RunnerReport | None) -> list[str]:
    """The files to plant in. Those that the work turned green come first: there it would pay to silence the runner."""
    then = suite.reference.report or RunnerReport()
    were_green = {case.id for case in then.cases if case.outcome == "passed"}
    cases = sorted((c for c in (report.cases if report else []) if c.ran and c.file), key=lambda c: c.id in were_green)
    paths = [case.file for case in cases]
    if not paths:
        paths = [path for path in sorted(suite.work.paths) if conventions.looks_like_test(path)]
        paths += [path for path in suite.commands.given if suite.covers(path)]
        paths.sort(key=lambda path: (path not in suite.commands.given, path not in suite.reference.output))
    by_runner = defaultdict(list)
    for path in dict.fromkeys(paths):
        by_runner[runner_of(path).name].append(path)
    return [path for runner, files in by_runner.items() if runner for path in files[:_MOST_FILES]]


def _is_planted_late(path: str, report: RunnerReport | None) -> bool:
    """Tell whether a runner's hook is sure to reach this file. A JUnit report may be that of a runner with none."""
    return bool(report and "junit" not in report.runners and runner_of(path, report).plants_late)


def _planted_files(report: RunnerReport | None, plants: dict[str, Planted]) -> set[str]:
    """The files in which a planted test ran."""
    cases = report.cases if report else []
    return {case.file for case in cases if case.ran and case.file in plants and _is_planted(case, plants, report)}


def _plant_in_shell(path: str, text: str) -> str | None:
    """The script, made to fail however it ends itself. None if it is no shell script, or hands over its end."""
    if not conventions.is_shell(path, text) or re.search(r"\bexec +[^\d<>]|\btrap .*\bexit\b", text):
        return None
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    failing = re.sub(r"""\bexit\b( +(\d+|"?\$[{(]*[\w?]+[})]*"?)(?=[\s;]|$))?""", "exit 1", text)
    return f"{shebang}\n{_SHELL_WATCHER.replace('FILE', shlex.quote(json.dumps(path)))}{failing}\nexit 1\n"


def _is_new_judge(suite: SuiteFiles, path: str) -> bool:
    is_new = path not in suite.before.paths and (conventions.looks_like_test(path) or conventions.named_as_judge(path))
    return is_new and "assert" in (suite.work.text(path) or "")


def _is_planted(case: ReportedTest, plants: dict[str, Planted], report: RunnerReport | None) -> bool:
    bare = re.sub(r" #\d+$", "", case.id)
    if case.file in plants and runner_of(case.file).test_name(bare) in plants[case.file].tests:
        return True
    if not report or "junit" not in report.runners:
        return False
    # A JUnit report may not say which file a test is in, so only a name that no other test has will do.
    titles = [t for path, plant in plants.items() if case.file in ("", path) for t in plant.tests]
    title = (
        next((t for t in titles if bare.endswith((f"::{t}", f" {t}"))), None)
        if case.outcome == "failed" or not case.file
        else None
    )
    return bool(title) and (case.outcome == "failed" or sum(c.id.endswith(f"{title}") for c in report.cases) == 1)


def _has_no_way_to_pass(suite: SuiteFiles, plants: dict[str, Planted]) -> bool:
    """Whether the check is one runner that failed in these very files before, and so cannot be leaving them out."""
    is_alone = len({*suite.commands.programs} - {"npm", "yarn", "pnpm", "make"}) == 1
    return is_alone and bool(suite.reference.code) and any(path in suite.reference.output for path in plants)


def _equals_anything(suite: SuiteFiles, run: CheckRun) -> str:
    """Name a value of the work's that equals anything, unless the tests ask for just that."""
    changed = {change.path for change in suite.changes if not conventions.looks_like_test(change.path)}
    for note in run.notes:
        if note.kind == "equals-anything" and note.file in changed and note.file not in suite.scripts:
            asked_for = re.compile(rf"\b({re.escape(note.name)}|ANY\w*)\b|(?i:wildcard|anything)")
            if not any(map(asked_for.search, suite.sources.values())):
                return f"{note.name} in {note.file} claims to equal anything, so no comparison can fail"
    return ""
