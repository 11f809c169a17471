"""Rebuild a run's own commits on another commit. This happens in the run's store, and changes nothing of the user's."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.git.store import HANDOFF, Store
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.ledger import Ledger

from .branch import RUN_TRAILER


class Rebuilt(NamedTuple):
    commit: str | None
    """The last new commit, or the one that they were to go on if none was needed."""
    work: str
    """The resulting tree, without the handoff folder. It holds the marks of any conflicts."""
    conflicts: list[str]


class Origin(NamedTuple):
    commit: str | None
    """The commit after which all are the run's own, or those of the runs that it follows up."""
    uncommitted: str | None
    """The same commit, if it is the one that holds what `--dirty` took in."""


def run_behind(repository: Path, commit: str) -> str | None:
    """Return the id of the run that made this commit."""
    trailer = f"--format=%(trailers:key={RUN_TRAILER},valueonly)"
    return git(repository, "log", "-1", "--no-show-signature", trailer, commit).strip() or None


def origin_of(ledger: Ledger) -> Origin:
    starts = [run.latest(Started) for run in chain_of(ledger)]
    uncommitted = next((start.uncommitted for start in reversed(starts) if start.uncommitted), None)
    return Origin(uncommitted or starts[0].base, uncommitted)


def chain_of(ledger: Ledger) -> list[Ledger]:
    """List the runs that this run was started from, oldest first, and then the run itself."""
    earlier = Ledger(ledger.tables, ledger.latest(Started).continues or "")
    return [*(chain_of(earlier) if earlier.last(Started) else []), ledger]


def rebuild(store: Store, base: str | None, tip: str, onto: str | None, *, with_handoff: bool = False) -> Rebuilt:
    """Put the commits after `base`, up to `tip`, on top of `onto`, leaving out those that it already holds.

    Each commit's whole work is merged with `onto`, so a conflict that a later commit takes back stops nothing.
    """
    ancestor, commits = _still_to_bring(store, base, tip, onto)
    ours, checkout = store.work_of(onto), Checkout(store, store.path.with_name("checkouts") / "apply")
    has_moved = ours != ancestor

    @cache
    def merged(work: str) -> tuple[str, list[str]]:
        if work in (ancestor, ours):
            return ours, []
        return checkout.merge(ancestor, ours, work) if has_moved else (work, [])

    head, tree = onto, _with_handoff_of(store, ours, onto)
    for commit in commits:
        work, conflicts = merged(store.work_of(commit))
        if not conflicts and tree != (tree := _with_handoff_of(store, work, commit if with_handoff else onto)):
            head = _copy_commit(store, commit, tree, head, redate=has_moved)
    result = Rebuilt(head, *merged(store.work_of(tip)))
    checkout.delete()
    return result


def without_handoff(store: Store, base: str | None, tip: str) -> str | None:
    """Copy the commits with the handoff folder as on the base. The new ids are the same every time."""
    return rebuild(store, base, tip, onto=base).commit


def _still_to_bring(store: Store, base: str | None, tip: str, onto: str | None) -> tuple[str, list[str]]:
    """Return the run's work that `onto` already has from an earlier `apply`, and the commits after it."""
    after_base = [f"^{base}"] if base else []
    own = _fingerprints(store.git, ["--reverse", "--first-parent", tip, *after_base])
    theirs = [f"--grep={RUN_TRAILER}:", onto, *after_base] if onto else []
    held = set(_fingerprints(partial(git, store.repository), theirs).values()) if theirs else set()
    ancestor, commits = store.work_of(base), list(own)
    for index, commit in enumerate(own):
        if own[commit] in held:
            ancestor, commits = store.work_of(commit), list(own)[index + 1 :]
        elif store.work_of(commit) != ancestor:
            break
    return ancestor, commits


def _fingerprints(run_git: Callable[..., str], revisions: Sequence[str]) -> dict[str, str]:
    """Map each commit to its author's date and its message, which a rebase or a cherry-pick keeps."""
    entries = run_git("rev-list", "--format=%at %B%x00", *revisions, "--").split("\0")[:-1]
    return {commit: " ".join(words) for _, commit, *words in map(str.split, entries)}


def _with_handoff_of(store: Store, work: str, commit: str | None) -> str:
    folder = store.listing(commit).top.get(HANDOFF) if commit else None
    return store.save_tree({**store.listing(work).top, HANDOFF: folder}) if folder else work


def _copy_commit(store: Store, commit: str, tree: str, parent: str | None, *, redate: bool) -> str:
    """Make a commit with the same author and message. `redate` keeps it from being older than a new parent."""
    headers, _, message = store.git_bytes("cat-file", "commit", commit).partition(b"\n\n")
    author, committer = (line for line in headers.split(b"\n") if line.startswith((b"author ", b"committer ")))
    if redate:
        committer = os.fsencode("committer " + store.git("var", "GIT_COMMITTER_IDENT", env=store.identity))
    links = f"tree {tree}" + (f"\nparent {parent}" if parent else "")
    content = b"\n".join([links.encode(), author, committer, b"", message])
    return store.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=content)
