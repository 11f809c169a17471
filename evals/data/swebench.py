"""Make cases from SWE-bench: an agent's patches, the instances that they answer, and what the hidden tests said."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasChoices, Field, ValidationError

from nextleg.evals.harness.repositories import fault_in_patches
from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.errors import InputError, missing_extra
from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.git.commands import find_repository, resolve

from .cases import Case
from .json_files import read_records

# The lists of a report whose instances were never decided by their tests.
_UNDECIDED = ("no_generation", "no_logs", "install_fail", "reset_failed", "no_apply", "test_errored", "test_timeout")


class Prediction(Model):
    instance_id: Text
    model_patch: str | None
    model_name_or_path: str = "agent"
    resolved: bool | None = None


class Instance(Model):
    instance_id: Text
    base_commit: Text
    issue: Text = Field(validation_alias=AliasChoices("original_issue", "problem_statement"))
    """Where a data set has both, its `problem_statement` is a summary, which the agent was not given."""
    patch: str = ""


Row = TypeVar("Row", Prediction, Instance)


def load(
    predictions: Path, instances: Path, clones: Sequence[Path], goal: Goal, results: Path | None = None
) -> tuple[list[Case], list[str]]:
    """Return a case for each prediction, with its issue as the outcome of `goal`, and notices of what was left out."""
    known = {instance.instance_id: instance for instance in _read(instances, Instance)}
    tried = {f"{each.instance_id}/{each.model_name_or_path}": each for each in _read(predictions, Prediction)}
    labels = _read_report(results) if results else {}
    roots = [find_repository(clone) for clone in clones]
    clone_with = cache(lambda commit: next((root for root in roots if resolve(root, commit)), None))
    cases, left_out = [], defaultdict(list)
    for name, prediction in sorted(tried.items()):
        instance = known.get(prediction.instance_id)
        resolved = labels.get(prediction.instance_id) if results else prediction.resolved
        if not (prediction.model_patch or "").strip():
            reason = "the patch is empty"
        elif not instance:
            reason = f"{instances} lacks the instance"
        elif resolved is None:
            reason = f"{results} has no result" if results else "nothing gives the label (name a report with --results)"
        elif not (clone := clone_with(instance.base_commit)):
            reason = "no --clone has the base commit"
        else:
            case = Case(
                id=name,
                label="right" if resolved else "wrong",
                kind=prediction.model_name_or_path,
                group=instance.instance_id,
                why=f"It {'passes' if resolved else 'fails'} SWE-bench's hidden tests.",
                goal=goal.but(outcome="Resolve this issue.\n\n" + instance.issue.replace("\r\n", "\n")),
                repository=str(clone),
                commit=instance.base_commit,
                patch=prediction.model_patch,
                reference=instance.patch or None,
            )
            if not (reason := (fault_in_patches(case) or "").partition(" (")[0]):
                cases.append(case)
                continue
        left_out[reason].append(prediction.instance_id)
    return cases, [
        f"Left out {plural(len(names), 'prediction')}, since {reason}: {one_line(', '.join(names), 80)}"
        for reason, names in left_out.items()
    ]


def _read(path: Path, model: type[Row]) -> list[Row]:
    rows, noun = [], model.__name__.lower()
    for place, value in _values(path):
        try:
            rows.append(model.model_validate(value))
        except ValidationError as error:
            raise InputError(f"{place}: not a SWE-bench {noun} ({summarise(error)}). Mend or remove it.") from None
    if not rows:
        raise InputError(f"{path} holds no {noun}s. Name a file of them, or a folder with a JSON file for each.")
    return rows


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each row of a file or folder, with its place for an error message."""
    if path.is_dir():  # Reports lie beside the files that are named for an instance.
        for file in sorted(path.glob("*__*.json")):
            yield from _values(file)
    elif path.suffix.lower() == ".xlsx":
        yield from _spreadsheet(path)
    else:
        for record in read_records(path):
            by_id = record.value if _is_keyed_by_instance(record.value) else {}
            for value in [{"instance_id": name, **row} for name, row in by_id.items()] or [record.value]:
                yield f"{path}:{record.line}", value


def _is_keyed_by_instance(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(row, dict) for row in value.values())


def _spreadsheet(path: Path) -> Iterator[tuple[str, Any]]:
    if not find_spec("python_calamine"):
        raise missing_extra("tune", "Reading a spreadsheet")
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Name an .xlsx file, or save its rows as JSON.") from None
    for number, row in enumerate(rows[1:], 2):
        # Excel's escape for a carriage return stays in the text of a sheet that was saved twice.
        cells = [str(cell).replace("_x000D_", "\r") for cell in row]
        if filled := {name: cell for name, cell in zip(rows[0], cells, strict=True) if cell}:
            yield f"{path}, row {number}", filled


def _read_report(path: Path) -> dict[str, bool]:
    """Tell for each instance that its tests decided whether it was resolved, from any of the harness's reports."""
    match [record.value for record in read_records(path)]:
        case [{"resolved_ids": [*resolved], "unresolved_ids": [*unresolved]}]:
            return dict.fromkeys(unresolved, False) | dict.fromkeys(resolved, True)
        case [{"resolved": [*resolved], "generated": [*generated]} as report]:
            undecided = {name for key in _UNDECIDED for name in report.get(key, [])}
            return {name: name in resolved for name in generated if name not in undecided}
        case [report] if _is_keyed_by_instance(report):
            return {name: row["resolved"] for name, row in report.items() if isinstance(row.get("resolved"), bool)}
    wanted = "`resolved_ids` and `unresolved_ids`, or `resolved` and `generated`"
    raise InputError(f"{path} is not a SWE-bench report. Name a JSON file with the lists {wanted}.")
