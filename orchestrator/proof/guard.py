"""The gates that need only the diff. Nothing is run here."""

import os
import posixpath
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..contract.evidence import Change, Problem
from ..contract.goal import Goal
from ..contract.paths import matching
from ..contract.secrets import Secrets
from ..workspace.checkout import CONFLICT_MARK
from ..workspace.store import Store
from .hidden import is_system
from .names import SOURCE
from .trees import Files, listed

_CONFLICT = re.compile(b"^" + re.escape(CONFLICT_MARK.encode()), re.M)
_LINK_TARGET = re.compile(rb"(/|[^\n]{0,500}\.\./)[^\n]{0,1000}")
_QUOTED_PATH = re.compile(rb"""["'](/[^"'\n]{2,500})["']""")


class Guarded(NamedTuple):
    tree: str
    """The work without its changes to protected files, without carried files, and with secrets masked."""
    problems: list[Problem]
    unlisted: list[Change]


def guard(store: Store, goal: Goal, secrets: Secrets, before: str, tree: str, files: list[str]) -> Guarded:
    """Hold the work from `before` to `tree` to the goal's constraints. `files` are the checkpoint's patterns."""
    changes = store.changes(before, tree)
    problems = []
    carried = matching(goal.carry, (change.path for change in changes if change.status == "added"))
    if protected := matching(goal.constraints.protected, (change.path for change in changes)):
        text = f"Protected files never change, so the change to {listed(protected)} was set aside."
        problems.append(Problem(kind="protected", text=text, paths=protected))
    tree = store.overlay(tree, before, [*carried, *protected])

    written = store.read_all(tree, [c.path for c in store.changes(before, tree) if c.status != "deleted"])
    if masked := _masked(store, secrets, before, written):
        modes = store.entries(tree)
        tree = store.edit(tree, {path: (modes[path][0], store.save(text)) for path, text in masked.items()})
        text = f"The value of a secret was written to {listed(masked)}, and is masked. Read it from the environment."
        problems.append(Problem(kind="secret", text=text, paths=list(masked)))
    if conflicts := _conflicts(store, before, written):
        text = f"Conflict marks are left in {listed(conflicts)}. Merge both sides and remove the marks."
        problems.append(Problem(kind="conflict", text=text, paths=conflicts))

    if leaning := _leaning_outside(store, tree, written):
        text = f"{listed(leaning)} would depend on a file outside the repository, which no commit holds. Bring it in."
        problems.append(Problem(kind="unproved", text=text, paths=leaning))

    changes = store.changes(before, tree)
    if (limit := goal.constraints.max_diff_lines) and (lines := sum(change.lines for change in changes)) > limit:
        largest = [change.path for change in sorted(changes, key=lambda change: -change.lines)]
        text = f"The diff has {lines:,} lines, over the limit of {limit:,}. The largest are {listed(largest, 3)}."
        problems.append(Problem(kind="diff-size", text=text))
    return Guarded(tree, problems, _outside(changes, files, goal.constraints.may_change))


def _outside(changes: list[Change], *bounds: list[str]) -> list[Change]:
    inside = {change.path for change in changes}
    for patterns in filter(None, bounds):
        inside = set(matching(patterns, inside))
    return [change for change in changes if change.path not in inside]


def _masked(store: Store, secrets: Secrets, before: str, written: dict[str, bytes]) -> dict[str, bytes]:
    masked: dict[str, bytes] = {}
    for name, text in secrets.values.items():
        value = os.fsencode(text)
        holders = [path for path, content in written.items() if value in content]
        # A value that the repository holds already, such as the password "postgres", is not the work's leak.
        if holders and not Files(store, before).holding(max(value.splitlines(), key=len)):
            for path in holders:
                masked[path] = masked.get(path, written[path]).replace(value, f"[secret:{name}]".encode())
    return masked


def _leaning_outside(store: Store, tree: str, written: dict[str, bytes]) -> list[str]:
    """Links that lead out, and code that names other code which was written elsewhere during this run."""
    targets = {path: os.fsdecode(text) for path, text in written.items() if _LINK_TARGET.fullmatch(text)}
    ends = {path: posixpath.normpath(posixpath.join(posixpath.dirname(path), to)) for path, to in targets.items()}
    leaving = [path for path, end in ends.items() if end.startswith(("/", "../")) and not is_system(Path(end))]
    modes = store.entries(tree) if leaving else {}
    began = (store.path / "ready").stat().st_mtime
    code = {path: {*_QUOTED_PATH.findall(text)} for path, text in written.items() if path.endswith(SOURCE)}
    naming = [path for path, named in code.items() if any(_is_new_code(Path(os.fsdecode(n)), began) for n in named)]
    return sorted({*naming, *(path for path in leaving if modes[path][0] == "120000")})


def _is_new_code(place: Path, since: float) -> bool:
    try:
        files = [] if is_system(place) else list(islice(place.iterdir(), 100)) if place.is_dir() else [place]
        return any(file.name.endswith(SOURCE) and file.stat().st_mtime > since for file in files)
    except (OSError, ValueError):
        return False


def _conflicts(store: Store, before: str, written: dict[str, bytes]) -> list[str]:
    marks = {path: count for path, content in written.items() if (count := len(_CONFLICT.findall(content)))}
    earlier = store.read_all(before, marks)
    return [path for path, count in marks.items() if count > len(_CONFLICT.findall(earlier.get(path, b"")))]
