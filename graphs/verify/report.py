"""The result of `verify`, rendered as text for a terminal, Markdown for a pull request, or JUnit for a CI page."""

import re
from textwrap import indent
from typing import Literal
from xml.etree import ElementTree

from nextleg.orchestrator.contract.evidence import Problem
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import clip, fenced, plural
from nextleg.orchestrator.handoff.markdown import code, inline

_NOT_IN_XML = re.compile("\x1b\\[[0-9;]*m|[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_SUITE_NOTES = {"current": "", "old": "with the baseline tests"}


class VerifiedCheck(Model):
    """One check on the head commit."""

    label: str
    outcome: Literal["passed", "failed", "known-gap", "not-run", "not-proved"]
    """`not-run` after an earlier failure, and `not-proved` for a human check."""
    exam: Literal["current", "old"] = "current"
    on_base: Literal["passed", "failed", "known-gap"] | None = None
    reason: str = ""
    tests: int | None = None
    figure: float | None = None
    seconds: float = 0
    output: str = ""
    log: str = ""

    @property
    def details(self) -> str:
        parts = [
            _SUITE_NOTES[self.exam],
            self.tests is not None and plural(self.tests, "test"),
            self.figure is not None and f"figure {self.figure:g}",
            self.on_base == "failed" and "failed on the base",
        ]
        return ", ".join(part for part in parts if part)


class Verification(Model):
    passed: bool
    problems: list[Problem]
    checks: list[VerifiedCheck]
    base: str
    """The commit that the work is judged from: the merge base."""
    head: str
    known_gaps: list[str] = []
    not_proved: list[str] = []
    """What only a person or an evaluator can settle."""
    caveats: list[str] = []

    @property
    def headline(self) -> str:
        verdict = "passed" if self.passed else f"refused, with {plural(len(self.problems), 'problem')}"
        return f"{self.base[:8]}..{self.head[:8]} {verdict}"

    @property
    def advice(self) -> str:
        if not any(problem.kind == "exam" for problem in self.problems):
            return ""
        return "If those tests are meant to change, list them under `constraints.may_change_checks` in the goal."

    @property
    def remarks(self) -> list[tuple[str, list[str]]]:
        groups = {"Known gaps": self.known_gaps, "Not proved": self.not_proved, "Caveats": self.caveats}
        return [(title, texts) for title, texts in groups.items() if texts]

    @property
    def failures(self) -> list[VerifiedCheck]:
        return [check for check in self.checks if check.outcome == "failed" and check.output.strip()]


def as_text(result: Verification) -> str:
    rows = [f"{c.outcome:<10}  {c.label}" + (f"  ({c.details})" if c.details else "") for c in result.checks]
    groups = [("Checks", rows)]
    groups += [(f"Output of {c.label}", [clip(c.output, 2000), f"All of it: {c.log}"]) for c in result.failures]
    groups += [*result.remarks, ("Problems", [f"{problem.kind}: {problem.text}" for problem in result.problems])]
    blocks = ["\n".join([title, *(indent(text.rstrip(), "  ") for text in texts)]) for title, texts in groups if texts]
    return "\n\n".join(filter(None, [*blocks, result.advice, result.headline]))


def as_markdown(result: Verification) -> str:
    blocks = [f"## nextleg verify: {result.headline}"]
    blocks += ["\n".join(f"- **{problem.kind}**: {inline(problem.text)}" for problem in result.problems), result.advice]
    rows = [(code(check.label).replace("|", "\\|"), check.outcome, check.details) for check in result.checks]
    blocks += ["\n".join(f"| {' | '.join(row)} |" for row in [("check", "outcome", "details"), ("---",) * 3, *rows])]
    for title, texts in result.remarks:
        blocks += [f"### {title}", "\n".join(f"- {inline(text)}" for text in texts)]
    for check in result.failures:
        blocks += [f"### Output of {code(check.label)}", fenced(_NOT_IN_XML.sub("", check.output), "text")]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_junit(result: Verification) -> str:
    """Render a case for each check, and one for each problem, since a refusal need not come from a check."""
    suite = ElementTree.Element("testsuite", name="nextleg verify")

    def add(group: str, name: str, seconds: float, mark: str | None, message: str, text: str) -> None:
        name, message, text = (_NOT_IN_XML.sub("", words) for words in (name, message, text))
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=name, time=f"{seconds:.3f}")
        if mark:
            ElementTree.SubElement(case, mark, message=message).text = text

    for check in result.checks:
        mark = {"passed": None, "failed": "failure"}.get(check.outcome, "skipped")
        name = f"{check.label} {_SUITE_NOTES[check.exam]}".strip()
        add("checks", name, check.seconds, mark, check.reason or check.outcome, check.output)
    for number, problem in enumerate(result.problems, 1):
        add("problems", f"{number}: {problem.kind}", 0, "failure", problem.text.partition("\n")[0], problem.text)
    for attribute, path in {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}.items():
        suite.set(attribute, str(len(suite.findall(path))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
