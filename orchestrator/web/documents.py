"""Lay out a document with findings beside it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.review.documents import lines_of


@dataclass
class Passage:
    """Some lines of a document, and the findings about the first."""

    start: int
    findings: list[Finding]
    lines: list[str] = field(default_factory=list)


def annotate(documents: dict[str, str], findings: Sequence[Finding]) -> tuple[dict[str, list[Passage]], list[Finding]]:
    """Split each document into passages, those with findings first. Also return the findings about no line."""
    waiting: dict[tuple[str | None, int | None], list[Finding]] = defaultdict(list)
    for finding in findings:
        waiting[finding.document, finding.line].append(finding)
    faulted = {finding.document for finding in findings}
    annotated: dict[str, list[Passage]] = {name: [] for name in sorted(documents, key=lambda name: name not in faulted)}
    for name, passages in annotated.items():
        for number, line in enumerate(lines_of(documents[name]), 1):
            about = waiting.pop((name, number), [])
            if about or not passages or (passages[-1].findings and not passages[-1].lines[-1].strip()):
                passages.append(Passage(number, about))
            passages[-1].lines.append(line.rstrip("\r\n"))
    return annotated, [finding for rest in waiting.values() for finding in rest]
