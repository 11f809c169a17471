"""Gitignore-style patterns over the paths of a repository."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec


def matching(patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """The paths that the patterns cover. A path always covers itself, even one like `app/[id].tsx`."""
    lines = [pattern.removeprefix(".") if pattern.startswith("./") else pattern for pattern in patterns]
    spec = _compiled(tuple(lines))
    return [path for path in paths if path in lines or spec.match_file(path)]


def outside(paths: Iterable[str], *bounds: list[str]) -> list[str]:
    """List the paths that one of the bounds does not cover. An empty bound covers all."""
    inside = wanted = set(paths)
    for patterns in filter(None, bounds):
        inside = set(matching(patterns, inside))
    return sorted(wanted - inside)


def pattern_for(path: str) -> str:
    """A pattern that a goal can hold, and that covers this path and little else."""
    if path == path.strip() and path.isprintable() and "*" not in path and not path.startswith("!"):
        return path
    return "/" + re.sub(r"[^\w./-]", "?", path)


@lru_cache(maxsize=64)
def _compiled(lines: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(line for line in lines if _compiles(line))


def _compiles(pattern: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError:
        return False
    return True


def outline(paths: Iterable[str], limit: int = 120) -> str:
    """A bounded listing: every file of a small repository, or folders with their counts."""
    listed = sorted(paths)
    for depth in (None, 2, 1):
        groups = Counter(_top(path, depth) for path in listed)
        if len(groups) <= limit:
            break
    lines = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in groups.items()]
    return "\n".join(lines[:limit] + ["..."] * (len(lines) > limit)) or "(empty)"


def _top(path: str, depth: int | None) -> str:
    parts = path.split("/")
    return path if depth is None or len(parts) <= depth else "/".join(parts[:depth]) + "/"


def exact_paths(patterns: Iterable[str]) -> list[str]:
    """The patterns that name one path and no other, each tied to the top of the repository."""
    exact = (pattern for pattern in patterns if not {"*", "?"} & set(pattern) and not pattern.endswith("/"))
    return [f"/{pattern.removeprefix('./').lstrip('/')}" for pattern in exact]
