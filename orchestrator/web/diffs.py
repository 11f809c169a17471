"""Split a patch into its files, count each one's lines as git does, and cut the long ones file by file."""

import re
from dataclasses import dataclass, field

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
