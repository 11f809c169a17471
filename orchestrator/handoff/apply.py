"""Merging a run's commits into the user's branch: all of it, or nothing."""

from ..contract.errors import InputError
from ..ledger.board import Board
from ..ledger.ledger import Ledger
from ..ledger.rounds import Commit
from ..workspace.git import GitError, git, resolve
from ..workspace.store import HANDOFF, Store
from .publishing import publish

# Spelt out, since the user's settings may choose otherwise.
_MERGE_OPTIONS = ("--ff", "--no-squash", "--commit", "--no-autostash", "--no-overwrite-ignore")


def apply_run(ledger: Ledger, store: Store, *, with_handoff: bool) -> str | None:
    """The user's new HEAD, or None if it already held the work."""
    repository, base = store.repository, Board(ledger).started.base
    publish(ledger, store)
    tip = last.commit if (last := ledger.last(Commit)) else None
    result = without_handoff(store, base, tip) if tip and not with_handoff else tip
    if result is None or result == base:
        raise InputError(f"Run {ledger.run} has no accepted work to apply.")
    store.send(result, base)
    if resolve(repository, "MERGE_HEAD"):
        raise InputError("A merge of yours is in progress. Finish it or abort it, then apply again.")
    before = resolve(repository, "HEAD")
    try:
        message = f"Merge nextleg run {ledger.run}"
        options = [*_MERGE_OPTIONS, "--allow-unrelated-histories"]
        git(repository, "merge", "-q", *options, "-m", message, result, env=store.identity)
    except GitError as error:
        conflicts = git(repository, "diff", "--name-only", "--diff-filter=U").splitlines()
        if resolve(repository, "MERGE_HEAD"):
            git(repository, "merge", "--abort")
        if conflicts:
            remedy = f"To resolve it yourself: git merge {result[:12]}"
            raise InputError(f"The result conflicts in {', '.join(conflicts)}. Nothing was changed. {remedy}") from None
        remedy = "Commit or stash your own work, or mend what git names below, then apply again."
        raise InputError(f"Nothing was changed. {remedy}\n{error}") from None
    after = resolve(repository, "HEAD")
    return None if after == before else after


def without_handoff(store: Store, base: str | None, tip: str) -> str | None:
    """The same commits with the handoff folder as on the base. The ids are the same every time."""
    own_folder = {name: entry for name, entry in store.top_level(base).items() if name == HANDOFF} if base else {}
    head, work = base, store.work_of(base)
    for commit in store.git("rev-list", "--reverse", "--first-parent", tip, *([f"^{base}"] if base else [])).split():
        if work == (work := store.work_of(commit)):
            continue
        tree = store.save_tree(store.top_level(work) | own_folder)
        headers, _, message = store.git_bytes("cat-file", "commit", commit).partition(b"\n\n")
        people = [line for line in headers.split(b"\n") if line.startswith((b"author ", b"committer "))]
        links = f"tree {tree}\n" + (f"parent {head}\n" if head else "")
        content = links.encode() + b"\n".join(people) + b"\n\n" + message
        head = store.save(content, "commit")
    return head
