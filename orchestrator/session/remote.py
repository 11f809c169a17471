"""The git remote of a queued run. Work reaches it before any record names that work, so any worker can go on.

Each driver adds to a ref of its own under `refs/nextleg/RUN/`, and so can never undo what another has pushed.
"""

import logging
import os
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.git.commands import git, resolve, try_git
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.publishing import notice_once
from nextleg.orchestrator.ledger.activity import Call, Queued, Started
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.rounds import Attempt, Commit, Round
from nextleg.orchestrator.ledger.tables import SharedTables

_log = logging.getLogger(__name__)
_TREE_FIELDS = ("before", "since", "tree", "work")
_TRANSFER_SECONDS = 600
_WORKER_PATIENCE_SECONDS = 600
_FETCH = ("fetch", "-q", "--no-write-fetch-head", "--no-auto-gc")
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")


def push_base(repository: Path, url: str, run: str, base: str | None) -> None:
    if base:
        _transfer(repository, *_PUSH, "--", url, f"{base}:refs/nextleg/{run}/base")
    else:
        _transfer(repository, "ls-remote", "--", url, "HEAD")


def clone_for(ledger: Ledger, home: Path) -> Path:
    """Return this machine's clone for all runs on that remote. It has their bases, and no files checked out."""
    started, url = ledger.latest(Started), ledger.latest(Queued).remote
    clone, ref = home / "clones" / digest(url), f"refs/nextleg/{ledger.run}/base"
    clone.mkdir(parents=True, exist_ok=True)
    with FileLock(clone.with_suffix(".lock")):
        if not (clone / ".git/HEAD").exists():
            object_format = "sha256" if len(started.base_tree) == 64 else "sha1"
            git(clone, "init", "-q", "--template=", f"--object-format={object_format}")
        # LFS objects do not travel, so a worker must neither wait for one nor commit a pointer to one that only it has.
        for command in ("clean", "smudge", "process"):
            git(clone, "config", f"filter.lfs.{command}", "")
        if started.base and resolve(clone, "HEAD") != started.base:
            if not resolve(clone, ref):
                _transfer(clone, *_FETCH, "--update-shallow", "--", url, f"{ref}:{ref}", patient=_is_patient(ledger))
            git(clone, "update-ref", "--no-deref", "HEAD", started.base)
    return clone


def link(ledger: Ledger, store: Store) -> None:
    """Bring the store up to date, and from now on push whatever this ledger's records name."""
    remote = Remote(ledger, store)
    remote.fetch()
    ledger.before_adding["remote"] = remote.push_objects
    ledger.listeners.append(lambda record: remote.publish(record) if isinstance(record, Commit) else None)


class Remote:
    def __init__(self, ledger: Ledger, store: Store) -> None:
        self._ledger, self._store = ledger, store
        self._started, self._url = ledger.latest(Started), ledger.latest(Queued).remote
        self._ref = f"refs/nextleg/{ledger.run}/{os.urandom(6).hex()}"
        self._tip = self._started.base
        self._pushed = {self._started.base_tree}
        self._lock = threading.Lock()

    def fetch(self) -> None:
        refs = f"refs/nextleg/{self._ledger.run}/*"
        self._store.borrow(self._store.source / "objects")
        with FileLock(self._store.path / "fetch.lock"):
            self._transfer(*_FETCH, "--no-tags", "--", self._url, f"+{refs}:{refs}")

    def push_objects(self, records: Sequence[Record]) -> None:
        """Push the trees and commits that these records name."""
        named = [(tree, r) for r in records for name in _TREE_FIELDS if (tree := getattr(r, name, None))]
        if not named:
            return
        with self._lock:
            commits = [record.commit for record in records if isinstance(record, Commit)]
            self._pushed.update(record.tree for record in records if isinstance(record, Commit))
            new = {tree for tree, record in named if tree not in self._pushed and self._may_push(tree, record)}
            commits += [self._store.commit(tree, [self._tip], "Work") for tree in sorted(new)]
            if commits:
                tip = self._store.commit(self._started.base_tree, [self._tip, *commits], "Keep")
                self._transfer(*_PUSH, "--", self._url, f"{tip}:{self._ref}")
                self._tip, self._pushed = tip, self._pushed | new

    def _may_push(self, tree: str, record: Record) -> bool:
        """Whether a tree may be pushed. Work that the guard has yet to see may hold a key, and then stays here."""
        if not isinstance(record, Call | Attempt | Round):
            return True
        if not self._store.has(tree):
            return False
        secrets = [os.fsencode(value) for value in self._ledger.secrets.values.values()]
        lines = self._store.git_bytes("diff-tree", "-p", "-a", "-U0", self._started.base_tree, tree).split(b"\n")
        added, removed = (b"\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in (b"+", b"-"))
        return not any(added.count(secret) > removed.count(secret) for secret in secrets)

    def publish(self, commit: Commit) -> None:
        """Move the remote's branch to a recorded commit. Only forwards, so that a late driver cannot undo work."""
        try:
            self._transfer(*_PUSH, "--", self._url, f"{commit.commit}:refs/heads/{commit.branch}")
        except RemoteRefused as refusal:
            text = f"The remote's {commit.branch} was not moved. `nextleg apply` still takes the work. {refusal}"
            notice_once(self._ledger, text)

    def _transfer(self, *args: str) -> None:
        if args[0] == "push" and isinstance(self._ledger.tables, SharedTables):
            self._ledger.tables.confirm()
        # Not `Store.git`, which leaves out the user's settings and so their way to log in.
        _transfer(self._store.path, f"--git-dir={self._store.path}", *args, patient=_is_patient(self._ledger))


class RemoteRefused(InputError):
    """The remote answered, and error no."""


def _is_patient(ledger: Ledger) -> bool:
    return isinstance(ledger.tables, SharedTables) and ledger.tables.patient


def _transfer(folder: Path, *args: str, patient: bool = False) -> None:
    deadline, pause = time.monotonic() + _WORKER_PATIENCE_SECONDS * patient, 0.5
    while True:
        try:
            done = try_git(folder, *args, timeout=_TRANSFER_SECONDS)
        except subprocess.TimeoutExpired:
            raise InputError(f"The git remote gave no answer in {_TRANSFER_SECONDS} seconds. Try again.") from None
        if not done.returncode:
            return
        if refusals := [line for line in done.stdout.decode(errors="replace").splitlines() if line.startswith("!")]:
            raise RemoteRefused(f"The git remote refused a push: {refusals[0].rpartition(chr(9))[2]}.")
        error = one_line(done.stderr.decode(errors="replace"), 300)
        if time.monotonic() > deadline:
            raise InputError(f"Cannot reach the git remote: {error}")
        _log.warning("Waiting for the git remote: %s", error)
        time.sleep(pause := min(2 * pause, 30))
