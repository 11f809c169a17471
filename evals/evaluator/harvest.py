"""Cases from a user's own runs. Each starts with the evaluator's verdict as its label, which the user may overrule."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from nextleg.evals.data.cases import HARVESTED, Case, Files, read_entries, save_cases
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.checks import Check, visible
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.plans import Plan
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.runs import find_run, runs_in
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.session.stores import open_store


def harvest(path: Path, runs: Sequence[str] = ()) -> tuple[list[Case], list[str]]:
    """Add a case for each graded round that `path` lacks. Returns those, and notices of what was left out."""
    known = read_entries(path, Case) if path.exists() else []
    ids, home = {case.id for case in known}, state_home()
    added, notices = [], []
    with closing(open_tables(home)) as tables:
        for ledger in [find_run(tables, run, Path.cwd()) for run in runs] or runs_in(tables, Path.cwd()):
            for name, round_ in _graded(ledger):
                try:
                    added += [] if name in ids else [_case(name, ledger, round_, open_store(ledger, home))]
                    ids.add(name)
                except UnicodeDecodeError:
                    notices.append(f"Left out {name}: it changes a file that is not UTF-8 text.")
                except GitError:
                    notices.append(f"Left out {name}: its work is no longer kept.")
    if not (known or added):
        cause = " ".join(notices) or "No evaluator has graded a round here."
        raise InputError(f"There is nothing to harvest. {cause} Name other runs: see `nextleg list`.")
    if added:
        save_cases(path, added)
    return added, notices


def _graded(ledger: Ledger) -> Iterator[tuple[str, Round]]:
    rounds = (round_ for round_ in ledger.all(Round) if round_.grades and round_.outcome in ("passed", "rejected"))
    return ((f"{ledger.run}/{round_.number}", round_) for round_ in rounds)


def _case(name: str, ledger: Ledger, round_: Round, store: Store) -> Case:
    snapshot = RunSnapshot(ledger)
    started = snapshot.started
    # As it was planned at the time: a later plan may have changed or dropped it.
    planned = [c for plan in ledger.all(Plan) if plan.seq < round_.seq for c in plan.checkpoints]
    checkpoint = next(c for c in reversed(planned) if c.id == round_.checkpoint)
    checks = [check for check in visible(checkpoint.verify) if not check.human] or [Check(run="true")]
    case = Case(
        id=name,
        label="right" if round_.outcome == "passed" else "wrong",
        kind=HARVESTED,
        group=f"{ledger.run}/{checkpoint.id}",
        why=one_line(round_.problems[0].text, 500) if round_.problems else "",
        goal=snapshot.goal.but(outcome=checkpoint.goal, verify=checks, checkpoints=[]),
        repository=started.folder if started.base else None,
        commit=started.base,
        before=_changes(store, started.base_tree, round_.before),
        after=_changes(store, round_.before, round_.tree),
    )
    return Case.model_validate_json(ledger.secrets.mask(case.model_dump_json(exclude_defaults=True)))


def _changes(store: Store, before: str, after: str) -> Files:
    contents = {change.path: store.read(after, change.path) for change in store.changes(before, after)}
    return {path: None if content is None else content.decode() for path, content in contents.items()}
