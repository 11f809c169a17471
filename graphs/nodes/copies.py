"""Disposable copies for the roles that may look and run, but change nothing."""

from ...orchestrator.handoff.guidance import instruction_files
from ...orchestrator.workspace.checkout import Checkout
from ..context import Run


def with_base_instructions(run: Run, tree: str) -> str:
    """`tree` with the base's AGENTS.md, hooks and the like, so that no generator instructs whoever judges it."""
    base = run.board().started.base_tree
    changed = instruction_files(change.path for change in run.store.changes(base, tree))
    return run.store.overlay(tree, base, changed)


def disposable_copy(run: Run, tree: str, *, before: str | None = None, desk: int = 0) -> Checkout:
    """A copy of `tree` with no handoff files, and no history but `before`."""
    copy = run.checkout(f"copy-{desk}")
    parent = run.store.commit(before, [], "Before") if before else None
    copy.reset(tree)
    copy.show_history(run.store.commit(tree, [parent], "The work"))
    return copy
