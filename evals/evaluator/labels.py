"""Label cases. One from a user's own run starts with the evaluator's verdict, and a person may overrule any."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path

from nextleg.evals.data.cases import HARVESTED, OVERRULED, Case, Files, Label, read_entries, save_cases
from nextleg.evals.data.sources import BUILT_IN, is_case_file, load_cases
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.checks import Check, visible
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.plans import Plan
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.runs import find_run, runs_in
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.session.stores import open_store


def absolute(source: str) -> str:
    """Name a source of cases so that it is found from any folder."""
    return source if source == BUILT_IN else str(Path(source).resolve())


def labelled_cases(source: str, limit: int | None = None, home: Path | None = None) -> list[Case]:
    """Load cases with the labels that the user has given them."""
    path = _labels_file(source, home)
    own = {case.id: case for case in read_entries(path, Case)} if path.exists() else {}
    return [
        case.but(label=kept.label, kind=kept.kind, why=kept.why)
        if (kept := own.get(case.id)) and kept.change == case.change
        else case
        for case in load_cases(source, limit)
    ]


def overrule(source: str, name: str, label: Label, why: str = "", home: Path | None = None) -> Case:
    """Set a case's label: in its own file, or in the state directory if the cases are not the user's to edit."""
    is_editable = is_case_file(source)
    found = read_entries(Path(source), Case) if is_editable else labelled_cases(source, home=home)
    cases = {case.id: case for case in found}
    if (case := cases.get(name)) is None:
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, cases, n=1))
        raise InputError(f"{source} has no case {name!r}.{hint} Name the `id` of one of its cases.")
    same = label == case.label
    kind = ("confirmed" if same else OVERRULED) if case.kind == HARVESTED or not same else case.kind
    case = case.but(label=label, kind=kind, why=why or (case.why if same else ""))
    save_cases(Path(source) if is_editable else _labels_file(source, home), [case])
    return case


def _labels_file(source: str, home: Path | None) -> Path:
    return (home or state_home()) / "labels" / f"{digest(absolute(source))}.jsonl"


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
