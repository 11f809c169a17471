"""The checkouts in which checks run. Each holds a tree, its installed dependencies, and nothing else."""

import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import resolve
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.git.submodules import with_submodules

from .environment import CheckEnvironment, EnvironmentBuilder
from .trees import stamp, touched


class CleanCheckout:
    """A checkout that is cleaned after each check, which is far cheaper than making and setting up a new one."""

    def __init__(self, builder: EnvironmentBuilder, path: Path, parent: str | None) -> None:
        self.path = path
        self.out = path.with_name(f"{path.name}.out")
        """Where the hooks write their reports and notes."""
        self.environment = CheckEnvironment()
        self._builder = builder
        self._store = builder.store
        self._checkout = Checkout(self._store, path)
        self._stamp = path.with_name(f"{path.name}.stamp")
        self._parent = parent
        self._tree = ""
        """Empty until this process has made the checkout: whatever lies there is then thrown away."""
        self._built_for = ""
        self._set_up_on = ""
        """The tree on which `setup` really ran. `_built_for` follows each later one with the same manifests."""
        self._is_unmodified = self._has_history = False

    def exists(self) -> bool:
        return self._checkout.exists() and self._stamp.exists()

    def abandon(self) -> None:
        self._tree = ""

    def suits(self, tree: str) -> bool:
        """Tell whether using this checkout for `tree` throws away no `setup` that was run for another."""
        return not (self._built_for and self.exists() and self._builder.is_outdated(self.path, self._built_for, tree))

    def prepare(self, tree: str, built_for: str, fresh_setup: bool = False) -> None:
        """Check out `tree`, with the dependencies of `built_for`: the baseline tests run with those of the work."""
        if not (self._tree and self.exists()):
            self._checkout.delete()
            self.environment, self._built_for, self._is_unmodified = CheckEnvironment(), "", False
        elif tree != self._tree and not self._builder.shell.sandbox:
            self.clean_up()  # With no sandbox, an agent can have been here meanwhile.
        known = "" if fresh_setup and self._set_up_on != built_for else self._built_for
        if not known or self.environment.failure or self._builder.is_outdated(self.path, known, built_for):
            for name in self.environment.roots:
                remove(self.path / name)
            self._reset(built_for, force=True)
            self.add_history()
            self.environment = self._builder.build(self._checkout, built_for)
            self._set_up_on, self._has_history = built_for, False
        self._built_for = built_for
        self._reset(tree)
        remove(self.out)
        self.out.mkdir()

    def _reset(self, tree: str, force: bool = False) -> None:
        if force or tree != self._tree or not self._is_unmodified:
            self._checkout.reset(tree, is_tidy=self._is_unmodified and not force)
            self._tree, self._is_unmodified, self._has_history = tree, True, False
            for name in self.environment.roots if not force else ():
                if not os.path.lexists(self.path / name):  # An empty folder, which git clears away.
                    (self.path / name).mkdir(parents=True)

    def add_history(self) -> None:
        """Add a `.git` for commands that ask git, with one commit that says nothing."""
        if not self._has_history:
            self._checkout.show_history(self._store.commit(self._tree, [self._parent], "The work to be checked"))
            self._has_history = True

    def mark(self) -> None:
        """Mark this moment, so that `clean_up` finds every later write."""
        stamp(self._stamp)

    def clean_up(self, keep_bytecode: bool = False) -> list[str]:
        """Remove what was left here since `mark`. Returns the tree's own files that were written to or removed.

        `keep_bytecode` is for a run of the base, which can be trusted to compile the installed packages.
        """
        if not (written := touched(self.path, self._stamp)):
            return []
        self._has_history &= not any(name.split("/")[0] == ".git" for name in written)
        written = [name for name in written if name.split("/")[0] != ".git"]
        made = self.environment.made
        if keep_bytecode:
            made.update(name for name in written if "/site-packages/" in name and "/__pycache__" in name)
        folders = [name for name in written if (self.path / name).is_dir() and not (self.path / name).is_symlink()]
        tracked = self._store.names_in(with_submodules(self._store, self._tree), folders) if folders else {}
        disturbed = [gone for folder in folders for gone in self._tidy(folder, tracked.get(folder, set()))]
        for name in sorted({*written} - {*folders}):
            if name in made and not (keep_bytecode and name.endswith(".pyc")):
                self._built_for = ""
            elif name not in made and os.path.lexists(self.path / name):
                remove(self.path / name)
                disturbed.append(name)
        touched_folders = set(folders)
        at_risk = (name for name in made if name.rpartition("/")[0] in touched_folders and "__pycache__" not in name)
        if folders and not all(os.path.lexists(self.path / name) for name in at_risk):
            self._built_for = ""
        self._is_unmodified &= not disturbed
        self.mark()
        return disturbed

    def _tidy(self, folder: str, tracked: set[str]) -> list[str]:
        """Remove the names in a folder that do not belong there. Returns those of the tree that are gone."""
        prefix, present = f"{folder}/" if folder else "", set()
        with suppress(FileNotFoundError, NotADirectoryError):
            present = {entry.name for entry in (self.path / folder).iterdir()}
        for name in present - tracked:
            if prefix + name not in self.environment.made and prefix + name != ".git":
                remove(self.path / folder / name)
        return [prefix + name for name in tracked - present]


class CleanCheckoutPool:
    """Lends clean checkouts, and makes at most one more than checks run at once."""

    def __init__(self, builder: EnvironmentBuilder, name: str = "clean-checkout") -> None:
        self._builder = builder
        self._name = name
        self._free: list[CleanCheckout] = []
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    @cached_property
    def _parent(self) -> str | None:
        return resolve(self._builder.repository, "HEAD")

    @contextmanager
    def borrow(self, built_for: str) -> Iterator[CleanCheckout]:
        """Lend a checkout, if possible one that has the dependencies of this tree."""
        with self._lock:
            checkout = self._take(built_for)
        try:
            yield checkout
        except BaseException:
            checkout.abandon()
            raise
        finally:
            with self._lock:
                self._free.append(checkout)

    def _take(self, built_for: str) -> CleanCheckout:
        """Checks go back and forth between the base and the work. Where those need different setups, each keeps one."""
        fitting = [checkout for checkout in self._free if checkout.suits(built_for)]
        if not (fitting or len(self._free) > 1):
            return self._new()
        self._free.remove(checkout := fitting[-1] if fitting else self._free[0])
        return checkout

    def _new(self) -> CleanCheckout:
        path = self._builder.checkouts / f"{self._name}-{next(self._numbers)}"
        return CleanCheckout(self._builder, path, self._parent)
