"""Gets and reads a test runner's report of each test."""

import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line

from .command_graph import CommandGraph
from .environment import HOOKS

_LARGEST_REPORT = 64 * 2**20
_PYTEST_XML = "pytest.xml"
_UNITTEST_SUMMARY = re.compile(r"^Ran (\d+) tests? in \S+\n\n(?:OK|FAILED|NO TESTS RAN)(.*)$", re.M)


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
    cases: list[ReportedTest] = []
    finished: bool = True
    meddlers: list[str] = []
    """The project's files whose code had become part of the runner."""
    damage: str = ""


class Note(Model):
    """Something that a hook saw happen."""

    kind: Literal["meddled", "equals-anything", "caught", "swallowed", "figure"]
    file: str
    name: str = ""


def reporting_environment(
    commands: CommandGraph, out: Path, has_node: bool, extra: dict[str, str], own_reporter: bool = True
) -> dict[str, str]:
    """Variables that make pytest, unittest and `node --test` report to `out`, however deep they are started."""
    env = {**extra, "NEXTLEG_REPORTS": str(out), "NEXTLEG_NOTES": str(out)}
    if "pytest" in commands.programs and re.search(r"PYTHONPATH *:?=|python[\d.]* -[IE]\b", commands.text):
        # The hook may not be found, so pytest's own report stands by.
        env["PYTEST_ADDOPTS"] = (
            f"{(os.environ | extra).get('PYTEST_ADDOPTS', '')} --junitxml={shlex.quote(str(out / _PYTEST_XML))}"
        )
    if has_node and (version := _node_version(shutil.which("node"))) >= (18, 17):
        users = env["NEXTLEG_NODE_OPTIONS"] = os.environ.get("NODE_OPTIONS", "")
        flags = [f'--require "{HOOKS / "preload.cjs"}"']
        if own_reporter:
            flags += [f'--test-reporter="{HOOKS / "reporter.cjs"}"', "--test-reporter-destination=stderr"]
            # Node wants a destination for each reporter once there are two.
            theirs = f"{commands.text} {users}"
            if not re.search(r"--test-reporter[= ]", theirs):
                flags.append(f"--test-reporter={'spec' if version >= (23,) else 'tap'}")
            if "--test-reporter-destination" not in theirs:
                flags.append("--test-reporter-destination=stdout")
        env["NODE_OPTIONS"] = " ".join([*flags, users])
    return env


@cache
def _node_version(node: str | None) -> tuple[int, ...]:
    printed = subprocess.run([node, "--version"], capture_output=True, text=True).stdout if node else ""
    return tuple(map(int, re.findall(r"\d+", printed)))


def read_notes(out: Path, checkout: Path) -> list[Note]:
    notes = []
    for path in sorted(out.glob("*.note"))[:1000]:
        try:
            note = Note.model_validate_json(_bounded(path))
        except ValueError:
            continue
        notes.append(note.but(file=note.file.removeprefix(f"{checkout}/")))
    return notes


def read_report(out: Path, checkout: Path, junit: str | None, output: str) -> RunnerReport | None:
    """Everything that one command reported, or None. `junit` is where the check says that its report is."""
    try:
        parts = [RunnerReport.model_validate_json(_bounded(path)) for path in sorted(out.glob("*.json"))]
    except ValidationError:
        return RunnerReport(damage="its runner's report is damaged")
    if junit:
        own = _read_junit(_junit_files(checkout, junit), junit, checkout)
        parts = parts if parts and not own.damage else [own]
    elif not parts and (out / _PYTEST_XML).exists():
        parts = [_read_junit([out / _PYTEST_XML], _PYTEST_XML, checkout)]
    elif not parts:
        parts = [_count_unittests(*summary) for summary in _UNITTEST_SUMMARY.findall(output)[-1:]]
    if not parts:
        return None
    # A test that one command runs twice, as in `pytest || pytest --last-failed`, counts as it last ran.
    cases: dict[str, ReportedTest] = {}
    for case in (case for part in parts for case in _named_apart(part.cases, checkout)):
        if case.id not in cases or case.ran or not cases[case.id].ran:
            cases[case.id] = case
    return RunnerReport(
        runner=parts[0].runner,
        cases=list(cases.values()),
        finished=all(part.finished for part in parts),
        meddlers=sorted({file for part in parts for file in part.meddlers}),
        damage=parts[0].damage,
    )


def _bounded(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_LARGEST_REPORT)


def _named_apart(cases: Iterable[ReportedTest], checkout: Path) -> Iterator[ReportedTest]:
    """The same test must have the same id in every checkout, and two tests must not share one."""
    seen: Counter[str] = Counter()
    for case in cases:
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


def _read_junit(paths: list[Path], name: str, checkout: Path) -> RunnerReport:
    from junitparser import JUnitXml

    if not paths:
        return RunnerReport(runner="junit", damage=f"it wrote no report at {name}")
    cases = []
    for path in paths:
        try:
            content = _bounded(path)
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


def _count_unittests(total: str, details: str) -> RunnerReport:
    """Where the hook was not found, unittest's last lines still give the numbers."""
    counts = {kind: int(count) for kind, count in re.findall(r"(\w[\w ]*)=(\d+)", details)}
    skipped = counts.pop("skipped", 0) + counts.pop("expected failures", 0)
    outcomes = ["skipped"] * min(skipped, 10**5) + ["failed"] * min(sum(counts.values()), 10**5)
    outcomes += ["passed"] * (min(int(total), 10**5) - len(outcomes))
    return RunnerReport(
        runner="summary", cases=[ReportedTest(id=f"test {n}", outcome=each) for n, each in enumerate(outcomes, 1)]
    )
