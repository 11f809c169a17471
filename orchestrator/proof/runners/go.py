"""The adapter for `go test`, whose events come from `-json`."""

import json
import posixpath
import re
from collections import defaultdict
from contextlib import suppress

from nextleg.orchestrator.proof.reports import ReportedTest, RunnerReport

from .protocol import Invocation, Planted, Runner

_TEST = re.compile(r"^func (Test(?![a-z])\w*)\((\w+) \*testing\.T\) \{", re.M)
_MAIN = re.compile(r"^func TestMain\(.*?^\}", re.M | re.S)
_OUTCOMES = {"run": "unrun", "pass": "passed", "fail": "failed", "skip": "skipped"}
_COMPLETED = re.compile(r"PASS$|\[no tests to run\]$|^\t\S+\t+coverage:")
_FOR_ONE_PLATFORM = re.compile(r"_(linux|darwin|windows|\w*bsd|solaris|plan9|js|wasm|amd64|arm|arm64|386)_test\.go$")
_NOT_BUILT = re.compile(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]", re.M)


class GoTest(Runner):
    name = "go"
    suffixes = (".go",)
    suite_files = r"_test\.go$"
    filters = r" --?(test\.)?(run|skip)\b"
    skips = ""  # Only a test can skip itself, since the code under test is not given its `t`.

    def instrument(self, run: Invocation) -> None:
        if run.named("go.mod"):
            run.wrap("go")

    def read(self, run: Invocation, output: str) -> list[RunnerReport]:
        return [_report(run, printed) for _, printed, _ in run.wrapped_runs("go")]

    def written_tests(self, text: str) -> list[str]:
        code = re.sub(r"/\*.*?\*/|`[^`]*`", "", text, flags=re.S)
        return [] if re.search(r"^//(go:| \+)build", text, re.M) else [name for name, _ in _TEST.findall(code)]

    def plant(self, path: str, text: str, name: str) -> Planted | None:
        tests = {test for test, parameter in _TEST.findall(text) if parameter != "_"}
        planted = _TEST.sub(lambda test: f'{test[0]} {test[2]}.Error("{name}");' if test[1] in tests else test[0], text)
        return Planted(planted, tests) if tests else None


def _report(run: Invocation, printed: str) -> RunnerReport:
    # The package's own outcome is under the empty name. Before Go 1.24, one that cannot be built has no event.
    outcomes = defaultdict(dict, {package: {"": "failed"} for package in _NOT_BUILT.findall(printed)})
    completed = set()
    for line in printed.splitlines():
        with suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            tests, test = outcomes[event["Package"]], event.get("Test", "")
            if not test and _COMPLETED.search(event.get("Output", "")):
                completed.add(event["Package"])
            if tests.get(test) != "failed":
                tests[test] = _OUTCOMES[event["Action"]]
    cases, finished, files = [], True, _test_files(run)
    for package, tests in outcomes.items():
        own, texts = tests.pop("", "unrun"), {path: run.text(path) for path in files[package]}
        homes = {name: path for path, text in texts.items() for name in re.findall(r"^func (\w+)\(", text, re.M)}
        for test, outcome in tests.items():
            cases.append(ReportedTest(id=f"{package}::{test}", outcome=outcome, file=homes.get(test.split("/")[0], "")))
        if own == "failed" and "failed" not in tests.values():
            paths = [path for path in texts if not _FOR_ONE_PLATFORM.search(path)] or [""]
            cases += [ReportedTest(id=path or package, outcome="broken", file=path) for path in paths]
        # `go test` says "ok" to a process that exits with 0 before any test. Only TestMain may choose that.
        may_leave = any(re.search(r"Exit\(0\)|\breturn\b", main) for main in _MAIN.findall("\n".join(texts.values())))
        finished &= own != "unrun" and (own != "passed" or package in completed or may_leave)
    return RunnerReport(runner="go", cases=cases, finished=finished)


def _test_files(run: Invocation) -> defaultdict[str, list[str]]:
    """The test files of each package, by its import path."""
    files = defaultdict(list)
    paths = sorted(path for path in run.paths if path.endswith("_test.go"))
    for manifest in run.named("go.mod"):
        root = manifest.removesuffix("go.mod")
        for module in re.findall(r'^module\s+"?([^\s"]+)', run.text(manifest), re.M):
            for path in (path for path in paths if path.startswith(root)):
                files[posixpath.dirname(f"{module}/{path.removeprefix(root)}")].append(path)
    return files


RUNNERS = [GoTest()]
