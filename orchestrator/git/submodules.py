"""Submodules, filled from the user's clone with no network. In a checkout they are plain files that never count."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from .commands import try_git
from .store import Store
from .trees import GITLINK, Entry


def missing_submodules(store: Store, tree: str) -> list[str]:
    """List the submodules whose commit the user's clone lacks. They stay empty until the user fetches them."""
    return [path for path, commit in _all_pins(store, store.listing(tree).pins, "") if commit is None]


def with_submodules(store: Store, tree: str) -> str:
    """Return `tree` with the files of each submodule in place of its pin."""
    entries: dict[str, Entry | None] = {}
    for path, commit in _all_pins(store, store.listing(tree).pins, ""):
        entries[path] = None
        entries |= {f"{path}/{name}": entry for name, entry in store.entries(commit).items()} if commit else {}
    return store.edit(tree, entries)


def _all_pins(store: Store, pinned: dict[str, str], prefix: str) -> Iterator[tuple[str, str | None]]:
    """Yield each submodule's path and commit, nested ones too. The commit is None where it is missing."""
    for name, commit in pinned.items():
        path = prefix + name
        if not _has(store, commit):
            for clone in _clones(store, path):
                store.borrow(clone / "objects")
        if _has(store, commit):
            yield path, commit
            yield from _all_pins(store, _inner_pins(store, commit), f"{path}/")
        else:
            yield path, None


@lru_cache(maxsize=64)
def _inner_pins(store: Store, commit: str) -> dict[str, str]:
    """Return the submodules of a submodule. They are cached, since every reset and snapshot asks."""
    return {name: target for name, (mode, target) in store.entries(commit).items() if mode == GITLINK}


def _has(store: Store, commit: str) -> bool:
    return try_git(store.path, "cat-file", "-e", commit, env=store.environment).returncode == 0


def _clones(store: Store, path: str) -> Iterator[Path]:
    """Yield where the user may have a submodule: checked out at its path, or under `.git/modules`."""
    if (store.repository / path / ".git").exists():
        result = try_git(store.repository / path, "rev-parse", "--absolute-git-dir")
        if result.returncode == 0:
            yield Path(os.fsdecode(result.stdout).removesuffix("\n"))
    for folder, inner, files in os.walk(store.source / "modules"):
        if "HEAD" in files and "objects" in inner:
            yield Path(folder)
            inner[:] = ["modules"]
