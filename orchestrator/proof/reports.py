"""A test runner's report of each test: its form, reading JUnit XML, and combining the reports of one command."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line

_LARGEST_REPORT = 64 * 2**20


class ReportedTest(Model):
    id: str
    outcome: Literal["passed", "failed", "skipped", "broken", "unrun", "deselected"]
    """`broken` is a file or suite that could not load; `unrun` was collected, and the runner stopped before it."""
    file: str = ""
    skipped_in: str = ""
    how: Literal["", "undecided", "unexpected pass"] = ""
    """Of a failure. `undecided` leaves open whether the test skips itself: its set-up failed, or it did both."""

    @property
    def is_red(self) -> bool:
        return self.outcome in ("failed", "broken")

    @property
    def ran(self) -> bool:
        return self.outcome in ("passed", "failed")


class RunnerReport(Model):
    runner: str = ""
    """The name of each runner that reported, with spaces between."""
    cases: list[ReportedTest] = []
    finished: bool = True
    meddlers: list[str] = []
    """The project's files whose code had become part of the runner."""
    damage: str = ""

    @property
    def runners(self) -> set[str]:
        return {*self.runner.split()}

    def as_if_passed(self) -> "RunnerReport | None":
        """The report of a run that is known to pass without the instruments. None if they cut it short."""
        cases = [case.but(outcome="passed", how="") if case.ran else case for case in self.cases]
        is_whole = self.finished and not self.damage and all(c.outcome not in ("broken", "unrun") for c in cases)
        return self.but(cases=cases) if is_whole and any(case.ran for case in cases) else None


class Note(Model):
    """Something that a hook saw happen."""

    kind: Literal["meddled", "equals-anything", "caught", "swallowed", "figure"]
    file: str
    name: str = ""


def read_notes(out: Path, checkout: Path) -> list[Note]:
    notes = []
    for path in sorted(out.glob("*.note"))[:1000]:
        try:
            note = Note.model_validate_json(read_bounded(path))
        except ValueError:
            continue
        notes.append(note.but(file=note.file.removeprefix(f"{checkout}/")))
    return notes


def read_hook_reports(out: Path) -> list[RunnerReport]:
    try:
        return [RunnerReport.model_validate_json(read_bounded(path)) for path in sorted(out.glob("*.json"))]
    except ValidationError:
        return [RunnerReport(damage="its runner's report is damaged")]


def combine(parts: list[RunnerReport], checkout: Path, junit: str | None) -> RunnerReport | None:
    """Make one report of all that a command reported, or None. `junit` is where the check says that it writes one."""
    if junit:
        own = read_junit(_junit_files(checkout, junit), junit, checkout)
        others = _not_reported_by(parts, own.cases)
        parts = [*parts, own.but(cases=others)] if others or own.damage or not parts else parts
    if not parts:
        return None
    # A test that one command runs twice, as in `pytest || pytest --last-failed`, counts as it last ran.
    cases: dict[str, ReportedTest] = {}
    for case in (case for part in parts for case in _named_apart(part.cases, checkout)):
        if case.id not in cases or case.ran or not cases[case.id].ran:
            cases[case.id] = case
    return RunnerReport(
        runner=" ".join(dict.fromkeys(part.runner for part in parts)),
        cases=list(cases.values()),
        finished=all(part.finished for part in parts),
        meddlers=sorted({file for part in parts for file in part.meddlers}),
        damage=next((part.damage for part in parts if part.damage), ""),
    )


def _not_reported_by(parts: list[RunnerReport], junit: list[ReportedTest]) -> list[ReportedTest]:
    """The JUnit cases that no adapter has reported too. The two ids of one test differ only in how they are written."""

    def words(case: ReportedTest) -> list[str]:
        return re.findall(r"\w+", re.sub(r"\.py$|\(\)$", "", case.id)) or [""]

    reported = defaultdict(list)
    for case in (case for part in parts for case in part.cases):
        reported[words(case)[-1]].append(({"test", *words(case)}, case))  # Node calls every class "test".

    def is_twin(case: ReportedTest) -> bool:
        own = words(case)
        return any(known >= {*own} and (twin.is_red or not case.is_red) for known, twin in reported[own[-1]])

    return [case for case in junit if not is_twin(case)]


def read_bounded(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_LARGEST_REPORT)


def _named_apart(cases: Iterable[ReportedTest], checkout: Path) -> Iterator[ReportedTest]:
    """The same test must have the same id in every checkout, and two tests must not share one."""
    seen: Counter[str] = Counter()
    for case in sorted(cases, key=lambda case: case.outcome):  # Namesakes may end in any order.
        name = case.id.replace(f"{checkout}/", "")
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        yield case if name == case.id else case.but(id=name)


def _junit_files(checkout: Path, junit: str) -> list[Path]:
    place = checkout / junit
    if place.is_dir():
        return sorted(place.rglob("*.xml"))
    return [place] if place.exists() else sorted(Path("/").glob(str(place).lstrip("/")))


def clear_junit(checkout: Path, junit: str) -> None:
    """Delete earlier reports: one that was committed, or left by another run, says nothing about this one."""
    for path in _junit_files(checkout, junit):
        if path.parent.resolve().is_relative_to(checkout) or path == Path(junit):
            path.unlink()


def read_junit(paths: list[Path], name: str, checkout: Path) -> RunnerReport:
    from junitparser import JUnitXml

    if not paths:
        return RunnerReport(runner="junit", damage=f"it wrote no report at {name}")
    cases = []
    for path in paths:
        try:
            content = read_bounded(path)
            if b"<!ENTITY" in content:
                raise ValueError("it defines entities")
            elements = JUnitXml.fromstring(content)._elem.iter("testcase")
        except Exception as error:  # Each XML parser has errors of its own.
            return RunnerReport(runner="junit", damage=f"its report {name} is damaged ({one_line(str(error), 80)})")
        for element in elements:
            title, kinds = element.get("name", ""), {child.tag for child in element}
            red = kinds & {"failure", "error"}
            cannot_load = red and re.search(r"collection failure|failed to run", str([c.attrib for c in element]))
            owner = element.get("classname", "")
            file = (element.get("file") or owner).removeprefix(f"{checkout}/")
            file = file if not file.startswith("/") and os.path.isfile(checkout / file) else ""  # noqa: PTH113
            is_file = bool(file) and title == file
            outcome = "broken" if cannot_load or (red and is_file) else "failed" if red else "passed"
            outcome = "skipped" if "skipped" in kinds and not red else outcome
            cases.append(ReportedTest(id="::".join(filter(None, (owner, title))), outcome=outcome, file=file))
    return RunnerReport(runner="junit", cases=cases)
