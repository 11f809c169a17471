"""Choose the commit that a run starts from: HEAD, the working tree, or an earlier run's accepted work."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.checks import distinct
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import clip, listed
from nextleg.orchestrator.git.commands import GitError, resolve
from nextleg.orchestrator.git.uncommitted import commit_files, differing, find_uncommitted
from nextleg.orchestrator.handoff.apply import origin_of, rebuild, run_behind
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Inherited, UntrustedRequest
from nextleg.orchestrator.ledger.rounds import Commit, Lesson
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import current_state
from nextleg.orchestrator.proof.conventions import PROSE, SOURCE, looks_like_test
from nextleg.orchestrator.sandbox.lending import hidden_paths

from .control import open_run
from .results import open_work
from .sources import RunRequest
from .start import StartingPoint

_LARGEST_NEW_FILE = 50_000_000


def choose_start(
    requests: Sequence[RunRequest],
    repository: Path,
    home: Path,
    *,
    base: str | None = None,
    from_run: str | None = None,
    dirty: bool | None = None,
) -> StartingPoint:
    """Choose where these requests start. With `dirty` left open, refuse uncommitted work that bears on one of them."""
    if base and (from_run is not None or dirty):
        raise InputError("A run has one start. Give `base` without `from_run` and `dirty`.")
    sources = [each for request in requests for each in request.records if isinstance(each, UntrustedRequest)]
    if from_run is None and any(source.is_review for source in sources):
        raise InputError("A pull request's review is a follow-up. Add --from RUN, the run in its branch's name.")
    head = resolve(repository, "HEAD")
    start = StartingPoint(base or head, run_behind(repository, base) if base and base != head else None)
    paths, notices = _uncommitted_files(requests, repository)
    try:
        taken = commit_files(repository, paths) if dirty and paths else None
    except GitError as error:
        raise InputError(f"Your uncommitted work cannot be read. Mend what git names. {error}") from None
    start = StartingPoint(taken, uncommitted=taken) if taken else start
    if from_run is not None:
        start = follow_up(from_run, repository, home, taken)
    if from_run is not None and paths and not taken:
        # What that run took in, or has itself laid over the files, is not left out.
        with open_run(start.continues, home=home) as earlier:
            for held in filter(None, (origin_of(earlier).uncommitted, start.commit)):
                paths &= differing(repository, held, commit_files(repository, paths))
    if taken:
        notices.insert(0, f"The run starts with your uncommitted work in {listed(sorted(paths))}.")
    elif paths and dirty is None and not base and (bearing := _bearing_on(requests, paths, repository)):
        raise InputError(
            f"You have uncommitted changes in {listed(bearing)}, which the run would not see. "
            f"Add --dirty to start from your working tree, or {'' if from_run else 'commit them, or add '}"
            "--no-dirty to leave them out."
        )
    else:
        notices = ["Your uncommitted work is left alone: the run starts without it."] if paths else []
    return replace(start, records=[*start.records, *(Notice(text=text) for text in notices)])


def follow_up(run: str, repository: Path, home: Path, uncommitted: str | None = None) -> StartingPoint:
    """Start from a run's accepted work, on top of the commit with the user's uncommitted work if there is one."""
    with open_work(run, repository, home) as (earlier, store):
        if store.repository != repository:
            raise InputError(f"Run {earlier.run} belongs to {store.repository}. Go there to follow it up.")
        snapshot, last = RunSnapshot(earlier), earlier.last(Commit)
        commit = known = uncommitted or snapshot.started.base
        if last:
            # The very commits that `apply` would make, so that applying either run, or both, gives one history.
            since = origin_of(earlier).commit if uncommitted else known
            commit, _, conflicts = rebuild(store, since, last.commit, onto=known)
            if conflicts:
                remedy = "Undo those changes, or leave them out with --no-dirty."
                raise InputError(f"Your files conflict with run {earlier.run} in {listed(conflicts)}. {remedy}")
        if commit:
            store.send(commit, known)
        memory, request = _memory_of(snapshot), snapshot.request
        if earlier.last(UntrustedRequest) and not snapshot.contract:
            raise InputError(f"Run {earlier.run} has no approved contract yet. Answer it, and resume it first.")
    briefing = (
        f"This follows up run {earlier.run}, whose accepted work is in the repository and whose checks must keep "
        f"passing. That run was asked for this:\n\n{clip(request, 2000)}"
    )
    notice = Notice(text=f"The run starts from the accepted work of run {earlier.run}, and keeps its checks passing.")
    return StartingPoint(commit, earlier.run, uncommitted, briefing, [notice, *memory])


def _memory_of(snapshot: RunSnapshot) -> list[Record]:
    """List what a follow-up keeps of a run: the user's decisions, the lessons, and the checks that have passed."""
    ledger = snapshot.ledger
    records: list[Record] = [decision.but(run=decision.run or ledger.run) for decision in snapshot.decision_records]
    records += {lesson.key(): lesson for lesson in ledger.all(Lesson)}.values()
    checks = [check for name in snapshot.passed for check in snapshot.checkpoint(name).verify]
    if current_state(ledger).state == "done":
        checks = [*snapshot.goal.verify, *snapshot.goal.hidden_checks, *checks]
    elif inherited := ledger.last(Inherited):
        if not snapshot.contract:
            return [*records, inherited]
        checks += [check for check in inherited.goal.verify if check in snapshot.goal.verify]
    if commands := distinct([check for check in checks if not check.human]):
        records.append(Inherited(goal=snapshot.goal.but(verify=commands, checkpoints=[])))
    return records


def _uncommitted_files(requests: Sequence[RunRequest], repository: Path) -> tuple[set[str], list[str]]:
    """List the uncommitted files that a run could take in, with a notice of those that would have to stay out."""
    changed, untracked = find_uncommitted(repository)
    goals = [request.goal for request in requests if request.goal]
    private = [Path(request.file) for request in requests if request.file]
    private += [path for goal in goals for path in hidden_paths(goal, repository)]
    patterns = [f"/{path.relative_to(repository)}" for path in private if path.is_relative_to(repository)]
    patterns += [pattern for goal in goals for pattern in goal.carry]
    paths = changed | untracked
    paths -= {*matching(patterns, paths), *(path for path in paths if repository / path in private)}
    unfit = sorted(path for path in paths & untracked if _is_unfit_for_git(repository / path))
    text = f"Left out as a secret or above 50 MB: {listed(unfit)}. Use the goal's `carry`, or `git add` it first."
    return paths.difference(unfit), [text] if unfit else []


def _is_unfit_for_git(file: Path) -> bool:
    if file.is_symlink() or not file.is_file() or file.name.endswith((*SOURCE, *PROSE)):
        return False
    from nextleg.orchestrator.config.secret_files import secrets_in  # Its parsers are slow to import.

    with suppress(InputError):  # It is no small text.
        return any(secrets_in(Path(file.name), read_text(file)))
    return file.stat().st_size > _LARGEST_NEW_FILE


def _bearing_on(requests: Sequence[RunRequest], paths: set[str], repository: Path) -> list[str]:
    """List the paths that are tests of the project, or that a request or one of its commands names."""
    # A plain document is the request itself, so the run has it as it is now.
    paths = {path for path in paths if all(str(repository / path) != request.document for request in requests)}
    text, project = "\n".join(map(_words_of, requests)), requests[0].project
    return sorted(
        path
        for path in paths
        if (path.startswith(project) and looks_like_test(path) and not re.search(r"(^|/)\.[^/]*$|~$", path))
        or any(_names(text, name) for name in (path, path.removeprefix(project), Path(path).name))
    )


def _words_of(request: RunRequest) -> str:
    if (goal := request.goal) is None:
        return request.title
    named = [text for c in goal.all_checks for text in (c.run, c.fast, c.serve, c.file, c.screenshot, c.human)]
    texts = [goal.outcome, goal.why, *goal.read_first, *goal.setup, *(c.goal for c in goal.checkpoints), *named]
    return "\n".join(filter(None, texts))


def _names(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![\w./-])(\./)?{re.escape(name)}(?![\w/-]|\.\w)", text))
