"""Push a run's own commits, and open or update their pull request."""

import re
from pathlib import Path
from typing import Any

from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import clip, listed
from nextleg.orchestrator.git.remotes import PushTarget, followed_branches, remotes_for_pull_request
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.apply import chain_of
from nextleg.orchestrator.handoff.files import publishable, pull_request_body
from nextleg.orchestrator.handoff.messages import recent_subjects, subject_for
from nextleg.orchestrator.importers.github import gh, gh_json
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import PullRequest
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import current_state

from .apply import failures_on, rebuilt_on, refuse_unproved
from .results import open_work

# What a person writes around these marks is kept when the receipt is brought up to date.
_START, _END = "<!-- nextleg -->", "<!-- /nextleg -->"
_LONGEST_BODY = 60_000
"""GitHub takes 65,536 characters."""


def pr(
    run: str | None = None,
    *,
    base: str | None = None,
    draft: bool = False,
    partial: bool = False,
    repository: Path | str = ".",
    home: Path | None = None,
) -> PullRequest:
    """Push a run's own commits, without `.nextleg/`, and open or update a pull request with its receipt.

    The commits are rebuilt on what the remote holds, so nothing else of yours is published. If the result is not the
    very tree that was proved, it is pushed only once the run's checks hold on it.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        base: The branch to merge into. None means yours if the remote has it, and else the remote's default.
        draft: Open it as a draft.
        partial: Take the accepted work of a run that is not done, as a draft.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.

    Raises:
        InputError: The work cannot be published by itself, or git or `gh` refused.
    """
    home = home or state_home()
    with open_work(run, Path(repository), home) as (ledger, store):
        refuse_unproved(ledger, partial)
        is_done = current_state(ledger).state == "done"
        own, target = remotes_for_pull_request(store.repository)
        where = [f"--repo={'/'.join(hosted)}"] if (hosted := target.hosted_as) else []
        branch, existing = _find_open(ledger, store.repository, where)
        if existing and base not in (None, existing["baseRefName"]):
            raise InputError(f"{existing['url']} is open against {existing['baseRefName']}. Change that there.")
        base, base_tip = _fetch_base(target, existing["baseRefName"] if existing else base)
        if tip := own.branches(branch).get(branch):
            own.fetch(branch)  # A reviewer may have added to it.
        commit = _commit_to_push(ledger, store, home, tip or base_tip, branch if tip else base)
        if commit == base_tip:
            raise InputError(f"{base} on {target.name} already holds the work of run {ledger.run}.")
        if commit != tip:
            own.push(commit, branch)
        body = f"{_START}\n{clip(pull_request_body(chain_of(ledger)), _LONGEST_BODY)}\n{_END}"
        if existing:
            url, old = existing["url"], existing["body"]
            new, count = re.subn(f"{_START}.*{_END}", lambda _: body, old, flags=re.S)
            gh(store.repository, "pr", "edit", url, "--body-file", "-", stdin=new if count else f"{old}\n\n{body}")
        else:
            fork = own.hosted_as[-2:-1] if own.hosted_as != hosted else []
            options = ["--head", ":".join([*fork, branch]), "--base", base, "--body-file", "-", *where]
            options += ["--title", _title(ledger, store, base_tip, commit), *["--draft"] * (draft or not is_done)]
            url = gh(store.repository, "pr", "create", *options, stdin=body).strip().rpartition("\n")[2]
        ledger.add(published := PullRequest(url=url, branch=branch, base=base, commit=commit))
        return published


def _find_open(ledger: Ledger, clone: Path, where: list[str]) -> tuple[str, dict[str, Any] | None]:
    """Return the branch to push to, and its open pull request: this run's, or that of a run which it follows up."""
    own = f"nextleg/{ledger.run}-pr"  # The run's own branch may be pushed too, with its handoff files.
    known = [record.branch for each in reversed(chain_of(ledger)) if (record := each.last(PullRequest))]
    for branch in dict.fromkeys([*known, own]):
        fields = "url,body,baseRefName"
        if found := gh_json(clone, "pr", "list", "--head", branch, "--state", "open", "--json", fields, *where):
            return branch, found[0]
    return own, None


def _fetch_base(remote: PushTarget, chosen: str | None) -> tuple[str, str]:
    """Fetch the branch to merge into, and return its name and its commit."""
    names = [chosen] if chosen else [*followed_branches(remote.clone), remote.default_branch()]
    for name, commit in remote.branches(*names).items():
        remote.fetch(name)
        return name, commit
    raise InputError(f"{remote.name} has no branch {names[0]}. Push it first, or name another with --base.")


def _commit_to_push(ledger: Ledger, store: Store, home: Path, onto: str, branch: str) -> str:
    """Rebuild the run's commits on a commit that the remote already has, and check the result."""
    result = rebuilt_on(ledger, store, onto)
    remedy = (
        "Nothing was pushed. If it builds on commits or files that you have not pushed, push those first. "
        f"If {branch} has moved on, pull it and run: nextleg rebase {ledger.run}"
    )
    if result.conflicts:
        raise InputError(f"The work conflicts with the remote's {branch} in {listed(result.conflicts)}. {remedy}")
    if failures := failures_on(ledger, home, store.work_of(onto), result.work):
        raise InputError(f"The work fails on the remote's {branch}.\n\n{failures}\n\n{remedy}")
    store.send(result.commit or onto, onto)
    return result.commit or onto


def _title(ledger: Ledger, store: Store, base: str, commit: str) -> str:
    subjects = store.git("log", "--format=%s", f"{base}..{commit}").split("\n")
    if len(subjects) == 1:
        return subjects[0]
    paths = [change.path for change in store.changes(store.work_of(base), store.work_of(commit))]
    request = publishable(ledger, RunSnapshot(chain_of(ledger)[0]).request)
    return subject_for(request, paths, recent_subjects(store, base))
