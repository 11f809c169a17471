"""A case: work for an evaluator to judge, and the truth about it."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ValidationError, model_validator

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.model import Strict

from .json_files import read_records, save_records

Label = Literal["right", "wrong"]
HARVESTED = "harvested"
"""The kind of a case whose label is only an evaluator's verdict."""
OVERRULED = "overruled"


def _inside(name: str) -> str:
    parts = PurePosixPath(name).parts
    if not parts or "\0" in name or {"/", "//", "..", ".git"} & {part.lower() for part in parts}:
        raise ValueError(f"{name!r} is not a file inside the repository")
    return "/".join(parts)


def _no_clash(files: dict[str, str | None]) -> dict[str, str | None]:
    written = {name for name, text in files.items() if text is not None}
    if clash := written & {str(parent) for name in written for parent in PurePosixPath(name).parents}:
        raise ValueError(f"{min(clash)!r} is both a file and a folder")
    return files


Files = Annotated[dict[Annotated[str, AfterValidator(_inside)], str | None], AfterValidator(_no_clash)]
"""Text by path. None stands for a deleted file."""
Work = Files | str
"""A change, as whole files or as a patch."""


class Start(Strict):
    """A goal, and the files that work on it starts from."""

    goal: Goal
    repository: str | None = None
    commit: str | None = None
    """With `repository`, what `before` is laid over. Without them, it is laid over nothing."""
    before: Files = {}


class CaseInput(Start):
    """All that an evaluator's trial is given: there is no field for the label."""

    after: Files | None = None
    patch: str | None = None
    """The work, in place of `after`."""
    reference: Work | None = None
    """A solution that is known to be right. Probes are tried on it, once the evaluator has replied."""

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if (self.after is None) == (self.patch is None):
            raise ValueError("give the work as `after` or as `patch`, and not as both")
        return self

    @property
    def change(self) -> Work:
        return self.after or self.patch or {}


class Entry(Start):
    id: Text


E = TypeVar("E", bound=Entry)


class Case(CaseInput, Entry):
    label: Annotated[Label, BeforeValidator(lambda label: str(label).strip().lower())]
    kind: str = ""
    group: str = ""
    """Cases of one group are related: they stay in one split, and count as one for an interval."""
    why: str = ""

    @property
    def family(self) -> str:
        return self.group or self.id

    @property
    def work(self) -> CaseInput:
        return CaseInput(**{name: getattr(self, name) for name in CaseInput.model_fields})


def read_entries(path: Path, model: type[E]) -> list[E]:
    """The cases, or the tasks, in a file."""
    entries: dict[str, E] = {}
    for value, number, *_ in read_records(path):
        try:
            entry = model.model_validate(value)
        except ValidationError as error:
            cause = f"not a {model.__name__.lower()} ({summarise(error)})"
            raise InputError(f"{path}:{number}: {cause}. Mend or remove it.") from None
        if entry.id in entries:
            raise InputError(f"{path}:{number}: the id {entry.id!r} is there twice. Rename one.")
        if bool(entry.repository) != bool(entry.commit):
            raise InputError(f"{path}:{number}: `repository` and `commit` go together. Give both, or neither.")
        entries[entry.id] = entry
    return list(entries.values())


def save_cases(path: Path, cases: Iterable[Case]) -> None:
    """Put these cases in place of those with the same ids, or at the end of the file."""
    first = {"id", "label", "kind", "group", "why"}  # Where a person who opens the file finds them.
    save_records(
        path, {case.id: case.model_dump(include=first) | case.model_dump(exclude_defaults=True) for case in cases}
    )
