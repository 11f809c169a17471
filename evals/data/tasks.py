"""A task: a goal for a generator, and an oracle that is run only afterwards."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from nextleg.evals.harness.repositories import write_files
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Seconds, Text
from nextleg.orchestrator.contract.model import Strict
from nextleg.orchestrator.sandbox.lending import paths_in
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, Shell, read_log

from .cases import Entry, Files


class Oracle(Strict):
    run: Text
    """A shell command that exits 0 if the work is right."""
    files: Files = {}
    """Laid over the work first."""
    prints: str = ""
    """Text that it must also print, so that work which exits early does not pass."""
    timeout: Seconds = 120

    def accepts(self, folder: Path, shell: Shell, log: Path) -> bool:
        write_files(folder, self.files)
        command = Command(self.run, folder, log, self.timeout, access=Access(readable=paths_in(self.run)))
        return shell.run(command).code == 0 and self.prints in read_log(log, 2**20)


class Task(Entry):
    oracle: Oracle


class ReviewTask(Strict):
    """A task for readers: a document with a known hole."""

    id: Text
    text: str
    lines: list[int]
    """Where the hole is, counted from 1."""


def load_drafts(folder: Path) -> list[ReviewTask]:
    """Load documents whose authors mended a hole: a folder each, with BEFORE.md and AFTER.md."""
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
