"""Make a checkout runnable: copy carried files and installed packages, run `setup`, and point paths at it."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from nextleg.orchestrator.config.home import download_cache
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.carried import carried_paths
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.git.folders import copy, remove
from nextleg.orchestrator.git.store import Store, exact_pattern
from nextleg.orchestrator.git.submodules import with_submodules
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, Shell

from .command_graph import follow_command
from .conventions import SOURCE, is_manifest
from .other_copies import other_clones, python_projects, redirect_all, redirect_installed
from .output import Evidence, cause_of_failure, cut_off_reason, missing_program
from .trees import CheckoutFiles, TreeFiles, stamp, touched

HOOKS = Path(__file__).resolve().with_name("hooks")
SETUP_SECONDS = 1800
CHECK_VARIABLES = {"CI": "true"}
"""Without it, many a test runner watches for changes and never ends."""
# By default these tools name an environment after the checkout's path, where a copy of the checkout cannot find it.
_ENVIRONMENT_IN_CHECKOUT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
_PACKAGE_MANAGER = re.compile(r"\b(npm|yarn|pnpm|bun|pip3?|uv|poetry|pdm|pipenv|cargo|go|bundle|composer|mvn|make)\b")
_MAKES_VENV = re.compile(r"-m +venv|\buv +(venv|sync)|\bvirtualenv\b")
_MAKES_NODE_MODULES = re.compile(r"\b(npm|pnpm|bun) +(ci|i|install)\b|\byarn\b|node_modules")
_SETS_PYTHONPATH = re.compile(
    r"(?:^|[;&|({]|\b(?:env|export|do|then|else) )[ \t@]*(?:\w+=\S* +)*PYTHONPATH(?:=| +:?= *)", re.M
)
# What these make is a copy of the code, which goes stale with any change to it.
_COPIES_CODE = re.compile(
    r"""\bpip3? +install(?:(?!-e\b|--editable)[^\n;&|])* ["']?\.(?![\w/])|--no-editable"""
    r"|\b(run|pnpm|yarn|make|cargo|go|gradlew?) +(build|compile)\b|\bbuild\.(py|sh|[cm]?js)\b|\btsc\b"
)


@dataclass(frozen=True)
class CheckEnvironment:
    """What was added to a checkout to make it runnable, or why that failed."""

    made: set[str] = field(default_factory=set)
    """Every file and folder that is not the tree's."""
    uncommitted: list[str] = field(default_factory=list)
    """The files among them that git does not ignore, and that could be part of the work."""
    failure: str = ""
    output: str = ""
    log: str = ""
    lacks_manifest: bool = False
    """`setup` failed for want of a file that a new project does not have yet."""

    @cached_property
    def roots(self) -> list[str]:
        return sorted(path for path in self.made if path.rpartition("/")[0] not in self.made)


class EnvironmentBuilder:
    def __init__(self, goal: Goal, store: Store, shell: Shell, evidence: Evidence, checkouts: Path) -> None:
        self.goal = goal
        self.store = store
        self.shell = shell
        self.evidence = evidence
        self.checkouts = checkouts
        self.repository = store.repository.resolve()
        self._shared_cache = download_cache(store.source)

    def is_outdated(self, path: Path, built_for: str, tree: str) -> bool:
        """Tell whether the checkout at `path` needs `setup` again to go from one tree to the other."""
        if not self.goal.setup or built_for == tree:
            return False
        commands = follow_command("\n".join(self.goal.setup), CheckoutFiles(path))
        read = {*commands.executed, *commands.given, *commands.makefiles}
        copied = tuple(f"{name}/" for name, programs in commands.given.items() if programs & {"cp", "rsync"})
        changed = (change.path for change in self.store.changes(built_for, tree))
        is_read = any(is_manifest(name) or name in read or name.startswith(copied) for name in changed)
        return is_read or bool(_COPIES_CODE.search(commands.text))

    def build(self, checkout: Checkout, tree: str) -> CheckEnvironment:
        """Set up a checkout that holds `tree`. It holds `tree` afterwards too, whatever `setup` rewrote."""
        path = checkout.path
        copied = [name for name in self._paths_to_copy(path) if not os.path.lexists(path / name)]
        if not (copied or self.goal.setup):
            return CheckEnvironment()
        stamp(since := path.with_name(f"{path.name}.built"))
        for name in copied:
            copy((self.repository / name).resolve(), path / name)
            redirect_installed(path / name, dict.fromkeys(self._clones, path))
        outcome = self._set_up(path, tree) if self.goal.setup else CheckEnvironment()
        files = TreeFiles(self.store, with_submodules(self.store, tree))
        made = {name for name in touched(path, since) if not files.has(name) and name.split("/")[0] != ".git"}
        self.store.ignore(_ignore_patterns(made, path, self._may_be_work))
        empty = [path / name for name in made if name.count("/") < 3 and (path / name).is_dir()]
        uncommitted = checkout.leave_out_new_files()
        checkout.reset(tree)
        for folder in empty:
            folder.mkdir(parents=True, exist_ok=True)
        return replace(outcome, made=made, uncommitted=uncommitted)

    def copy_environment(self, environment: CheckEnvironment, source: Path, checkout: Checkout, tree: str) -> None:
        """Give a checkout that holds `tree` what `setup` made in the one at `source`, to save an install."""
        path, files = checkout.path, TreeFiles(self.store, tree)
        kept = carried_paths(path, self.goal.carry)
        names = [name for name in environment.roots if not (files.has(name) or name in kept)]
        for name in names:
            remove(path / name)
            copy(source / name, path / name)
        copies, moves = [path / name for name in names], {source: path}
        if (theirs := self.shell.scratch(source)) and (own := self.shell.scratch(path)):
            own.clear()
            own.copy_cache(theirs.cache)
            copy(theirs.tmp, own.tmp)
            copies.append(own.tmp)
            moves |= {theirs.tmp: own.tmp, theirs.cache: own.cache, self._shared_cache: own.cache}
        redirect_all(copies, moves)
        checkout.leave_out_new_files()

    def _may_be_work(self, path: str) -> bool:
        """Tell whether a file that `setup` makes is committed once an agent writes it too, as a lock file is."""
        return is_manifest(path) or any(path == os.path.normpath(check.file or "") for check in self.goal.all_checks)

    def _set_up(self, path: Path, tree: str) -> CheckEnvironment:
        """Run `setup`. Only the user's own code may write to the downloads that all runs on this repository share."""
        scratch, is_trusted = self.shell.scratch(path), tree == self.store.base_tree
        if scratch:
            scratch.clear()  # Code under test has been there.
            if not is_trusted:
                scratch.copy_cache(self._shared_cache, for_installing=True)
        access = Access(network=True, cache=self._shared_cache if is_trusted else None)
        outcomes = (self._run_setup(line, path, tree, access) for line in self.goal.setup)
        outcome = next((outcome for outcome in outcomes if outcome.failure), CheckEnvironment())
        if scratch and is_trusted:
            scratch.copy_cache(self._shared_cache)
        return outcome

    def _run_setup(self, line: str, path: Path, tree: str, access: Access) -> CheckEnvironment:
        log = self.evidence.new_log()
        command = Command(self.relocated(line, path), path, log, SETUP_SECONDS, access=access)
        finished = self.shell_for(path, can_install=True).run(command)
        output = self.evidence.clean_log(log, path)
        fault = cut_off_reason(finished, SETUP_SECONDS) or (finished.code and f"exited with code {finished.code}")
        if not fault:
            return CheckEnvironment()
        failed = partial(CheckEnvironment, output=output, log=str(log))
        if finished.sandbox_hint:
            return failed(failure=f"setup (`{line}`) {fault}. {self.evidence.secrets.mask(finished.sandbox_hint)}")
        if program := missing_program(finished.code, output, path):
            return failed(failure=f"setup needs {program}, which is not installed")
        failure = f"setup (`{line}`) {fault}: {cause_of_failure(output)}".removesuffix(": ")
        return failed(failure=failure, lacks_manifest=self._lacks_manifest(line, tree))

    def _lacks_manifest(self, line: str, tree: str) -> bool:
        files = TreeFiles(self.store, tree)
        commands = follow_command(line, files)
        named = [name for name in (*commands.given, *commands.executed) if is_manifest(name) or name.endswith(SOURCE)]
        if any(not name.startswith("/") and not files.has(name) for name in named):
            return True
        if "npm ci" in line and not files.has("package-lock.json"):
            return not files.has("package.json")
        return bool(_PACKAGE_MANAGER.search(line)) and not commands.makefiles and not any(map(is_manifest, files.paths))

    def _paths_to_copy(self, path: Path) -> list[str]:
        """List the carried files, and the user's installed packages unless `setup` makes its own."""
        setup = follow_command("\n".join(self.goal.setup), CheckoutFiles(path)).text
        makers = {True: _MAKES_NODE_MODULES, False: _MAKES_VENV}
        installed = [name for name in self._installed if not makers[name.endswith("node_modules")].search(setup)]
        return sorted({*installed, *carried_paths(self.repository, self.goal.carry)})

    @cached_property
    def _installed(self) -> list[str]:
        untracked = git(self.repository, "ls-files", "-oz", "--directory", env={"GIT_OPTIONAL_LOCKS": "0"})
        names = [name.rstrip("/") for name in untracked.split("\0")[:-1]]
        venvs = [name for name in names if (self.repository / name / "pyvenv.cfg").is_file()]
        return venvs + [name for name in names if name.rpartition("/")[2] == "node_modules"]

    def relocated(self, text: str, path: Path) -> str:
        """Redirect the paths in `text` from the user's checkout to the one at `path`, as far as that has them."""

        def move(use: re.Match[str]) -> str:
            top = (use[1] or "").strip("/")
            is_only_theirs = top and (self.repository / top).exists() and not (path / top).exists()
            return use[0] if is_only_theirs and not self._is_tracked(top) else f"{path}{use[1] or ''}"

        homes = "|".join(re.escape(str(home)) for home in {self.repository, self.store.repository})
        return re.sub(rf"""(?<![\w./-])(?:{homes})(?![\w.-])(/[^/\s'":;]*)?""", move, text)

    def _is_tracked(self, name: str) -> bool:
        return bool(git(self.repository, "ls-tree", "--name-only", "HEAD", "--", name, ok=(0, 128)))

    @cached_property
    def _clones(self) -> list[Path]:
        return [self.repository, *other_clones(self.repository, self.shell)]

    @cached_property
    def _hook_variables(self) -> dict[str, str]:
        """What hooks/own_code.py needs to tell another copy of the project from its dependencies."""
        projects = python_projects(TreeFiles(self.store, self.store.base_tree))
        return {
            "NEXTLEG_CLONES": "\n".join(map(str, self._clones)),
            "NEXTLEG_CHECKOUTS": str(self.checkouts.resolve()),
            "NEXTLEG_PROJECTS": "\n".join(f"{name}={folder}" for name, folder in projects.items()),
        }

    def shell_for(self, path: Path, can_install: bool = False) -> Shell:
        """Return a shell whose commands find the code and the packages of the checkout at `path`, and of no other."""
        inherited = {**os.environ, **self.shell.env}
        names = [name for name in ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV") if name in inherited]
        env: dict[str, str] = {name: self.relocated(inherited[name], path) for name in names}
        programs = [path / ".venv/bin", path / "node_modules/.bin"]
        env["PATH"] = os.pathsep.join([*map(str, programs), env.get("PATH", os.defpath)])
        if (path / ".venv/pyvenv.cfg").is_file():
            env["VIRTUAL_ENV"] = str(path / ".venv")
            if self.shell.sandbox and not (can_install or self.shell.access.network):
                env["UV_NO_SYNC"] = "1"  # `uv run` would rebuild a project that has moved, which takes the network.
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(HOOKS), env.get("PYTHONPATH"))))
        env |= self._hook_variables | {"NEXTLEG_HERE": str(path.resolve())}
        env |= _ENVIRONMENT_IN_CHECKOUT if self.goal.setup else {}
        readable = [*self.shell.access.readable, HOOKS, *self.store.readable, self._shared_cache]
        access = replace(self.shell.access, readable=readable)
        return replace(self.shell, env={**self.shell.env, **env}, access=access)


def with_hooks(text: str) -> str:
    """Add the hooks to each PYTHONPATH that `text` sets, which would otherwise lose them."""
    return _SETS_PYTHONPATH.sub(lambda start: f"{start[0]}{shlex.quote(str(HOOKS))}:", text)


def _ignore_patterns(made: set[str], root: Path, may_be_work: Callable[[str], bool]) -> list[str]:
    """Make ignore rules for what `setup` made. A small folder is not ignored whole: work may belong there too."""

    def top(name: str) -> str:
        return top(parent) if (parent := name.rpartition("/")[0]) in made else name

    roots = {name: top(name) for name in made if "__pycache__" not in name}
    sizes = Counter(roots.values())
    few = (name for name, folder in roots.items() if sizes[folder] <= 20 and not (root / name).is_dir())
    names = {name for name in few if not may_be_work(name)} | {folder for folder, size in sizes.items() if size > 20}
    return sorted(exact_pattern(name) for name in names if "\n" not in name)
