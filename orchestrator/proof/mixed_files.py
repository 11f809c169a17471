"""Restores the test parts of files that are also work: a manifest's test settings, a module's own tests."""

import ast
import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

import tomli_w

from .command_graph import workspace_manifest
from .conventions import JAVASCRIPT, is_manifest
from .manifests import read_json, read_toml, restored, table, workspaces
from .runners.protocol import Runner
from .runners.registry import runner_of_mixed
from .suite_files import SuiteFiles

_SECTION = re.compile(r"^\[(?:tool:)?(\w+)[^\n]*\n?(?:(?!\[)[^\n]+\n?|\n)*", re.M)
_Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def with_old_parts(suite: SuiteFiles, path: str) -> str | None:
    """Return the work's file with its test parts as they were. None if it has none, or they have not changed."""
    if suite.runs_code and (runner := runner_of_mixed(path, suite.before, suite.work)):
        return _by_runner(runner, suite, path)
    name = posixpath.basename(path)
    tests_itself = path in suite.commands.executed or path in suite.case_files or path in suite.commands.given
    if name not in ("package.json", "pyproject.toml", "setup.cfg") and not (tests_itself and suite.runs_code):
        return None
    old, new = suite.before.text(path) or "", suite.work.text(path)
    if name == "package.json":
        return _package(old, new or "", suite, path)
    if name == "pyproject.toml":
        return _pyproject(old, new or "", suite.tools)
    if name == "setup.cfg":
        return _ini(old, new or "", suite.tools)
    if new is not None and path.endswith(".py"):
        return _python(old, new, suite.commands.executed.get(path) is False or path in suite.case_files, suite)
    if new is not None and path.endswith(JAVASCRIPT) and suite.commands.executed.get(path) is False:
        lost = [line for line in re.findall(r"^(?:  )?assert[.(].*\);?$", old, re.M) if line not in new.splitlines()]
        return "\n;".join([new, *lost]) if lost else None
    return None


def _by_runner(runner: Runner, suite: SuiteFiles, path: str) -> str | None:
    old, new = suite.before.text(path), suite.work.text(path)
    if old is None and is_manifest(path):
        return None  # The settings of a new package hide no accepted test.
    merged = runner.with_tests(path, new or "", old or "")
    return None if merged == (new or "") else old if new is None else merged


def _package(old_text: str, new_text: str, suite: SuiteFiles, path: str) -> str | None:
    old, new = read_json(old_text), read_json(new_text)
    tools, scripts = suite.tools, suite.old_commands.npm_scripts.get(path, set())
    keys = tools | {f"{tool}{suffix}" for tool in tools for suffix in ("Config", "Ignore")}
    merged = restored(old, new, keys | {"config"} if scripts else keys)
    if scripts:
        merged["scripts"] = restored(table(old, "scripts"), table(new, "scripts"), scripts)
    if path in suite.old_commands.workspace_roots and _drops_a_workspace(suite, path, old, new):
        merged["workspaces"] = old["workspaces"]
    # An alias decides which file the tests examine. It may follow that file when it moves, and not otherwise.
    for alias, target in table(old, "imports").items() if suite.runs_code else ():
        file = posixpath.normpath(posixpath.join(posixpath.dirname(path), str(target)))
        is_redirected = table(new, "imports").get(alias) != target and suite.work.has(file)
        if is_redirected and any(alias in text for text in suite.sources.values()):
            merged["imports"] = table(merged, "imports") | {alias: target}
    return None if merged == new else json.dumps(merged, indent=2) + "\n"


def _drops_a_workspace(suite: SuiteFiles, path: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether the work unlists a workspace that is still there, and whose script the check ran."""
    was, now = (
        {member for each in workspaces(package) for member in suite.work.glob(workspace_manifest(path, each))}
        for package in (old, new)
    )
    return bool((was - now) & suite.old_commands.npm_scripts.keys())


def _pyproject(old_text: str, new_text: str, tools: set[str]) -> str | None:
    old, new = read_toml(old_text), read_toml(new_text)
    tables = restored(table(old, "tool"), table(new, "tool"), tools)
    return None if tables == table(new, "tool") else tomli_w.dumps(new | {"tool": tables})


def _ini(old: str, new: str, tools: set[str]) -> str | None:
    was, now = ([part[0].strip() for part in _SECTION.finditer(text) if part[1] in tools] for text in (old, new))
    rest = _SECTION.sub(lambda part: "" if part[1] in tools else part[0], new)
    return None if was == now else "\n".join([rest, *was, ""])


def _python(old_text: str, new_text: str, is_run: bool, suite: SuiteFiles) -> str | None:
    try:
        old, new = ast.parse(old_text), ast.parse(new_text)
    except (SyntaxError, ValueError, RecursionError):
        return None
    as_written = ast.dump(new)
    if "doctest" in suite.commands.text + old_text or suite.case_files:
        _restore_doctests(old, new)
    if is_run and (own_tests := [statement for statement in old.body if _is_test(statement, old)]):
        names = {getattr(statement, "name", None) for statement in own_tests} - {None}
        new.body = [s for s in new.body if not _is_test(s, new) and getattr(s, "name", None) not in names] + own_tests
    return None if ast.dump(new) == as_written else ast.unparse(new) + "\n"


def _is_test(statement: ast.stmt, module: ast.Module) -> bool:
    """Whether this is an assertion outside any function, a test, or the main block of a module that has these."""
    text = ast.unparse(statement)
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return bool(re.match(r"(?i)_?(self_?)?test|check$", statement.name)) and "assert" in text
    if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
        return bool(re.search("assert|doctest|unittest", text)) or any(
            _is_test(other, module) for other in module.body if not isinstance(other, ast.If)
        )
    return any(isinstance(node, ast.Assert) for node in ast.walk(statement)) or bool(
        re.match(r"(check|test\w*)\(", text)
    )


def _restore_doctests(old: ast.Module, new: ast.Module) -> None:
    places = dict(_documented(new, ""))
    for name, node in _documented(old, ""):
        docstring, place = ast.get_docstring(node, clean=False), places.get(name)
        if docstring and ">>>" in docstring and place:
            present = ast.get_docstring(place, clean=False)
            if _examples(present or "") != _examples(docstring):
                place.body[: present is not None] = [ast.Expr(ast.Constant(docstring))]


def _examples(docstring: str) -> list[str]:
    return [" ".join(block.split()) for block in re.findall(r">>>.*(?:\n.*\S.*)*", docstring)]


def _documented(node: _Documented, name: str) -> Iterator[tuple[str, _Documented]]:
    yield name, node
    for child in node.body:
        if isinstance(child, _Documented):
            yield from _documented(child, f"{name}.{getattr(child, 'name', '')}")
