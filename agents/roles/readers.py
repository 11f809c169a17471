"""The readers review documents, each by a method of its own. None hears what another has said."""

import json
import re

from nextleg.orchestrator.contract.findings import ReaderReport

from .role import Role, RoleInput


class ReaderInput(RoleInput):
    documents: dict[str, str]
    """Text by file name."""


class Restatement(ReaderReport):
    restatement: str


Reader = Role[ReaderInput, ReaderReport]

RESTATE: Reader = Role("restate", "reviewer", ReaderInput, Restatement, tools="none")
HOLE_FINDER: Reader = Role("hole-finder", "reviewer", ReaderInput, ReaderReport, tools="none")
TOMORROW_IMPLEMENTER: Reader = Role("tomorrow-implementer", "reviewer", ReaderInput, ReaderReport, tools="none")
READERS = (RESTATE, HOLE_FINDER, TOMORROW_IMPLEMENTER)
CODE_READER: Reader = Role("code-reader", "reviewer", ReaderInput, ReaderReport, tools="inspect")


def own_reader(name: str, job: str) -> Reader:
    """Make a user's reader. `job` is plain text, which goes between the documents and the usual reply format."""
    slug = "-".join(re.findall(r"\w+", name.lower().removesuffix("reader"))) or "own"
    prompt = f'{{% set job = {json.dumps(job.strip(), ensure_ascii=False)} %}}{{% include "own-reader.md" %}}'
    return Role(f"{slug}-reader", "reviewer", ReaderInput, ReaderReport, tools="none", prompt=prompt)
