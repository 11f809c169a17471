"""Find the other copies of a project that a check could load, and point a copied environment at its own checkout."""

import os
import re
import subprocess
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.sandbox.lending import untracked_virtualenvs
from nextleg.orchestrator.sandbox.sandbox import Sandbox
from nextleg.orchestrator.sandbox.shell import Shell
from nextleg.orchestrator.sandbox.toolchains import Toolchains, importable_from

from .conventions import in_test_folder
from .trees import TreeFiles

_NAME_IN_SETUP = re.compile(r"""(?:^\s*|setup\(\s*)name\s*=\s*["']?([\w.-]+)""", re.M)
_MOST_PROJECTS = 100


def other_clones(repository: Path, shell: Shell) -> list[Path]:
    """List the other worktrees and clones of this project that the user's Python environments import from."""
    tools = Toolchains()
    tools.add([*untracked_virtualenvs(repository), *shell.access.lent])
    sources = tools.sources | (shell.sandbox or Sandbox()).toolchains.sources
    clones = set()
    for source in (path.resolve() for path in sources if path.name != "site-packages"):
        clone = next((folder for folder in (source, *source.parents) if os.path.lexists(folder / ".git")), repository)
        if clone == repository:
            continue
        # Two projects that began as one template share a history, but no module.
        shares_module = any((repository / module.relative_to(clone)).exists() for module in importable_from(source))
        if shares_module and _first_commits(clone) & _first_commits(repository):
            clones.add(clone)
    return sorted(clones)


def _first_commits(clone: Path) -> set[str]:
    return set(git(clone, "rev-list", "--max-parents=0", "HEAD", ok=(0, 128)).split())


def python_projects(files: TreeFiles) -> dict[str, str]:
    """Map the name of each Python distribution in a tree, as an installer spells it, to its folder."""
    manifests = [path for path in files.paths if re.search(r"(^|/)(pyproject\.toml|setup\.(py|cfg))$", path)]
    manifests = sorted((path for path in manifests if not in_test_folder(path)), key=len)[:_MOST_PROJECTS]
    names = {path: _project_name(path, text) for path, text in files.texts(manifests).items()}
    return {re.sub(r"\W+", "_", name).lower(): str(PurePosixPath(path).parent) for path, name in names.items() if name}


def _project_name(path: str, text: str) -> str:
    if not path.endswith(".toml"):
        return found[1] if (found := _NAME_IN_SETUP.search(text)) else ""
    with suppress(tomllib.TOMLDecodeError, KeyError, TypeError):
        tables = tomllib.loads(text)
        return str((tables.get("project") or tables["tool"]["poetry"])["name"])
    return ""


def redirect_installed(folder: Path, moves: Mapping[Path, Path]) -> None:
    """Point a copy of the user's .venv or node_modules at a checkout: its scripts, editable installs and links.

    Other files are left alone, since a path such as /app also occurs in packages that mean something else by it.
    """
    pointers = ("*.pth", "*.egg-link", "__editable__*.py", "_editable*.py")
    if (folder / "pyvenv.cfg").is_file():
        _redirect_texts(folder.glob("bin/*"), moves)
        _redirect_texts((file for name in pointers for file in folder.glob(f"lib/*/site-packages/{name}")), moves)
    elif folder.name == "node_modules":
        _redirect_links([*folder.glob("*"), *folder.glob("@*/*")], moves)


def redirect_all(paths: list[Path], moves: Mapping[Path, Path]) -> None:
    """Point every text file and link under `paths` from the old places to the new ones."""
    folders = [path for path in paths if not path.is_symlink()]
    patterns = [word for old in moves for word in ("-e", str(old))]
    if folders:
        _redirect_texts(_printed_paths(["grep", "-rlIF", "--null", "-Dskip", *patterns, *folders]), moves)
    if paths:
        _redirect_links(_printed_paths(["find", *paths, "-type", "l", "-lname", "/*", "-print0"]), moves)


def _printed_paths(command: list[str | Path]) -> list[Path]:
    printed = subprocess.run(command, capture_output=True, env={**os.environ, "LC_ALL": "C"}).stdout
    return [Path(name) for name in os.fsdecode(printed).split("\0")[:-1]]


def _redirect_texts(files: Iterable[Path], moves: Mapping[Path, Path]) -> None:
    for file in files:
        with suppress(OSError):
            content = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
            if b"\0" not in content and (moved := _moved(content, moves)) != content:
                file.write_bytes(moved)


def _redirect_links(links: Iterable[Path], moves: Mapping[Path, Path]) -> None:
    for link in filter(Path.is_symlink, links):
        target = Path(os.fsdecode(_moved(bytes(link.readlink()), moves)))
        with suppress(OSError):
            if target != link.readlink() and os.path.lexists(target):
                link.unlink()
                link.symlink_to(target)


def _moved(content: bytes, moves: Mapping[Path, Path]) -> bytes:
    places = {bytes(old): bytes(new) for old, new in moves.items()}
    longest_first = b"|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(b"(?:%s)(?![\\w.-])" % longest_first, lambda old: places[old[0]], content)
