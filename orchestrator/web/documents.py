"""Lay out longer text: a document with findings beside it, and a diff."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.review.documents import lines_of

LONGEST_DIFF = 2000
_LONGEST_LINE = 1000
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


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


@dataclass
class FileDiff:
    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each with its kind."""

    def count(self, kind: str) -> int:
        return sum(found == kind for found, _ in self.lines)


@dataclass
class Diff:
    files: list[FileDiff]
    left_out: int = 0
    """Lines."""
    fault: str = ""


def read_diff(patch: str) -> Diff:
    """Parse a patch as git prints it."""
    lines, files, in_header = patch.split("\n")[:-1], [], False
    for line in lines[:LONGEST_DIFF]:
        if line.startswith("diff --git "):
            files.append(FileDiff(_name(line.removeprefix("diff --git "))))
            in_header = True
        elif in_header and not line.startswith("@@"):
            if not line.startswith(("index ", "--- ", "+++ ", "similarity ", "new file mode 100644")):
                files[-1].lines.append(("hunk", line))
        else:
            in_header = False
            shown = line.removesuffix("\r") if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} […]"
            files[-1].lines.append((_LINE_KINDS.get(line[:1], "same"), shown))
    return Diff(files, left_out=max(0, len(lines) - LONGEST_DIFF))


def _name(pair: str) -> str:
    """Read x from `a/x b/x`. A name may hold spaces, so the halves are compared."""
    old, new = (half.strip('"')[2:] for half in (pair[: len(pair) // 2], pair[len(pair) // 2 + 1 :]))
    return new if old == new else pair.removeprefix("a/").replace(" b/", " → ", 1)
