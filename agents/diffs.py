"""Fit a diff into a prompt, so that what a role most needs to see is the last to go."""

import re
from dataclasses import dataclass
from itertools import groupby

from nextleg.orchestrator.contract.text import clip
from nextleg.orchestrator.proof.conventions import is_generated, is_prose_or_data, looks_like_test

_MOST_NAMED = 500
_SHORTEST_PART = 1500
"""A shorter part of a file tells less than its line in the list."""


@dataclass(frozen=True)
class _FileDiff:
    text: str

    @property
    def path(self) -> str:
        return re.split(r' "?b/', self.text.partition("\n")[0], maxsplit=1)[-1].rstrip('"')

    @property
    def counts(self) -> str:
        hunks = self.text.partition("\n@@")[2]
        return " ".join(sign + str(hunks.count(f"\n{sign}")) for sign in "+-")

    @property
    def rank(self) -> int:
        """Source comes first, then tests, then prose and data, then deleted and generated files."""
        if is_generated(self.path) or "\ndeleted file mode" in self.text.partition("\n@@")[0]:
            return 3
        return 2 if is_prose_or_data(self.path) else int(looks_like_test(self.path))


def fit_diff(diff: str, limit: int) -> str:
    """Cut a diff to about `limit` characters, file by file, after a list of its files with their counts."""
    if len(diff) <= limit:
        return diff
    files = sorted(map(_FileDiff, re.split(r"(?m)^(?=diff --git )", diff)[1:]), key=lambda file: file.rank)
    shares, left = {}, limit
    for _, peers in groupby(files, key=lambda file: file.rank):
        # Files of one rank share evenly, and what a short one leaves goes to the longer ones.
        waiting = sorted(peers, key=lambda file: len(file.text))
        for position, file in enumerate(waiting):
            share = min(len(file.text), max(left // (len(waiting) - position), _SHORTEST_PART))
            shares[file] = share if share <= left else 0
            left -= shares[file]

    def line(file: _FileDiff) -> str:
        remark = "" if shares[file] == len(file.text) else " (cut)" if shares[file] else " (not shown)"
        return f"# {file.path}: {file.counts}{remark}\n"

    listing = "".join(map(line, files[:_MOST_NAMED]))
    listing += f"# and {len(files) - _MOST_NAMED:,} more files\n" if len(files) > _MOST_NAMED else ""
    parts = "".join(clip(file.text, shares[file]) for file in files if shares[file])
    return f"# This change is too long to show whole. Its files:\n{listing}\n{parts}"
