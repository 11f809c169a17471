"""The ignored files that a goal's `carry` names, and the secrets in them."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError

from .commands import git_bytes

_INSTALLED = {".git", "node_modules", "site-packages", "__pycache__"}


def carried_paths(folder: Path, patterns: Iterable[str]) -> list[str]:
    """Return the files and folders in `folder` that the patterns name."""
    globs = [pattern.removeprefix("./").strip("/") for pattern in patterns]
    matches = (path.relative_to(folder) for glob in globs if glob.strip(".") for path in folder.glob(glob))
    return sorted({str(path) for path in matches if ".." not in path.parts})


def carried_secrets(
    repository: Path, base: str | None, patterns: Collection[str], checkouts: Iterable[Path] = ()
) -> list[tuple[str, str]]:
    """Return the name and value of each secret in the carried files and their copies, which may be older.

    What the commit `base` holds already is no secret: a `.env` often starts as a copy of `.env.example`.
    """
    secrets = [
        secret
        for folder in (repository, *checkouts)
        for name in carried_paths(folder, patterns)
        for file in _files(folder / name)
        for secret in _secrets_of(file, file.relative_to(folder), file.stat().st_mtime_ns)
    ]
    public = _committed(repository, base, tuple(value for _, value in secrets)) if secrets and base else set()
    return [(name, value) for name, value in secrets if value not in public]


def _files(path: Path) -> Iterator[Path]:
    """List the regular files at or below `path`, without installed packages."""
    paths = [path]
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - _INSTALLED)
        paths += [Path(parent, name) for name in sorted(names)]
    return filter(os.path.isfile, paths)


@lru_cache(maxsize=4096)
def _secrets_of(file: Path, name: Path, modified: int) -> list[tuple[str, str]]:
    """Return a file's secrets. They are cached until it is modified, since every round asks."""
    # Most goals carry nothing, and its parsers are slow to import.
    from nextleg.orchestrator.config.secret_files import secrets_in

    with suppress(InputError):  # A database or a picture holds no settings.
        return list(secrets_in(name, read_text(file)))
    return []


@lru_cache(maxsize=16)
def _committed(repository: Path, commit: str, values: tuple[str, ...]) -> set[str]:
    """Return the values that a file of the commit holds. One of several lines is looked up by its longest."""
    lines = {value: os.fsencode(max(value.splitlines(), key=len)) for value in values}
    patterns = b"\n".join(set(lines.values()))
    # 128: the user has pruned the commit. Then every value stays a secret.
    matches = git_bytes(repository, "grep", "-IhF", "--no-color", "-f", "-", commit, stdin=patterns, ok=(0, 1, 128))
    return {value for value, line in lines.items() if line in matches}
