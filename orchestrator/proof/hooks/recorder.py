"""Writes what pytest or unittest did with each test: one JSON file for each run."""

from __future__ import annotations

import builtins
import json
import os
import sys
import time
from types import FunctionType
from typing import Any

FOLDER = "NEXTLEG_REPORTS"
RUNNER_PACKAGES = ("_pytest", "pytest", "pluggy", "unittest", "doctest")
DECIDING_HOOKS = ("runtest", "pyfunc_call", "collect", "sessionfinish", "report_teststatus")
MEASURES = ("abs", "all", "any", "isinstance", "len", "max", "min", "repr", "round", "sorted", "sum")
"""The builtins that assertions lean on."""
LISTING_OPTIONS = ("version", "help", "markers", "collectonly", "showfixtures", "setuponly", "setupplan", "cacheshow")


class ReportFile:
    """Written at once as unfinished, so that a process which exits midway leaves that fact behind."""

    def __init__(self, runner: str) -> None:
        # A runner that a test starts is that test's business, and may fail on purpose.
        self.folder = os.environ.pop(FOLDER)
        self.root = os.environ["NEXTLEG_HERE"] + os.sep
        self.path = os.path.join(self.folder, f"{time.time_ns()}-{os.getpid()}.{runner}.json")
        self.runner = runner
        self.cases: dict[str, dict[str, Any]] = {}
        self.write(finished=False, meddlers=[])

    def note(self, name: str, outcome: str, file: str = "", skipped_in: str = "", how: str = "") -> None:
        """Paths are looked at only in `finish`: a test may have mocked `os.path` just now."""
        case = self.cases.setdefault(name, {"id": name, "outcome": "unrun", "file": file})
        if {case["outcome"], outcome} == {"failed", "skipped"}:  # One subtest failed, and another was skipped.
            how = case["how"] = "undecided"
        if case.get("skipped_in", "") not in ("", case["file"]):  # A subtest's own skip must not hide another's.
            skipped_in = case["skipped_in"]
        if case["outcome"] not in ("failed", "broken"):
            case.update(outcome=outcome, skipped_in=skipped_in, how=how)

    def inside(self, file: str) -> str:
        real = os.path.realpath(file) if os.path.isabs(file) else ""
        return real[len(self.root) :] if real.startswith(self.root) and "site-packages" not in real else ""

    def innermost(self, files: list[str]) -> str:
        return next(filter(self.inside, map(os.path.abspath, reversed(files))), "")

    def finish(self, plugged_in: list[Any]) -> None:
        files = {f.__code__.co_filename for f in map(_function, [*plugged_in, *_runner_parts()]) if f}
        for case in self.cases.values():
            case.update({key: self.inside(case[key]) for key in ("file", "skipped_in")})
        self.write(finished=True, meddlers=sorted(filter(None, map(self.inside, files))))
        os.environ[FOLDER] = self.folder

    def discard(self) -> None:
        os.remove(self.path)
        os.environ[FOLDER] = self.folder

    def write(self, **facts: Any) -> None:
        with open(self.path, "w", encoding="utf-8") as file:
            json.dump({"runner": self.runner, "cases": list(self.cases.values()), **facts}, file)


def _runner_parts() -> list[Any]:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] in RUNNER_PACKAGES]
    parts = [part for module in modules for part in list(getattr(module, "__dict__", {}).values())]
    parts += [*map(vars(builtins).get, MEASURES), *getattr(sys.modules.get("math"), "__dict__", {}).values()]
    return parts + [member for part in parts if issubclass(type(part), type) for member in vars(part).values()]


def _function(part: Any) -> Any:
    if type(part).__name__ in ("method", "classmethod", "staticmethod"):
        part = part.__func__
    elif type(part) is property:
        part = part.fget
    return part if type(part) is FunctionType else None


class PytestPlugin:
    def __init__(self) -> None:
        self.report = ReportFile("pytest")
        self.root = ""
        self.only_lists = False
        self.collected: list[Any] = []
        self.events: list[tuple[str, ...]] = []
        self.skip_traces: dict[str, list[str]] = {}

    def note(self, nodeid: str, outcome: str, skipped_in: str = "", how: str = "") -> None:
        file = os.path.join(self.root, nodeid.partition("::")[0])
        name = (self.report.inside(file) or file) + nodeid[len(nodeid.partition("::")[0]) :]
        skipped_in = self.report.innermost(self.skip_traces.get(nodeid, [])) or skipped_in
        self.report.note(name, outcome, file, skipped_in and os.path.join(self.root, skipped_in), how)

    def pytest_cmdline_main(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.only_lists = any(getattr(config.option, name, None) for name in LISTING_OPTIONS)
        if self.only_lists:
            self.report.discard()

    def pytest_itemcollected(self, item: Any) -> None:
        self.collected.append(item)

    def pytest_collection_finish(self, session: Any) -> None:
        """Only now is it settled which tests are to run, and under which ids: hooks drop and rename them."""
        self.events += [(item.nodeid, "deselected") for item in self.collected]
        self.events += [(item.nodeid, "unrun") for item in session.items]

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.events.append((report.nodeid, "broken" if report.failed else "skipped", _skip_origin(report)))

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        """pytest turns unittest's SkipTest into a skip of its own, and forgets where it was raised."""
        for caught in filter(None, [call.excinfo, *(getattr(item, "_excinfo", None) or [])]):
            for error in (caught.value, caught.value.__context__):
                if type(error).__name__ == "SkipTest":
                    self.skip_traces[item.nodeid] = _files_in(error.__traceback__)

    vars(pytest_runtest_makereport)["pytest_impl"] = {"tryfirst": True}  # `hookimpl`, before pytest can be imported

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome in ("failed", "skipped") or (report.when == "call" and report.passed):
            is_subtest = hasattr(report, "context")
            if report.failed or not is_subtest:
                self.events.append((report.nodeid, report.outcome, _skip_origin(report), _how(report)))

    def pytest_unconfigure(self, config: Any) -> None:
        if not self.only_lists:
            for event in self.events:
                self.note(*event)
            relay = vars(config.pluginmanager.hook)  # Before pytest 9, `config.hook` is a proxy that holds no hooks.
            hooks = [hook for name, hook in relay.items() if any(word in name for word in DECIDING_HOOKS)]
            self.report.finish([part.function for hook in hooks for part in hook.get_hookimpls()])


def _skip_origin(report: Any) -> str:
    return str(report.longrepr[0]) if report.skipped and isinstance(report.longrepr, (tuple, list)) else ""


def _how(report: Any) -> str:
    if report.failed and report.when == "setup":
        return "undecided"
    return "unexpected pass" if isinstance(report.longrepr, str) and report.longrepr.startswith("[XPASS") else ""


def _attach_to_pytest(module: Any) -> None:
    get_config = module.get_config

    def get_recorded_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if FOLDER in os.environ:
            config.pluginmanager.register(PytestPlugin())
        return config

    module.get_config = get_recorded_config


UNITTEST_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def _note_unittest(report: ReportFile, test: Any, outcome: str, skipped_in: str = "", how: str = "") -> None:
    kind = type(test).__name__
    if kind in ("_FailedTest", "ModuleSkipped"):
        module = test._testMethodName
        report.note(module, "broken" if kind == "_FailedTest" else "skipped", _find_module(module))
    elif kind == "_ErrorHolder":  # setUpClass or setUpModule, named as "setUpClass (module.Class)"
        owner = test.id().partition("(")[2].rstrip(")") + "."
        for name in [name for name in report.cases if name.startswith(owner)] or [test.id()]:
            report.note(name, outcome, skipped_in=skipped_in, how="undecided")
    elif test.id() in report.cases:
        report.note(test.id(), outcome, skipped_in=skipped_in, how=how)
    else:
        source = getattr(getattr(test, "_dt_test", None), "filename", None)
        source = source or getattr(sys.modules.get(type(test).__module__), "__file__", None) or ""
        report.note(test.id(), outcome, os.path.abspath(source) if source else "", skipped_in, how)


def _find_module(name: str) -> str:
    files = (os.path.abspath(os.path.join(folder, *name.split(".")) + ".py") for folder in sys.path)
    return next(filter(os.path.isfile, files), "")


def _files_in(trace: Any) -> list[str]:
    files = []
    while trace:
        files.append(trace.tb_frame.f_code.co_filename)
        trace = trace.tb_next
    return [file for file in files if not file.startswith("<")]


def _raised_in(report: ReportFile) -> str:
    """The innermost file of the project in the traceback of the exception in hand."""
    return report.innermost(_files_in(sys.exc_info()[2]))


def _listen(report: ReportFile, result: Any, method: str, outcome: str) -> None:
    def add(test: Any, *details: Any) -> Any:
        if type(test).__name__ == "_SubTest":  # A skipped one, which keeps its test from being called a success.
            _note_unittest(report, test.test_case, "skipped", _raised_in(report))
        elif method != "addSubTest" or details[1] is not None:
            how = "unexpected pass" if method == "addUnexpectedSuccess" else ""
            _note_unittest(report, test, outcome, _raised_in(report) if method == "addSkip" else "", how)
        return getattr(type(result), method)(result, test, *details)

    setattr(result, method, add)


def _tests_in(suite: Any) -> list[Any]:
    if hasattr(suite, "id"):
        return [suite]
    return [test for part in suite for test in _tests_in(part)] if hasattr(suite, "__iter__") else []


def _attach_to_unittest(module: Any) -> None:
    run = module.TextTestRunner.run

    def run_recorded(runner: Any, test: Any) -> Any:
        if FOLDER not in os.environ:
            return run(runner, test)
        report, make_result = ReportFile("unittest"), runner._makeResult
        for each in _tests_in(test):
            if type(each).__name__ not in ("_FailedTest", "ModuleSkipped"):
                _note_unittest(report, each, "unrun")

        def make_recorded_result() -> Any:
            result = make_result()
            for method, outcome in UNITTEST_OUTCOMES.items():
                _listen(report, result, method, outcome)
            return result

        runner._makeResult = make_recorded_result
        try:
            result = run(runner, test)
        finally:
            del runner._makeResult
        report.finish([])
        return result

    module.TextTestRunner.run = run_recorded


def attach(module: Any) -> None:
    (_attach_to_unittest if module.__name__ == "unittest.runner" else _attach_to_pytest)(module)
