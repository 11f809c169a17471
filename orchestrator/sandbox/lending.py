"""What a goal lends to the sandbox, by `read` or in the user's own commands, and what its hidden checks keep back."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import git

from .credentials import credential_paths, settings_paths
from .toolchains import is_shared, is_system
from .view import is_inside, links_to

# A path may sit inside a word: `--config=/a/b`, `open('/a/b')`.
_PATH = re.compile(r"""(?<![\w./}])(?:~|\$\{?\w+\}?)?/[^\s'"`;|&<>(),:=]+""")
_QUOTED_PATH = re.compile(r"""['"‘](/[^'"’\n]+)""")
_REDIRECT = re.compile(r""">[>|]?\s*[~$/][^\s;|&<>()]*""")
NOT_FILES = (Path("/dev"), Path("/proc"))


def lent_by(goal: Goal, repository: Path, users: Goal | None) -> list[Path]:
    """List the paths that a goal lends. Only `users`, the part that a person wrote, lends by naming a path."""
    read = [repository / _expanded(name) for name in goal.read]
    named = [path for check in users.all_checks for path in paths_named_by(check)] if users else []
    named += [path for line in users.setup for path in paths_in(line)] if users else []
    credentials = [*credential_paths(), *settings_paths()]
    named = [path for path in named if not (is_system(path) or is_shared(path))]
    # A command that names a tracked path is pointed at its own checkout instead.
    named = [path for path in named if not (is_inside(path, credentials) or _is_tracked(path.resolve(), repository))]
    paths = [path for path in dict.fromkeys([*read, *named]) if os.access(path, os.F_OK)]
    paths = [path for path in paths if not is_inside(path, NOT_FILES)]
    # The work under judgement may be checked out, and one of its links could lead anywhere.
    return [path for path in paths if not any(_is_tracked(link, repository) for link in links_to(path))]


def paths_named_by(check: Check) -> list[Path]:
    command = " ".join(filter(None, (check.run, check.fast, check.serve)))
    return [*paths_in(command), *_existing(filter(None, (check.file, check.screenshot)))]


def paths_in(text: str) -> list[Path]:
    """List the absolute paths that a command or a message names, except those that it redirects into."""
    text = _REDIRECT.sub("", text)
    words = [*_PATH.findall(text), *_QUOTED_PATH.findall(text)]
    with suppress(ValueError):
        words += shlex.split(text)
    return _existing(words)


def untracked_virtualenvs(repository: Path) -> list[Path]:
    """List the clone's virtual environments. Their copies need the same interpreters and editable installs."""
    listing = git(repository, "ls-files", "-oz", "--directory", env={"GIT_OPTIONAL_LOCKS": "0"}, ok=(0, 128))
    folders = (repository / name for name in listing.split("\0")[:-1])
    return [folder for folder in folders if os.access(folder / "pyvenv.cfg", os.R_OK)]


def _expanded(word: str) -> str:
    return os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111 - leaves an unknown ~user alone


def _existing(words: Iterable[str]) -> list[Path]:
    paths: list[Path] = []
    for word in dict.fromkeys(words):
        with suppress(OSError, ValueError):
            if (name := _expanded(word)).startswith("/") and name.strip("/"):
                is_pattern = not Path(name).exists()
                paths += Path("/").glob(name.lstrip("/").replace("**", "*")) if is_pattern else [Path(name)]
    return paths


def _is_tracked(path: Path, repository: Path) -> bool:
    top = repository.resolve()
    return path.is_relative_to(top) and bool(git(top, "--literal-pathspecs", "ls-files", "--", str(path), ok=(0, 128)))


def hidden_paths(goal: Goal, repository: Path) -> list[Path]:
    """List the files and folders that hidden checks name, which no agent may read."""
    shown = {path for check in goal.all_checks if not check.hidden for path in named_paths(check, repository)}
    named = {path for check in goal.hidden_checks for path in named_paths(check, repository)}
    return sorted(named - shown)


def named_paths(check: Check, repository: Path) -> list[Path]:
    """List what a check names by an absolute path, other than programs, system folders and the repository."""
    return sorted({path.resolve() for path in paths_named_by(check) if _can_hide(path, repository.resolve())})


def _can_hide(path: Path, repository: Path) -> bool:
    real = path.resolve()
    needed = (repository, Path.home().resolve(), Path(sys.prefix).resolve())
    return not (_is_program(path) or is_needed_by_all(real) or any(place.is_relative_to(real) for place in needed))


def is_needed_by_all(path: Path) -> bool:
    """Tell whether every command needs this path, so that naming it does not make it part of a check."""
    return is_system(path) or is_shared(path) or path.parts[1:2] in (("dev",), ("proc",))


def _is_program(path: Path) -> bool:
    """Tell whether this is an interpreter or a tool, as opposed to the check's own script."""
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    return path.parent.name in ("bin", ".bin", "shims") or shutil.which(path.name) == str(path)
