"""Confine a command to its own checkout."""

import errno
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.text import one_line

from . import bubblewrap, seatbelt
from .credentials import credential_paths, is_dotenv, pointed_at, project_secrets, settings_paths, without_credentials
from .lending import NOT_FILES, lent_by, paths_in, untracked_virtualenvs
from .scratch import OWN_TMP, Scratch, installed_in_cache
from .toolchains import Toolchains, importable_from, is_shared, is_system, system_folders
from .view import View, is_inside

Env = dict[str, str]

_HIDES = "The sandbox hides {path}. If commands need it, list it under `read` in the goal."
_NOT_THERE = re.compile(
    r"no such file|not found|not exist|doesn't exist|(cannot|can't|could not|couldn't|unable to|failed to) "
    r"(open|find|read|load|access|stat|cd)|ENOENT|not permitted|permission denied",
    re.I,
)
_ON_MACOS = sys.platform == "darwin"
_INSTALL = "Install bubblewrap (`sudo apt-get install bubblewrap`, or `sudo dnf install bubblewrap`)"
_ALLOW = (
    "Allow user namespaces (on Ubuntu, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; "
    "in a container, its seccomp and AppArmor profiles decide)"
)


@dataclass(frozen=True)
class Access:
    """What a command gets beyond reading the system and its toolchains, and writing its working directory."""

    network: bool = False
    readable: Sequence[Path] = ()
    """Paths to show. A program comes with its toolchain, and what is hidden inside a folder stays hidden."""
    writable: Sequence[Path] = ()
    secrets: Sequence[str] = ()
    """Names of secret-looking variables that it may see, and with them the files that they point at."""
    lent: Sequence[Path] = ()
    """What the goal lends. Like `readable`, but it cannot lift what `Sandbox.hidden` names."""
    cache: Path | None = None
    """A folder for the package managers' caches, in place of the checkout's own."""


def goal_access(goal: Goal, repository: Path, users: Goal | None) -> Access:
    """Return what a goal grants to every command. `users` is the goal as far as a person wrote it."""
    return Access(network=goal.network, secrets=goal.env, lent=lent_by(goal, repository, users))


@dataclass(frozen=True)
class Confined:
    argv: list[str]
    env: dict[str, str]
    view: View


@dataclass(frozen=True)
class Sandbox:
    hidden: Sequence[Path] = ()
    """What stays hidden inside a lent folder: the state directory, the goal file, the files of hidden checks."""
    readable: Sequence[Path] = ()
    """What every command may read, even inside a hidden folder."""
    clone: Path | None = None
    """The user's own checkout. Wherever it lies, only the parts that are lent by name can be read."""
    notify: Callable[[str], object] = lambda text: None
    """Tells the user that a command failed on a hidden path."""

    def scratch(self, folder: Path, cache: Path | None = None) -> Scratch:
        return Scratch(folder, short_tmp=_ON_MACOS, shared_cache=cache)

    def confine(
        self, argv: Sequence[str], cwd: Path, access: Access, scratch: Scratch, inherited: Env, own: Env
    ) -> Confined:
        """Wrap a command in the sandbox. Its `own` variables win.

        Raises `OSError` if its program is not there, as starting it would without a sandbox.
        """
        program = _find_program(argv[0], cwd, inherited | own)
        # nextleg and the user name programs. A model's line goes to a shell, and a model writes only under `cwd`.
        named = [path] if (path := Path(argv[0])).is_absolute() and not path.is_relative_to(cwd) else []
        view = self.view(access, self._without_hidden(named))
        scratch.make(cwd, view.replaced)
        view.set("write", [cwd, *access.writable, scratch.cache])
        if view.right_to(program) == "hidden":
            raise FileNotFoundError(errno.ENOENT, _HIDES.format(path=program), argv[0])
        env = inherited | scratch.environment | {"TMPDIR": str(bubblewrap.TMP / OWN_TMP)} | own
        if _ON_MACOS:
            env = seatbelt.environment(view, scratch, env)
            return Confined([*seatbelt.arguments(view, access.network), *argv], env, view)
        words = bubblewrap.arguments(view, access.network, scratch)
        return Confined([*words, "--chdir", str(cwd.resolve()), "--", *argv], env, view)

    def explain(self, view: View, output: str) -> list[str]:
        """Return a line for each hidden path that a failed command complains of, with the remedy."""
        # A pattern stands for its folder. Expanded, it would let a model have any folder listed.
        errors = [re.sub(r"[*?[]", " ", line) for line in output.splitlines() if _NOT_THERE.search(line)]
        paths = [path for line in errors[-100:] for path in paths_in(line)]
        reals = [
            path.resolve() for path in paths if not (is_shared(path) or is_inside(path, [*self.hidden, *NOT_FILES]))
        ]
        hidden = [path for path in dict.fromkeys(reals) if view.right_to(path) == "hidden"]
        lines = [_HIDES.format(path=path) for path in hidden if path not in view.replaced][:3]
        for line in lines:
            self.notify(line)
        return lines

    def view(self, access: Access, programs: Sequence[Path] = ()) -> View:
        """Work out what a command with this access can read. For one path, each step overrides those before it."""
        readable = [*self.readable, *access.readable, *(path for name in access.secrets for path in pointed_at(name))]
        readable = [path for named in readable for path in _with_alternates(named) if not is_shared(path)]
        granted = [*access.lent, *readable]
        tools = Toolchains()
        tools.add([*programs, *granted])
        closed = [*self.hidden, *filter(None, [self.clone])]
        sources = {*self.toolchains.sources, *tools.sources}
        # The project's own code comes from the checkout. Python drops an editable install whose folder is missing.
        relocated = {path for path in sources if is_inside(path, closed) and path.name != "site-packages"}
        code = [path for source in sources - relocated for path in importable_from(source)]
        secrets = [secret for folder in self._without_hidden({*code, *granted}) for secret in project_secrets(folder)]

        view = self._base.copy()
        view.empty = {path.resolve() for path in (*relocated, Path.home(), Path("/var/tmp")) if path.is_dir()}
        view.set("read", self._without_hidden([*tools.paths, *code]))
        view.set("hidden", [*credential_paths(access.secrets), *closed, *bubblewrap.open_sockets()])
        view.set("read", settings := settings_paths())
        _remove_secrets(view, [*settings, *self._without_hidden(secrets)])
        view.set("read", access.lent)
        view.set("hidden", [*self.hidden, bubblewrap.TMP])
        view.set("read", readable)
        return view

    def _without_hidden(self, paths: Iterable[Path]) -> list[Path]:
        """Drop the paths that lie in a hidden folder."""
        return [path for path in paths if not is_inside(path, self.hidden)]

    @cached_property
    def toolchains(self) -> Toolchains:
        """What the user's environment leads to. Finding that takes a look at each program on PATH."""
        tools = Toolchains()
        tools.add_environment()
        tools.add(untracked_virtualenvs(self.clone) if self.clone else [])
        return tools

    @cached_property
    def _base(self) -> View:
        """What every command can read."""
        view, tools = View(), self._without_hidden(path for path in self.toolchains.paths if not is_system(path))
        view.set("read", [*system_folders(), *tools, *installed_in_cache(), Path("/etc/resolv.conf")])
        # A folder on PATH may be part of a project.
        _remove_secrets(view, [secret for folder in tools for secret in project_secrets(folder, most=20)])
        return view


def _remove_secrets(view: View, files: Iterable[Path]) -> None:
    """Hide each .env file, and replace each settings file that holds a secret by a copy without it."""
    for path in files:
        with suppress(OSError):
            if is_dotenv(path.name):
                view.set("hidden", [path])
            elif (cleaned := without_credentials(content := path.read_bytes())) != content:
                view.replace(path, cleaned)


def _with_alternates(path: Path) -> list[Path]:
    """Return a path, and if it is a git object store, those that it borrows from (`git clone --reference`)."""
    stores = [path]
    for folder in islice(stores, 20):
        with suppress(OSError):
            lines = (folder / "info/alternates").read_bytes().splitlines() if folder.name == "objects" else []
            stores += [folder / os.fsdecode(line) for line in lines if line.endswith(b"objects")]
    return stores


def _find_program(name: str, cwd: Path, env: Mapping[str, str]) -> Path:
    places = [cwd / name] if "/" in name else [cwd / folder / name for folder in os.get_exec_path(env)]
    if program := next((place for place in places if shutil.which(place)), None):
        return program.resolve()
    code = errno.EACCES if any(map(os.path.exists, places)) else errno.ENOENT
    raise OSError(code, os.strerror(code), name)


def sandbox_fault() -> str | None:
    """Say why commands cannot be confined on this machine, with the remedy. None if they can."""
    program = shutil.which("sandbox-exec" if _ON_MACOS else "bwrap")
    if program is None:
        return f"No sandbox is installed. {'Put /usr/bin on PATH' if _ON_MACOS else _INSTALL}"
    if message := _probe(program):
        remedy = "Start nextleg outside any other sandbox" if _ON_MACOS else _ALLOW
        return f"The sandbox does not work here ({message}). {remedy}"
    return None


@cache
def _probe(program: str) -> str:
    view = View()
    view.set("read", system_folders())
    words = (seatbelt if _ON_MACOS else bubblewrap).arguments(view, False)
    try:
        done = subprocess.run([program, *words[1:], "/bin/sh", "-c", ":"], capture_output=True, timeout=60, cwd="/")
    except (OSError, subprocess.TimeoutExpired) as error:
        return one_line(str(error))
    return (one_line(done.stderr.decode(errors="replace")) or f"exit {done.returncode}") if done.returncode else ""


def use_sandbox(mode: str, *, has_model: bool) -> bool:
    """Decide whether to confine commands. Refuse to give a model a shell with no sandbox, unless told to."""
    if mode == "off":
        return False
    fault = sandbox_fault()
    if fault and (mode == "on" or has_model):
        raise InputError(f"{fault}, or pass --sandbox off to let commands run with all your rights.")
    return not fault
