"""Clean rooms: checkouts in which checks run, and which hold a tree, its furniture, and nothing else."""

import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from nextleg.orchestrator.git.checkout import Checkout, remove
from nextleg.orchestrator.git.commands import resolve
from nextleg.orchestrator.git.submodules import filled

from .environment import CheckEnvironment, EnvironmentBuilder
from .touches import stamp, touched


class CleanCheckout:
    def __init__(self, environment_builder: EnvironmentBuilder, path: Path, parent: str | None) -> None:
        self.path = path
        self.out = path.with_name(f"{path.name}.out")
        """Where the hooks write their reports and notes."""
        self.furniture = CheckEnvironment()
        self._environment_builder = environment_builder
        self._store = environment_builder.store
        self._checkout = Checkout(self._store, path)
        self._stamp = path.with_name(f"{path.name}.stamp")
        self._parent = parent
        self._tree = ""
        """Empty until this process has made the room: whatever lies there is then thrown away."""
        self._furnished_for = ""
        self._is_whole = self._has_history = False

    def exists(self) -> bool:
        return self._checkout.exists() and self._stamp.exists()

    def abandon(self) -> None:
        self._tree = ""

    def hold(self, tree: str, furnished_for: str) -> None:
        """Hold `tree`, with the furniture of `furnished_for`: the old exam is laid over the work's dependencies."""
        if not (self._tree and self.exists()):
            self._checkout.delete()
            self.furniture, self._furnished_for, self._is_whole = CheckEnvironment(), "", False
        elif tree != self._tree and not self._environment_builder.shell.sandbox:
            self.sweep()  # With no sandbox, an agent can have been here meanwhile.
        known = self._furnished_for
        if (
            not known
            or self.furniture.failure
            or self._environment_builder.is_outdated(self.path, known, furnished_for)
        ):
            for name in self.furniture.tops:
                remove(self.path / name)
            self._reset(furnished_for, force=True)
            self.add_history()
            self.furniture = self._environment_builder.furnish(self._checkout, furnished_for)
            self._has_history = False
        self._furnished_for = furnished_for
        self._reset(tree)
        remove(self.out)
        self.out.mkdir()

    def _reset(self, tree: str, force: bool = False) -> None:
        if force or tree != self._tree or not self._is_whole:
            self._checkout.reset(tree, is_tidy=self._is_whole and not force)
            self._tree, self._is_whole, self._has_history = tree, True, False
            for name in self.furniture.tops if not force else ():
                if not os.path.lexists(self.path / name):  # An empty folder, which git clears away.
                    (self.path / name).mkdir(parents=True)

    def add_history(self) -> None:
        """A `.git` for commands that ask git, with one commit that says nothing."""
        if not self._has_history:
            self._checkout.show_history(self._store.commit(self._tree, [self._parent], "The work to be checked"))
            self._has_history = True

    def seal(self) -> None:
        """From here on, `sweep` finds every write."""
        stamp(self._stamp)

    def sweep(self, keep_bytecode: bool = False) -> list[str]:
        """Remove what was left here since `seal`. Returns the tree's own files that were written to or removed.

        `keep_bytecode` is for a run of the base, which can be trusted to compile the installed packages.
        """
        if not (written := touched(self.path, self._stamp)):
            return []
        self._has_history &= not any(name.split("/")[0] == ".git" for name in written)
        written = [name for name in written if name.split("/")[0] != ".git"]
        made = self.furniture.made
        if keep_bytecode:
            made.update(name for name in written if "/site-packages/" in name and "/__pycache__" in name)
        folders = [name for name in written if (self.path / name).is_dir() and not (self.path / name).is_symlink()]
        tracked = self._store.names_in(filled(self._store, self._tree), folders) if folders else {}
        disturbed = [gone for folder in folders for gone in self._tidy(folder, tracked.get(folder, set()))]
        for name in sorted({*written} - {*folders}):
            if name in made and not (keep_bytecode and name.endswith(".pyc")):
                self._furnished_for = ""
            elif name not in made and os.path.lexists(self.path / name):
                remove(self.path / name)
                disturbed.append(name)
        touched_folders = set(folders)
        at_risk = (name for name in made if name.rpartition("/")[0] in touched_folders and "__pycache__" not in name)
        if folders and not all(os.path.lexists(self.path / name) for name in at_risk):
            self._furnished_for = ""
        self._is_whole &= not disturbed
        self.seal()
        return disturbed

    def _tidy(self, folder: str, tracked: set[str]) -> list[str]:
        """Remove the names in a folder that do not belong there. Returns those of the tree that are gone."""
        prefix, present = f"{folder}/" if folder else "", set()
        with suppress(FileNotFoundError, NotADirectoryError):
            present = {entry.name for entry in (self.path / folder).iterdir()}
        for name in present - tracked:
            if prefix + name not in self.furniture.made and prefix + name != ".git":
                remove(self.path / folder / name)
        return [prefix + name for name in tracked - present]


class CleanCheckoutPool:
    """As many rooms as checks run at once."""

    def __init__(self, environment_builder: EnvironmentBuilder, name: str = "clean-room") -> None:
        self._environment_builder = environment_builder
        self._name = name
        self._free: list[CleanCheckout] = []
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    @cached_property
    def _parent(self) -> str | None:
        return resolve(self._environment_builder.repository, "HEAD")

    @contextmanager
    def one(self) -> Iterator[CleanCheckout]:
        with self._lock:
            room = self._free.pop() if self._free else self._new()
        try:
            yield room
        except BaseException:
            room.abandon()
            raise
        finally:
            with self._lock:
                self._free.append(room)

    def _new(self) -> CleanCheckout:
        return CleanCheckout(
            self._environment_builder,
            self._environment_builder.checkouts / f"{self._name}-{next(self._numbers)}",
            self._parent,
        )
