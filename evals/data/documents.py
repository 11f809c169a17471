"""Load documents with known holes: drafts that their authors mended, and RFCs with their errata."""

import csv
import re
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.model import Strict

_ERRATUM = re.compile(r"(Errata\d+)-RFC(\d+)")


class Hole(Strict):
    id: Text
    description: Text
    visible: bool = True
    """Whether it can be seen from the document alone."""


class ReviewTask(Strict):
    """A task for readers: a document with known holes."""

    id: Text
    text: str
    name: str = "design.md"
    holes: list[Hole] = []
    """A model judges whether a finding is one of these."""
    lines: list[int] = []
    """Where the hole is, counted from 1. They decide only if no hole is described."""


def load_documents(folder: Path) -> list[ReviewTask]:
    drafts = [_draft(path.parent) for path in sorted([*folder.glob("BEFORE.md"), *folder.glob("*/BEFORE.md")])]
    unseen = _not_visible(folder / "visibility.csv")
    return [
        task.but(holes=[hole.but(visible=hole.id not in unseen) for hole in task.holes])
        for task in (*_rfcs(folder), *drafts)
    ]


def _draft(folder: Path) -> ReviewTask:
    """The hole is what `hole.md` describes, or else on the lines in `lines.txt`, or else where the fix is."""
    name, text = folder.resolve().name, read_text(folder / "BEFORE.md")
    if (described := folder / "hole.md").exists():
        if not (description := read_text(described).strip()):
            raise InputError(f"{described} is empty. Describe the hole there, or remove the file.")
        return ReviewTask(id=name, text=text, holes=[Hole(id=name, description=description)])
    old, new = ([line.strip() for line in version.split("\n")] for version in (text, read_text(folder / "AFTER.md")))
    edits = [edit for edit in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if edit[0] != "equal"]
    # Text that was only added belongs to the lines on either side of it.
    lines = {n for _, start, end, _, _ in edits for n in (range(start + 1, end + 1) or (start, start + 1))}
    if (named := folder / "lines.txt").exists():
        lines = set(map(int, re.findall(r"\d+", read_text(named))))
    if not lines:
        raise InputError(f"Nothing in {folder} says where the hole is. Write its line numbers in lines.txt.")
    return ReviewTask(id=name, text=text, lines=sorted(lines))


def _rfcs(folder: Path) -> list[ReviewTask]:
    """Make a task of each `rfcN.txt` that has errata, in files named as RFCScope names them."""
    errata: dict[str, dict[str, Hole]] = defaultdict(dict)
    for path in sorted(folder.rglob("Errata*-RFC*.md")):
        if named := _ERRATUM.fullmatch(path.stem):
            errata[f"rfc{named[2]}"][named[1]] = Hole(id=named[1], description=read_text(path))
    texts = {path.stem: path for path in sorted(folder.rglob("rfc*.txt")) if path.stem in errata}
    return [
        ReviewTask(id=rfc, name=path.name, text=read_text(path), holes=[*errata[rfc].values()])
        for rfc, path in texts.items()
    ]


def _not_visible(path: Path) -> set[str]:
    rows = csv.DictReader(read_text(path).splitlines() if path.exists() else [], skipinitialspace=True)
    labels = {row.get("hole"): (row.get("visible") or "").strip().lower() for row in rows}
    if None in labels or not set(labels.values()) <= {"yes", "no"}:
        raise InputError(f"{path} needs the columns hole and visible, with yes or no in each row of the second.")
    return {hole for hole, label in labels.items() if hole and label == "no"}
