"""Read the files of a git tree or of a checkout, and find what was written to a checkout."""

import fnmatch
import glob
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from nextleg.orchestrator.git.commands import git_bytes
from nextleg.orchestrator.git.store import Store

T = TypeVar("T")
_LARGEST_SCRIPT = 2**20


class lazy(Generic[T]):
    """Computes a value on first use. Python 3.11's `cached_property` would make parallel jobs take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


def as_text(content: bytes) -> str:
    """Decode so that `as_bytes` gives the content back, whatever its encoding."""
    return content.decode("utf-8-sig", errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class TreeFiles:
    """Reads a git tree's files as they are needed, and remembers them."""

    def __init__(self, store: Store, tree: str) -> None:
        self.store = store
        self.tree = tree
        self._texts: dict[str, str | None] = {}

    @lazy
    def paths(self) -> frozenset[str]:
        return self.store.listing(self.tree).paths

    def has(self, path: str) -> bool:
        return path in self.paths or path in self.store.listing(self.tree).folders or not path

    def glob(self, pattern: str) -> list[str]:
        return sorted(fnmatch.filter(self.paths, pattern))

    def text(self, path: str) -> str | None:
        return self.texts([path]).get(path) if path in self.paths else None

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        wanted = list(paths)
        unread = [path for path in wanted if path not in self._texts]
        found = self.store.read_all(self.tree, unread)
        self._texts.update({path: as_text(found[path]) if path in found else None for path in unread})
        return {path: text for path in wanted if (text := self._texts[path]) is not None}

    def holding(self, needle: bytes, even_in: Iterable[str] = ()) -> list[str]:
        """List the files that hold `needle`, a single line. Of the LFS files, only those `even_in` are searched."""
        real = self.store.with_real_content(self.tree, [*self.store.filters.besides_lfs(self.paths), *even_in])
        search = ("grep", "-lzF", "-f", "-", real)
        found = git_bytes(self.store.path, *search, stdin=needle, env=self.store.environment, ok=(0, 1))
        return [name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]]


class CheckoutFiles:
    """Reads a checkout's files as `TreeFiles` does a tree's, with no git process."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, path: str) -> bool:
        return not path.startswith(("/", "..")) and os.path.lexists(self.path / path)

    def glob(self, pattern: str) -> list[str]:
        found = glob.iglob(pattern, root_dir=self.path)  # noqa: PTH207  Unlike `Path.glob`, it takes any pattern.
        return sorted(filter(self.has, found))

    def text(self, path: str) -> str | None:
        with suppress(OSError):
            if self.has(path) and (file := self.path / path).is_file() and file.stat().st_size < _LARGEST_SCRIPT:
                return as_text(file.read_bytes())
        return None


def stamp(path: Path) -> None:
    """Mark this moment. File times move in ticks, so wait for the next one: any later write is then newer."""
    probe = path.with_name(f"{path.name}.tick")
    path.touch()
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        probe.touch()
        if probe.stat().st_ctime_ns > path.stat().st_mtime_ns:
            return
        time.sleep(0.0002)


def touched(folder: Path, since: Path) -> list[str]:
    """List what was made or changed in `folder`, by change time, which a program cannot set back.

    Parents come first. A folder counts when its names changed, and the top one is "".
    """
    found = subprocess.run(["find", ".", "-cnewer", since, "-print0"], cwd=folder, capture_output=True).stdout
    return sorted(name[2:] for name in os.fsdecode(found).split("\0")[:-1])
