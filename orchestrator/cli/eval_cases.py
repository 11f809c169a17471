"""The commands of `nextleg eval` that make cases and label them: `harvest`, `swebench` and `overrule`."""

from pathlib import Path
from typing import Literal

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.text import one_line, plural

from .output import Json, note, show


def harvest(file: Path, *runs: str, as_json: Json = False) -> int:
    """Add a case to a file for each round that an evaluator graded.

    Parameters
    ----------
    file
        The cases. Those that it has stay as they are.
    runs
        Default: every run of this repository.
    """
    from nextleg.evals.evaluator.labels import harvest as gather

    added, notices = gather(file, runs)
    for notice in notices:
        note(notice)
    lines = [one_line(f"{case.id} {case.label}: {case.why or case.goal.outcome}", 110) for case in added]
    lines.append(f"Added {plural(len(added), 'case')} to {file}, labelled as the evaluator judged them.")
    lines.append(f"Confirm or change a label with: nextleg eval overrule {file} ID right|wrong [WHY]")
    value = {"added": [case.model_dump(include={"id", "label", "why"}) for case in added], "left_out": notices}
    show(value, "\n".join(lines), as_json)
    return 0


def swebench(
    file: Path,
    predictions: Path,
    instances: Path,
    *,
    clone: list[Path],
    results: Path | None = None,
    setup: list[str] | None = None,
    verify: str = "true",
    as_json: Json = False,
) -> int:
    """Add a case to a file for each patch that an agent wrote for SWE-bench.

    Parameters
    ----------
    file
        The cases. Those that it has stay as they are.
    predictions
        A .jsonl or .json file, or a folder with a JSON file for each instance.
    instances
        The data set, as .jsonl, .json or .xlsx.
    clone
        A local clone of an instance's repository. Give it once for each repository.
    results
        The report of SWE-bench's harness, which gives the labels. Default: each prediction's `resolved`.
    setup
        A command that makes a checkout runnable, as in a goal file.
    verify
        The check whose result the evaluator is shown.
    """
    from nextleg.evals.data.cases import Case, read_entries, save_cases
    from nextleg.evals.data.swebench import load

    known = {case.id for case in read_entries(file, Case)} if file.exists() else set()
    if not all(command.strip() for command in [verify, *(setup or [])]):
        raise InputError("--setup and --verify cannot be empty. Give a command, or leave the option out.")
    goal = Goal(outcome="The issue is resolved.", setup=setup or [], verify=[Check(run=verify)])
    cases, notices = load(predictions, instances, clone, goal, results)
    for notice in notices:
        note(notice)
    if not cases:
        raise InputError("No prediction makes a case. Mend what the lines above name.")
    added = [case for case in cases if case.id not in known]
    save_cases(file, added)
    right = sum(case.label == "right" for case in added)
    text = f"Added {plural(len(added), 'case')} to {file}: {right} right and {len(added) - right} wrong."
    value = {"added": [case.model_dump(include={"id", "label", "why"}) for case in added], "left_out": notices}
    show(value, f"{text}\nScore an evaluator with: nextleg eval evaluator {file}", as_json)
    return 0


def overrule(file: str, case: str, label: Literal["right", "wrong"], why: str = "", *, as_json: Json = False) -> int:
    """Say whether the work in a case is really right or wrong.

    Parameters
    ----------
    file
        The cases, as for eval evaluator.
    case
        A case's id. That of a harvested one is RUN/ROUND.
    label
        The truth.
    why
        What the evaluator missed. Tuning uses it in examples.
    """
    from nextleg.evals.evaluator.labels import overrule as relabel

    changed = relabel(file, case, label, why)
    show(changed.model_dump(include={"id", "label", "kind", "why"}), f"{case} is now labelled {label}.", as_json)
    return 0
