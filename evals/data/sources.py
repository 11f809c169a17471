"""Load cases or tasks from the source that a user names."""

from collections import Counter
from pathlib import Path

from nextleg.evals.harness.repositories import fault_in_patches, objects_of
from nextleg.orchestrator.contract.errors import InputError, require_positive
from nextleg.orchestrator.contract.goal import Goal

from . import builtin, exercism, humanevalpack
from .cases import Case, E, Label, read_entries
from .documents import ReviewTask, load_documents
from .json_files import read_records
from .tasks import Task

BUILT_IN = "builtin"


def load_cases(source: str, limit: int | None = None) -> list[Case]:
    """`limit` counts problems, each with a right and a wrong case. In a file of cases it counts those."""
    require_positive(limit=limit)
    if source == BUILT_IN:
        return builtin.cases() if limit is None else _pairs(builtin.cases(), limit)
    path = Path(source)
    if not is_case_file(source):
        return [case for problem in humanevalpack.load(path)[:limit] for case in _right_and_wrong(problem)]
    cases = _from_file(path, Case, limit)
    for case in cases:
        if fault := fault_in_patches(case):
            raise InputError(f"{path}: in the case {case.id!r}, {fault}. Mend or remove it.")
    return cases


def is_case_file(source: str) -> bool:
    """Tell a user's own cases from the built-in ones and from HumanEvalPack."""
    if source == BUILT_IN or Path(source).is_dir():
        return False
    first = next((record.value for record in read_records(Path(source))), None)
    keys = first if isinstance(first, dict) else {}
    if "instance_id" in keys:
        raise InputError(f"{source} is a SWE-bench file. Make cases from it with `nextleg eval swebench`.")
    return "task_id" not in keys


def load_tasks(source: str, limit: int | None = None) -> tuple[list[Task] | list[ReviewTask], list[str]]:
    """The tasks, and notices of what was left out."""
    require_positive(limit=limit)
    path = Path(source)
    if source == BUILT_IN:
        return builtin.tasks()[:limit], []
    if not path.is_dir():
        return _from_file(path, Task, limit), []
    if documents := load_documents(path):
        return documents[:limit], []
    tasks, left_out = exercism.load(path)
    if not tasks:
        wanted = "Exercism's canonical-data.json, nor a BEFORE.md with its AFTER.md, nor an RFC with its errata"
        raise InputError(f"No folder in {path} holds {wanted}, that can be used. Name another folder, or a file.")
    notices = [f"Left out, since their inputs hold the answers: {', '.join(left_out)}."] if left_out else []
    return tasks[:limit], notices


def _from_file(path: Path, model: type[E], limit: int | None) -> list[E]:
    if not (entries := read_entries(path, model)[:limit]):
        raise InputError(f"{path} holds no {model.__name__.lower()}s. Add some, or name {BUILT_IN} in its place.")
    entries = [e.but(repository=str((path.parent / e.repository).resolve())) if e.repository else e for e in entries]
    for entry in {(entry.repository, entry.commit): entry for entry in entries if entry.repository}.values():
        objects_of(entry)
    return entries


def answers_in(source: str) -> str:
    """Where the labels are, which a sandbox must hide."""
    return str(builtin.FOLDER.resolve() if source == BUILT_IN else Path(source).resolve())


def _pairs(cases: list[Case], problems: int) -> list[Case]:
    """Of each problem, the right and the wrong case whose kinds have been taken least."""
    taken: list[Case] = []
    for family in list(dict.fromkeys(case.family for case in cases))[:problems]:
        for label in ("right", "wrong"):
            kinds = Counter(case.kind for case in taken)
            choices = [case for case in cases if (case.family, case.label) == (family, label)]
            taken.append(min(choices, key=lambda case: kinds[case.kind]))
    return taken


def _right_and_wrong(problem: humanevalpack.HumanEvalProblem) -> list[Case]:
    name = "solution.py" if problem.language == "python" else "solution.js"
    # Most buggy solutions fail the examples, so a check that ran them would give the label away.
    goal = Goal(outcome=f"In {name}: {problem.instruction}", verify=[{"file": name}])
    versions: list[tuple[Label, str, str, str]] = [
        ("right", "canonical", "", problem.correct),
        ("wrong", problem.bug_type, problem.failure_symptoms, problem.buggy),
    ]
    group = problem.task_id.partition("/")[2]  # The same problem in both languages.
    return [
        Case(
            id=f"{problem.task_id}/{label}",
            label=label,
            kind=kind,
            group=group,
            why=why,
            goal=goal,
            after={name: code},
            reference={name: problem.correct},
        )
        for label, kind, why, code in versions
    ]
