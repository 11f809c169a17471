"""`diff`, `apply`, `pr`, `rebase` and `gc`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api import results
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.config.goal_file import repository_around
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.git.commands import GitError, resolve
from nextleg.orchestrator.handoff.publishing import refuse_missing_base
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.session.stores import open_store

from .flags import RunFlags, RunId
from .output import Json, note, show


def diff(
    run: RunId = None,
    /,
    *,
    round_: Annotated[int | None, Parameter(name="--round", help="The work as this round left it.")] = None,
    attempt: Annotated[bool, Parameter(help="The latest attempt, accepted or not.")] = False,
    as_json: Json = False,
) -> int:
    with open_run(run, what="goal") as ledger:
        store, trees = open_store(ledger, state_home()), results.trees_of(ledger, round_=round_, attempt=attempt)
        if trees[0] == trees[1] and not as_json:
            hint = "" if attempt or round_ else " is accepted yet. For work in progress, add --attempt"
            note(f"No change{hint}.")
            return 0
        try:
            if as_json or sys.stdout.isatty():
                patch, files = store.diff(*trees), [change.model_dump() for change in store.changes(*trees)]
                show({"run": ledger.run, "files": files, "diff": patch}, patch.rstrip("\n"), as_json)
            else:
                # Byte for byte, so that `git apply` takes it.
                sys.stdout.buffer.write(store.git_bytes("diff-tree", "-p", "-M", "--binary", *trees))
        except GitError:
            refuse_missing_base(ledger)
            raise
    return 0


def apply(
    run: RunId = None,
    /,
    *,
    handoff: Annotated[bool, Parameter(help="Bring the .nextleg/ files too.")] = False,
    partial: Annotated[bool, Parameter(help="Take the accepted work of a run that is not done.")] = False,
    as_json: Json = False,
) -> int:
    from nextleg.orchestrator.api import apply as applying

    with open_run(run, what="goal") as ledger:
        run, repository = ledger.run, repository_around(Path(ledger.latest(Started).folder))
    before = repository and (resolve(repository, "HEAD") or "")
    if (head := applying.apply(run, handoff=handoff, partial=partial)) is None:
        text = "Your branch already holds this work."
    elif head == before:
        text = "Applied to your files and not committed, since the work builds on your uncommitted changes."
    else:
        text = f"Applied. HEAD is at {head[:12]}."
    show({"applied": head is not None, "commit": head or None}, text, as_json)
    return 0


def pr(
    run: RunId = None,
    /,
    *,
    base: Annotated[
        str | None, Parameter(help="The branch to merge into. Default: yours, or else the remote's default.")
    ] = None,
    draft: Annotated[bool, Parameter(help="Open it as a draft.")] = False,
    partial: Annotated[bool, Parameter(help="Take the accepted work of a run that is not done, as a draft.")] = False,
    as_json: Json = False,
) -> int:
    from nextleg.orchestrator.api import pull_request

    pull = pull_request.pr(run, base=base, draft=draft, partial=partial)
    text = f"Pushed {pull.commit[:12]} to {pull.branch}, to be merged into {pull.base}.\n{pull.url}"
    show(pull.model_dump(include={"url", "branch", "base", "commit"}), text, as_json)
    return 0


def rebase(run: RunId = None, /, *, flags: RunFlags | None = None, as_json: Json = False) -> int:
    from nextleg.orchestrator.api.apply import record_rebase

    from .running import resume

    return resume(record_rebase(run), flags=flags, as_json=as_json)


def gc(*, as_json: Json = False) -> int:
    verifications, cleared = results.clear_verifications(), results.collect_garbage()
    text = f"Removed the checkouts of {plural(len(cleared), 'finished run')}"
    text += f", and the files of {plural(verifications, 'verification')}." if verifications else "."
    show({"cleared": cleared, "verifications": verifications}, text, as_json)
    return 0
