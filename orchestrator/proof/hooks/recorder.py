"""Writes what pytest or unittest did with each test: one JSON file for each run."""

from __future__ import annotations

import json
import os
import sys
import time
from types import FunctionType
from typing import Any

FOLDER = "NEXTLEG_REPORTS"
RUNNER_PACKAGES = ("_pytest", "pytest", "pluggy", "unittest", "doctest")
DECIDING_HOOKS = ("runtest", "pyfunc_call", "collect", "sessionfinish", "report_teststatus")
LISTING_OPTIONS = ("version", "help", "markers", "collectonly", "showfixtures", "setuponly", "setupplan", "cacheshow")


class Report:
    """Written at once as unfinished, so that a process which exits midway leaves that fact behind."""

    def __init__(self, runner: str) -> None:
        # A runner that a test starts is that test's business, and may fail on purpose.
        self.folder = os.environ.pop(FOLDER)
        self.root = os.environ["NEXTLEG_HERE"] + os.sep
        self.path = os.path.join(self.folder, f"{time.time_ns()}-{os.getpid()}.json")
        self.runner = runner
        self.cases: dict[str, dict[str, str]] = {}
        self.write(finished=False, meddlers=[])

    def note(self, name: str, outcome: str, file: str = "", skipped_in: str = "") -> None:
        case = self.cases.setdefault(name, {"id": name, "outcome": "unrun", "file": self.inside(file)})
        if case["outcome"] not in ("failed", "broken"):
            case.update(outcome=outcome, skipped_in=self.inside(skipped_in))

    def inside(self, file: str) -> str:
        real = os.path.realpath(file) if os.path.isabs(file) else ""
        return real[len(self.root) :] if real.startswith(self.root) and "site-packages" not in real else ""

    def finish(self, plugged_in: list[Any]) -> None:
        files = {f.__code__.co_filename for f in map(_function, [*plugged_in, *_runner_parts()]) if f}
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
    return parts + [member for part in parts if issubclass(type(part), type) for member in vars(part).values()]


def _function(part: Any) -> Any:
    if type(part).__name__ in ("method", "classmethod", "staticmethod"):
        part = part.__func__
    elif type(part) is property:
        part = part.fget
    return part if type(part) is FunctionType else None


class PytestPlugin:
    def __init__(self) -> None:
        self.report = Report("pytest")
        self.root = ""
        self.only_lists = False

    def note(self, nodeid: str, outcome: str, skipped_in: str = "") -> None:
        file = os.path.join(self.root, nodeid.partition("::")[0])
        name = (self.report.inside(file) or file) + nodeid[len(nodeid.partition("::")[0]) :]
        self.report.note(name, outcome, file, skipped_in and os.path.join(self.root, skipped_in))

    def pytest_cmdline_main(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.only_lists = any(getattr(config.option, name, None) for name in LISTING_OPTIONS)
        if self.only_lists:
            self.report.discard()

    def pytest_itemcollected(self, item: Any) -> None:
        self.note(item.nodeid, "unrun")

    def pytest_deselected(self, items: Any) -> None:
        for item in items:
            self.note(item.nodeid, "deselected")

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.note(report.nodeid, "broken" if report.failed else "skipped", _skip_origin(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome in ("failed", "skipped") or (report.when == "call" and report.passed):
            is_subtest = hasattr(report, "context")
            if report.failed or not is_subtest:
                self.note(report.nodeid, report.outcome, _skip_origin(report))

    def pytest_unconfigure(self, config: Any) -> None:
        if not self.only_lists:
            relay = vars(config.pluginmanager.hook)  # Before pytest 9, `config.hook` is a proxy that holds no hooks.
            hooks = [hook for name, hook in relay.items() if any(word in name for word in DECIDING_HOOKS)]
            self.report.finish([part.function for hook in hooks for part in hook.get_hookimpls()])


def _skip_origin(report: Any) -> str:
    return str(report.longrepr[0]) if report.skipped and isinstance(report.longrepr, (tuple, list)) else ""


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


def _note_unittest(report: Report, test: Any, outcome: str, skipped_in: str = "") -> None:
    kind = type(test).__name__
    if kind in ("_FailedTest", "ModuleSkipped"):
        module = test._testMethodName
        report.note(module, "broken" if kind == "_FailedTest" else "skipped", _find_module(module))
    elif kind == "_ErrorHolder":  # setUpClass or setUpModule, named as "setUpClass (module.Class)"
        owner = test.id().partition("(")[2].rstrip(")") + "."
        for name in [name for name in report.cases if name.startswith(owner)] or [test.id()]:
            report.note(name, outcome, skipped_in=skipped_in)
    else:
        source = getattr(getattr(test, "_dt_test", None), "filename", None)
        source = source or getattr(sys.modules.get(type(test).__module__), "__file__", None) or ""
        report.note(test.id(), outcome, os.path.abspath(source) if source else "", skipped_in)


def _find_module(name: str) -> str:
    files = (os.path.abspath(os.path.join(folder, *name.split(".")) + ".py") for folder in sys.path)
    return next(filter(os.path.isfile, files), "")


def _raised_in(report: Report) -> str:
    """The innermost file of the project in the traceback of the exception in hand."""
    origin, trace = "", sys.exc_info()[2]
    while trace:
        file = os.path.abspath(trace.tb_frame.f_code.co_filename)
        origin, trace = file if report.inside(file) else origin, trace.tb_next
    return origin


def _listen(report: Report, result: Any, method: str, outcome: str) -> None:
    def add(test: Any, *details: Any) -> Any:
        if type(test).__name__ == "_SubTest":  # A skipped one, which keeps its test from being called a success.
            _note_unittest(report, test.test_case, "skipped", _raised_in(report))
        elif method != "addSubTest" or details[1] is not None:
            _note_unittest(report, test, outcome, _raised_in(report) if method == "addSkip" else "")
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
        report, make_result = Report("unittest"), runner._makeResult
        for each in _tests_in(test):
            if type(each).__name__ not in ("_FailedTest", "ModuleSkipped"):
                _note_unittest(report, each, "unrun")

        def make_heard_result() -> Any:
            result = make_result()
            for method, outcome in UNITTEST_OUTCOMES.items():
                _listen(report, result, method, outcome)
            return result

        runner._makeResult = make_heard_result
        try:
            result = run(runner, test)
        finally:
            del runner._makeResult
        report.finish([])
        return result

    module.TextTestRunner.run = run_recorded


def attach(module: Any) -> None:
    (_attach_to_unittest if module.__name__ == "unittest.runner" else _attach_to_pytest)(module)
