"""Lay out a patch file by file, with counts as git's and the long ones cut, or a document beside its findings."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.review.documents import lines_of

MOST_LINES = 400
"""Of one file. Many files share ten times as much, so that none is left out."""
_LONGEST_LINE = 1000
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_NOTES = {
    r"new file mode 100644": "new",
    r"new file mode 100755": "new, executable",
    r"new file mode 120000": "new link",
    r"new file mode 160000": "new submodule",
    r"deleted file mode \d+": "deleted",
    r"rename to .*": "renamed",
    r"new mode 100755": "made executable",
    r"new mode 100644": "no longer executable",
    r"Binary files .*|GIT binary patch": "binary",
}


@dataclass
class FileDiff:
    name: str
    notes: list[str]
    """What its lines do not show, such as that it is new, renamed or binary."""
    added: int
    removed: int
    lines: list[tuple[str, str]]
    """Those that are shown, each with its kind."""
    left_out: int = 0
    """Lines."""
    shortened: int = 0
    """Lines that are shown without their end."""

    def cut(self, most: int) -> None:
        self.left_out = len(self.lines[most:])
        self.shortened = sum(len(line) > _LONGEST_LINE for _, line in self.lines[:most])
        self.lines = [
            (kind, line[:_LONGEST_LINE] + " […]" * (len(line) > _LONGEST_LINE)) for kind, line in self.lines[:most]
        ]


@dataclass
class Diff:
    files: list[FileDiff] = field(default_factory=list)
    link: str = ""
    command: str = ""
    fault: str = ""
    """Why the patch could not be had."""


def read_diff(patch: str, *, link: str = "", command: str = "") -> Diff:
    """Parse a patch as git prints it. It is cut only if a `link` or a `command` is given that shows the whole."""
    files = [_read_file(part) for part in re.split(r"^(?=diff --git )", patch, flags=re.M) if part]
    for file in files if link or command else ():
        file.cut(min(MOST_LINES, 10 * MOST_LINES // len(files)))
    return Diff(files, link, command)


def _read_file(patch: str) -> FileDiff:
    lines = patch.removesuffix("\n").split("\n")
    has_header = patch.startswith("diff --git ")
    start = next((at for at, line in enumerate(lines) if line.startswith("@@")), len(lines)) if has_header else 0
    header, kinds = lines[:start], [_LINE_KINDS.get(line[:1], "same") for line in lines[start:]]
    return FileDiff(
        name=_name(header) if header else "",
        notes=[note for line in header for pattern, note in _NOTES.items() if re.fullmatch(pattern, line)],
        added=kinds.count("added"),
        removed=kinds.count("removed"),
        lines=[(kind, line.removesuffix("\r")) for kind, line in zip(kinds, lines[start:], strict=True)],
    )


def _name(header: list[str]) -> str:
    """Return a file's name as git writes it: in quotes and with escapes if it has a control character or a quote."""
    if moved := [line.split(" ", 2)[2] for line in header if line.startswith(("rename from ", "rename to "))]:
        return " → ".join(moved)
    pair = header[0].removeprefix("diff --git ")  # `a/x b/x`, where x may hold spaces.
    return pair[len(pair) // 2 + 1 :].replace("b/", "", 1)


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
