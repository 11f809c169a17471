"""Design documents before and after their authors mended a hole: a folder each, with BEFORE.md and AFTER.md."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError

from .tasks import ReviewTask


def load(folder: Path) -> list[ReviewTask]:
    return [_draft(path.parent) for path in sorted([*folder.glob("BEFORE.md"), *folder.glob("*/BEFORE.md")])]


def _draft(folder: Path) -> ReviewTask:
    """The hole is where the fix changed the text, unless `lines.txt` names its lines."""
    text, mended = read_text(folder / "BEFORE.md"), read_text(folder / "AFTER.md")
    old, new = ([line.strip() for line in version.split("\n")] for version in (text, mended))
    edits = [edit for edit in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if edit[0] != "equal"]
    # Text that was only added belongs to the lines on either side of it.
    lines = {n for _, start, end, _, _ in edits for n in (range(start + 1, end + 1) or (start, start + 1))}
    if (named := folder / "lines.txt").exists():
        lines = set(map(int, re.findall(r"\d+", read_text(named))))
    if not lines:
        raise InputError(f"Nothing in {folder} says where the hole is. Write its line numbers in lines.txt.")
    return ReviewTask(id=folder.resolve().name, text=text, lines=sorted(lines))
