"""Tells a check's suite (its tests, their data, scripts and settings) from the work that the check is about.

Only the accepted tree is consulted about a file that it holds, so the work cannot argue a file out of the suite.
"""

import posixpath
import re
import sys
from collections.abc import Iterable

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.evidence import Change

from . import conventions
from .check_run import CheckRun
from .command_graph import CommandGraph, follow_command
from .runners.registry import is_suite_file, runner_of_mixed
from .trees import TreeFiles, lazy

_MOST_FILES_READ = 3000
_VERDICT = re.compile(
    r"\bassert|\bexpect\(|\b(FAIL|PASS)|\b(expected|want)\b *[=,)}]|[!=]==? *(expected|want)"
    r"|\bif\b(?!.*(argv|args|__name__|main)).*([!=]=|[<>] ).*\n?.*\n?.*(exit|Exit|throw )|[eE]xit\(.*[!=]=.*\)"
)
_ASSERTING_FUNCTION = re.compile(r"\b(def|function|const) (assert|expect|check|verify)")
_TOOLS = ("scripts", "tools")
_COMPARES = re.compile(r"(^|[\s;(])(\[\[?|test|diff|cmp|grep) ", re.M)
_IMPORT = re.compile(r"^.*\b(?:import|require|source|subprocess|spawn\w*|exec\w*|python3?|node|sh|bash)\b.*$", re.M)
_TOOLS_OWN_MODULES = {
    "_pytest",
    "pluggy",
    "iniconfig",
    "py",
    "doctest",
    "coverage",
    *conventions.RUNNERS,
    *conventions.LINTERS,
}
_NEEDS_SETTINGS = {"tsc", "eslint"}
"""These cannot run without a settings file, so one that is added overrides nothing."""


class SuiteFiles:
    """The files that decide one check on the accepted tree `before`. `reference` is how the check ran there."""

    def __init__(
        self, check: Check, before: TreeFiles, work: TreeFiles, changes: list[Change], reference: CheckRun
    ) -> None:
        self.check = check
        self.before = before
        self.work = work
        self.changes = changes
        self.reference = reference
        report = reference.report
        self.case_files = {case.file for case in report.cases if case.file} if report else set()

    @lazy
    def old_commands(self) -> CommandGraph:
        return follow_command(self.check.run or "", self.before)

    @lazy
    def commands(self) -> CommandGraph:
        """What the check runs. A make target or a script that is new is followed, since it may lead to old tests."""
        old = self.old_commands
        is_whole = not old.lacks_target and all(map(self.before.has, old.executed))
        return old if is_whole else follow_command(self.check.run or "", self.work)

    @lazy
    def tools(self) -> set[str]:
        return conventions.tools_in_play(self.commands.text, self.runs_code)

    @property
    def runs_code(self) -> bool:
        return self.commands.runs_code or self.reference.report is not None

    def covers(self, path: str) -> bool:
        """Whether the whole of this file belongs to the suite."""
        if not self.check.run:
            return path == posixpath.normpath(self.check.screenshot or "") and path in self.before.paths
        if path in self.old_commands.makefiles:
            return True
        if self.runs_code and is_suite_file(path) and (path in self.before.paths or path not in self.commands.given):
            return True
        return self._covers_old(path) if path in self.before.paths else self._covers_added(path)

    def _covers_added(self, path: str) -> bool:
        if path in self.commands.executed or path in self.commands.given:
            return False  # The check asks for it by name.
        is_marker = path.endswith(("/__init__.py", "conftest.py"))
        if (tool := conventions.tool_of(path)) in self.tools or (self.runs_code and conventions.in_test_folder(path)):
            return tool not in _NEEDS_SETTINGS and not (is_marker and not (self.work.text(path) or "").strip())
        if self.runs_code and conventions.named_as_test(path):
            return conventions.may_hold_tests(path, self.work.text(path) or "")
        return self.runs_code and (conventions.loads_unasked(path) or self._shadows(path))

    def _covers_old(self, path: str) -> bool:
        if conventions.tool_of(path) in self.tools:
            return True
        if path in self.commands.executed:
            return path in self.scripts
        programs = self.commands.given.get(path, set())
        if not self.runs_code:
            is_compared = bool(programs & {"diff", "cmp", "grep"})
            return is_compared and not path.endswith(conventions.SOURCE) and conventions.named_as_answers(path)
        if conventions.in_test_folder(path) or conventions.loads_unasked(path):
            return True
        if path.endswith(conventions.SOURCE) or conventions.named_as_test(path):
            return self._is_test(path, bool(programs & conventions.RUNNERS)) or self._is_helper(path)
        return path in self.case_files or bool(programs & conventions.RUNNERS) or self._is_test_data(path, programs)

    @lazy
    def scripts(self) -> set[str]:
        """Of the accepted files that the check runs, those that judge. The others are what is being judged."""
        return {path for path in self.commands.executed if path in self.before.paths and self._judges(path)}

    def _judges(self, path: str) -> bool:
        text, captured = self.before.text(path) or "", self.commands.executed[path]
        has_figure = self.check.at_most is not None or self.check.at_least is not None
        gives_verdict = has_figure or bool(self.check.junit or _VERDICT.search(text))
        if conventions.is_shell(path, text):
            inner = follow_command(text, self.before)
            if (
                inner.runners
                or conventions.LINTERS & {*inner.programs}
                or any(map(conventions.named_as_judge, inner.executed))
            ):
                return True
            gives_verdict |= bool(_COMPARES.search(text)) and not re.search(r"\$(1|@|\{1)", text)
        if conventions.in_test_folder(path):
            return True
        if conventions.named_as_judge(path):
            is_sourced_work = path in self.commands.sourced and not gives_verdict
            return (gives_verdict or not captured) and not is_sourced_work and not self._is_library(path)
        return gives_verdict and self._exercises_work(text, path) and not self._is_library(path)

    def _is_library(self, path: str) -> bool:
        """Whether tests import this file and nothing else of the project, so that it is what they test."""
        users = self._importers(path)
        return any(conventions.named_as_test(user) and not self._exercises_work(users[user], path) for user in users)

    def _is_test(self, path: str, is_given_to_runner: bool) -> bool:
        if not conventions.named_as_test(path) and runner_of_mixed(path, self.before):
            return False
        if path in self.case_files or is_given_to_runner:
            is_setting = is_given_to_runner and bool(re.search("setup|config", path))
            return is_setting or not path.endswith(".py") or not self._has_doctests(path)
        return (
            conventions.named_as_test(path)
            and conventions.may_hold_tests(path, self.before.text(path) or "")
            and not self._importers(path)
        )

    def _has_doctests(self, path: str) -> bool:
        return not conventions.named_as_test(path) and ">>>" in (self.before.text(path) or "")

    def _is_helper(self, path: str) -> bool:
        """Whether only the suite uses this code, to judge some other part of the project."""
        if not self._looks_like_helper(path):
            return False
        users = self._importers(path)
        is_only_for_tests = bool(users) and all(
            user in self.sources or conventions.named_as_test_support(user) for user in users
        )
        return is_only_for_tests and any(
            self._exercises_work(t, path) for t in [*users.values(), self.before.text(path) or ""]
        )

    def _looks_like_helper(self, path: str) -> bool:
        folder = posixpath.dirname(path)
        is_beside = folder in map(posixpath.dirname, self.scripts) and (
            conventions.named_as_judge(folder) or folder in _TOOLS
        )
        if is_beside or conventions.named_as_test_support(path):
            return True
        if conventions.named_as_answers(path):  # `vectors.py` may be mathematics, but not if it is only a table.
            return not re.search(r"\b(def|function|class)\b|=>", self.before.text(path) or "")
        text = (conventions.named_as_helper(path) and self.before.text(path)) or ""
        only_asserts = not re.search(r"\breturn +\S", text) or bool(_ASSERTING_FUNCTION.search(text))
        return only_asserts and bool(_VERDICT.search(text))

    def _is_test_data(self, path: str, programs: set[str]) -> bool:
        """Whether this file is input or expected output of the suite, which the project's code never names."""
        is_named = conventions.named_as_answers(path)
        if not is_named and (conventions.named_as_work(path) or conventions.is_manifest(path)):
            return False
        if programs & {"diff", "cmp"} or (programs and is_named):
            return True
        mention = re.escape(posixpath.basename(path))
        if folder := posixpath.basename(posixpath.dirname(path)):
            mention += rf"""|["'/ ]{re.escape(folder)}(["']|/["'*$])"""
        readers = {name: text for name, text in self.sources.items() if re.search(mention, text)}
        is_fed = bool(programs - conventions.INSPECTORS - conventions.LINTERS) and bool(
            self.commands.executed.keys() - self.scripts
        )
        # Handed to a script that judges and runs none of the project's code, the file is what is being judged.
        judges = [script for script in self.scripts if not self._exercises_work(self.sources.get(script, ""), script)]
        is_used = any(is_named or self._exercises_work(text, name, *judges) for name, text in readers.items())
        if not (is_fed or is_used):
            return False
        holders = self.before.holding(posixpath.basename(path).encode(errors="surrogateescape"))
        return is_named or not any(name.endswith(conventions.SOURCE) and name not in self.sources for name in holders)

    def _shadows(self, path: str) -> bool:
        """Whether Python would import this added file in place of something that the suite relies on."""
        match = re.fullmatch(r"(?:(.*)/)??(\w+)(/__(init|main)__)?\.(pyc?|[\w.-]*so)", path)
        if not match or (match[1] or "") not in {"", "src", *map(posixpath.dirname, self.scripts)}:
            return False
        module = match[2]
        if module in map(_stem, self.scripts):
            return True
        if module in self._own_modules or re.search(rf"(named|from|module) '?{module}\b", _errors(self.reference)):
            return False
        # A `python -m NAME` that failed without a word shows no sign of having run: the work is to make it.
        has_run = not self.reference.code or bool(self.reference.output.strip())
        if module in _TOOLS_OWN_MODULES or (module in self.commands.programs and has_run):
            return True
        if module in sys.stdlib_module_names and not self._work_imports(module, path):
            return True  # Only the runner can be meant to find it.
        report = self.reference.report
        all_loaded = "ModuleNotFound" not in self.reference.output and not any(
            case.outcome == "broken" for case in (report.cases if report else [])
        )
        is_imported = re.compile(rf"^(from|import) {module}\b", re.M).search
        # What the check's own files imported without an error came from outside the project.
        loaded = self.before.texts({*self.case_files, *self.scripts} if all_loaded else ())
        return any(map(is_imported, (self.sources if module in conventions.INSTALLED else loaded).values()))

    def _work_imports(self, module: str, path: str) -> bool:
        paths = [c.path for c in self.changes if c.path.endswith(".py") and c.path != path]
        texts = self.work.texts(name for name in paths if not conventions.looks_like_test(name))
        return any(re.search(rf"^\s*(from|import) .*\b{module}\b", text, re.M) for text in texts.values())

    @lazy
    def sources(self) -> dict[str, str]:
        """The text of the suite's code, with the command lines under the empty name."""
        paths = [
            path
            for path in self.before.paths
            if path.endswith(conventions.SOURCE) and conventions.looks_like_test(path)
        ]
        wanted = [*self.scripts, *sorted(self.case_files), *sorted(paths)][:_MOST_FILES_READ]
        return self.before.texts(wanted) | {"": self.commands.text}

    @lazy
    def _own_modules(self) -> set[str]:
        return _modules(self.before.paths)

    def _exercises_work(self, text: str, *besides: str) -> bool:
        """Whether this code imports or starts a part of the project other than the files `besides`."""
        others = self._own_modules | _modules(change.path for change in self.changes)
        lines = "\n".join([*_IMPORT.findall(text), *re.findall(r"[\w-]+\.(?:py|[cm]?js|sh)\b", text)])
        others = others.difference(*map(_parts, besides))
        return bool({*re.findall(r"[\w-]+", lines)} & others) or "'..'" in lines.replace("/", "")

    def _importers(self, path: str) -> dict[str, str]:
        stem = _stem(path)
        holders = [name for name in self.before.holding(stem.encode(errors="surrogateescape")) if name != path]
        texts = self.before.texts([name for name in holders if name.endswith(conventions.SOURCE)][:_MOST_FILES_READ])
        word = re.escape(stem)
        imports = re.compile(
            rf"""^\s*(from [\w.]*\b{word} import|(from [\w.]+ )?import [\w., ]*\b{word}\b(?!.*from)|"""
            rf"""(source|\.) .*\b{word}\.)"""
            rf"""|(require\(|import\(|from )\s*["'`][^"'`\n]*/{word}(\.\w+)?["'`]""",
            re.M,
        )
        return {name: text for name, text in texts.items() if imports.search(text)}


def _stem(path: str) -> str:
    return posixpath.basename(re.sub(r"(/(__init__|__main__|index))?\.\w+$", "", path))


def _parts(path: str) -> set[str]:
    return set(posixpath.splitext(path)[0].split("/"))


def _modules(paths: Iterable[str]) -> set[str]:
    """The names by which the project's own code can be imported."""
    code = (path for path in paths if path.endswith(conventions.SOURCE) and not conventions.looks_like_test(path))
    return {part for path in code for part in _parts(path)}


def _errors(run: CheckRun) -> str:
    return "\n".join(re.findall(r".*(?:Error|No module).*", run.output))
