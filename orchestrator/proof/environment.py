"""Make a checkout runnable: copy carried files and installed packages, run `setup`, and point paths at it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.carried import carried_paths
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.git.submodules import with_submodules
from nextleg.orchestrator.sandbox.sandbox import Access, hidden_path_in
from nextleg.orchestrator.sandbox.shell import Command, Shell

from .command_graph import follow_command
from .conventions import SOURCE, is_manifest
from .output import Evidence, cut_off_reason, missing_program
from .trees import CheckoutFiles, TreeFiles, stamp, touched

HOOKS = Path(__file__).resolve().with_name("hooks")
SETUP_SECONDS = 1800
_PACKAGE_MANAGER = re.compile(r"\b(npm|yarn|pnpm|bun|pip3?|uv|poetry|pdm|pipenv|cargo|go|bundle|composer|mvn|make)\b")
_MAKES_VENV = re.compile(r"-m +venv|\buv +(venv|sync)|\bvirtualenv\b")
_MAKES_NODE_MODULES = re.compile(r"\b(npm|pnpm|bun) +(ci|i|install)\b|\byarn\b|node_modules")
_SETS_PYTHONPATH = re.compile(
    r"(?:^|[;&|({]|\b(?:env|export|do|then|else) )[ \t@]*(?:\w+=\S* +)*PYTHONPATH(?:=| +:?= *)", re.M
)
# What these make is a copy of the code, which goes stale with any change to it.
_COPIES_CODE = re.compile(
    r"""\bpip3? +install(?:(?!-e\b|--editable)[^\n;&|])* ["']?\.(?![\w/])|\brun +build\b|\btsc\b"""
)


@dataclass(frozen=True)
class CheckEnvironment:
    """What was added to a checkout to make it runnable, or why that failed."""

    made: set[str] = field(default_factory=set)
    """Every file and folder that is not the tree's."""
    failure: str = ""
    output: str = ""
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

    def is_outdated(self, path: Path, built_for: str, tree: str) -> bool:
        """Tell whether the checkout at `path` needs `setup` again to go from one tree to the other."""
        if not self.goal.setup or built_for == tree:
            return False
        commands = follow_command("\n".join(self.goal.setup), CheckoutFiles(path))
        read = {*commands.executed, *commands.given, *commands.makefiles}
        changes = self.store.changes(built_for, tree)
        return bool(_COPIES_CODE.search(commands.text)) or any(is_manifest(c.path) or c.path in read for c in changes)

    def build(self, checkout: Checkout, tree: str) -> CheckEnvironment:
        """Set up a checkout that holds `tree`. It holds `tree` afterwards too, whatever `setup` rewrote."""
        copied = [name for name in self._paths_to_copy(checkout.path) if not os.path.lexists(checkout.path / name)]
        if not (copied or self.goal.setup):
            return CheckEnvironment()
        since = checkout.path.with_name(f"{checkout.path.name}.built")
        stamp(since)
        for name in copied:
            _copy(self.repository / name, checkout.path / name)
            if (checkout.path / name / "pyvenv.cfg").is_file():
                _relocate_venv(checkout.path / name, self.repository, checkout.path)
        outcome = self._set_up(checkout.path, tree)
        files = TreeFiles(self.store, with_submodules(self.store, tree))
        made = {name for name in touched(checkout.path, since) if not files.has(name) and name.split("/")[0] != ".git"}
        self.store.ignore(_ignore_patterns(made, checkout.path))
        empty = [checkout.path / name for name in made if name.count("/") < 3 and (checkout.path / name).is_dir()]
        checkout.reset(tree)
        for folder in empty:
            folder.mkdir(parents=True, exist_ok=True)
        return replace(outcome, made=made)

    def _set_up(self, path: Path, tree: str) -> CheckEnvironment:
        for line in self.goal.setup:
            log = self.evidence.new_log()
            command = Command(self.relocated(line, path), path, log, SETUP_SECONDS, access=Access(network=True))
            finished = self.shell_for(path).run(command)
            output = self.evidence.clean_log(log, path)
            if fault := cut_off_reason(finished, SETUP_SECONDS) or (
                finished.code and f"exited with code {finished.code}"
            ):
                if hidden := hidden_path_in(output):
                    return CheckEnvironment(failure=f"setup (`{line}`) {fault}. {hidden}", output=output)
                if program := missing_program(finished.code, output, path):
                    return CheckEnvironment(failure=f"setup needs {program}, which is not installed", output=output)
                failure = f"setup (`{line}`) {fault}: {one_line(output[-300:])}"
                return CheckEnvironment(failure=failure, output=output, lacks_manifest=self._lacks_manifest(line, tree))
        return CheckEnvironment()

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

    def shell_for(self, path: Path) -> Shell:
        """Return a shell whose commands find the code and the packages of the checkout at `path`, and of no other."""
        inherited = {**os.environ, **self.shell.env}
        names = [name for name in ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV") if name in inherited]
        env: dict[str, str] = {name: self.relocated(inherited[name], path) for name in names}
        programs = [path / ".venv/bin", path / "node_modules/.bin"]
        env["PATH"] = os.pathsep.join([*map(str, programs), env.get("PATH", os.defpath)])
        if (path / ".venv/pyvenv.cfg").is_file():
            env["VIRTUAL_ENV"] = str(path / ".venv")
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(HOOKS), env.get("PYTHONPATH"))))
        places = {"HERE": path, "REPOSITORY": self.repository, "CHECKOUTS": self.checkouts}
        env |= {f"NEXTLEG_{name}": str(place.resolve()) for name, place in places.items()}
        access = replace(self.shell.access, readable=[*self.shell.access.readable, HOOKS, *self.store.readable])
        return replace(self.shell, env={**self.shell.env, **env}, access=access)


def with_hooks(text: str) -> str:
    """Add the hooks to each PYTHONPATH that `text` sets, which would otherwise lose them."""
    return _SETS_PYTHONPATH.sub(lambda start: f"{start[0]}{shlex.quote(str(HOOKS))}:", text)


def _copy(source: Path, target: Path) -> None:
    """Copy, and never link, so that the user's files are never written to. Blocks are shared where the disk can."""
    target.parent.mkdir(parents=True, exist_ok=True)
    share = "-c" if sys.platform == "darwin" else "--reflink=auto"
    if subprocess.run(["cp", "-a", share, source.resolve(), target], capture_output=True).returncode:
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        elif source.exists():
            shutil.copy2(source, target)


def _relocate_venv(venv: Path, old: Path, new: Path) -> None:
    """Rewrite the absolute paths in a copied virtual environment's scripts and editable installs."""
    pointers = ("*.pth", "*.egg-link", "__editable__*.py", "_editable*.py")
    files = [*venv.glob("bin/*"), *(file for name in pointers for file in venv.glob(f"lib/*/site-packages/{name}"))]
    for file in files:
        if file.is_file() and not file.is_symlink() and file.stat().st_size < 2**16:
            content = file.read_bytes()
            if os.fsencode(old) in content and b"\0" not in content:
                file.write_bytes(re.sub(re.escape(bytes(old)) + rb"(?![\w.-])", lambda _: bytes(new), content))


def _ignore_patterns(made: set[str], root: Path) -> list[str]:
    """Make ignore rules for what `setup` made. A small folder is not ignored whole: work may belong there too."""

    def top(name: str) -> str:
        return top(parent) if (parent := name.rpartition("/")[0]) in made else name

    roots = {name: top(name) for name in made if "__pycache__" not in name}
    sizes = Counter(roots.values())
    few = (name for name, folder in roots.items() if sizes[folder] <= 20 and not (root / name).is_dir())
    names = {*few, *(folder for folder, size in sizes.items() if size > 20)}
    return sorted("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name) for name in names if "\n" not in name)
