"""Builds the tree for the baseline tests: the work, with the accepted tree's suite laid over it."""

import posixpath
from dataclasses import dataclass

from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.paths import exact_paths, matching

from . import conventions
from .inventory import leaf
from .mixed_files import with_old_parts
from .reports import RunnerReport
from .runners.registry import runner_of_mixed
from .suite_files import SuiteFiles
from .trees import TreeFiles, as_bytes


@dataclass(frozen=True)
class SuiteChange:
    """What the work did to one check's suite."""

    suite: SuiteFiles
    whole: list[str]
    """Files to put back as they were, or to take away."""
    parts: dict[str, str]
    """Files that are only partly tests, with that part put back."""
    unlocked: list[str]
    is_first: bool
    """The check had no tests and no script yet, so the work's own stand alone."""

    @property
    def paths(self) -> list[str]:
        return sorted([*self.whole, *self.parts])

    def old_tree(self, keep: frozenset[str] = frozenset()) -> str:
        """Make the work's tree with the baseline tests. `keep` are files to leave as the work has them."""
        store, work = self.suite.work.store, self.suite.work
        tree = store.overlay(work.tree, self.suite.before.tree, {*self.whole} - keep)
        parts = {path: text for path, text in self.parts.items() if path not in keep}
        return store.put(tree, {path: ("100755", store.save(as_bytes(text))) for path, text in parts.items()})


def suite_change(suite: SuiteFiles, now: RunnerReport | None, unlocked: list[str], goal: Goal) -> SuiteChange:
    """Sort the work's changes into those that the baseline tests undo and those that stay."""
    whole, parts = [], {}
    for change in suite.changes:
        if suite.covers(change.path):
            # An exact path that the goal lets the work change settles a doubt about data or a script.
            if change.path not in goal.constraints.may_change or _is_plainly_a_test(change.path):
                whole.append(change.path)
        elif suite.check.run and (text := with_old_parts(suite, change.path)) is not None:
            parts[change.path] = text
    # A checkpoint that names src/lib.rs means its code, and not the tests in it.
    inline = {path for path in parts if runner_of_mixed(path, suite.before)}
    planned = exact_paths(path for checkpoint in goal.checkpoints for path in checkpoint.files)
    on_purpose = [*goal.constraints.may_change_checks, *(pattern for pattern in unlocked if pattern not in planned)]
    free = [*matching(unlocked, [p for p in [*whole, *parts] if p not in inline]), *matching(on_purpose, inline)]
    is_first = _had_no_tests(suite, now)
    kept = {*free, *_moved_along(suite, whole, free)}
    if is_first:
        kept |= {path for path in [*whole, *parts] if not _leads_to_the_tests(suite, path)}
    elif whole and not _has_tests(suite.before):
        # A project's first tests replace none, and a check may well ask that there are some.
        kept |= {path for path in whole if _is_among_tests(path) and not conventions.loads_unasked(path)}
    parts = {path: text for path, text in parts.items() if path not in kept}
    return SuiteChange(suite, [path for path in whole if path not in kept], parts, free, is_first)


def _has_tests(tree: TreeFiles) -> bool:
    return any(map(_is_among_tests, tree.paths))


def _is_among_tests(path: str) -> bool:
    return conventions.named_as_test(path) or conventions.in_test_folder(path)


def _is_plainly_a_test(path: str) -> bool:
    return conventions.looks_like_test(path) or conventions.named_as_judge(path) or path.endswith(("akefile", ".ini"))


def _moved_along(suite: SuiteFiles, whole: list[str], free: list[str]) -> list[str]:
    """Unlocked tests may move, so the test files that the work added stay, and the settings that moved with them."""
    gone = {posixpath.basename(c.path) for c in suite.changes if c.status == "deleted" and c.path in free}
    added = [path for path in whole if path not in suite.before.paths]
    if not any(path in suite.before.paths for path in free):
        return []
    return [
        path
        for path in added
        if posixpath.basename(path) in gone
        or (conventions.looks_like_test(path) and conventions.tool_of(path) not in suite.tools)
    ]


def _leads_to_the_tests(suite: SuiteFiles, path: str) -> bool:
    return path in suite.scripts or path in suite.old_commands.makefiles or path in suite.old_commands.npm_scripts


def _had_no_tests(suite: SuiteFiles, now: RunnerReport | None) -> bool:
    if not suite.check.run:
        return False
    before = suite.before
    then = suite.reference.report
    if then and any(case.ran and not case.file for case in then.cases) and not then.runners & {"junit", "summary"}:
        return False
    if now is not None and any(case.file for case in now.cases):
        if then and any(case.file in before.paths for case in then.cases if case.outcome != "deselected"):
            return False
        ran = [case for case in now.cases if case.outcome != "deselected" and case.file in before.paths]
        texts = before.texts({case.file for case in ran})
        return not any(case.id == case.file or leaf(case.id) in texts.get(case.file, "") for case in ran)
    named = [path for path in [*suite.commands.executed, *suite.commands.given] if _could_judge(suite, path)]
    if named:
        return not any(map(before.has, named)) and not suite.scripts
    expects_tests = bool(now or suite.commands.runners or suite.old_commands.lacks_target)
    return expects_tests and not suite.scripts and not _has_tests(before)


def _could_judge(suite: SuiteFiles, path: str) -> bool:
    if path in suite.commands.executed:
        return not path.startswith("/") and (conventions.looks_like_test(path) or conventions.named_as_judge(path))
    return (
        bool(suite.commands.given[path] & conventions.RUNNERS)
        and conventions.named_as_test(path)
        and suite.work.has(path)
    )
