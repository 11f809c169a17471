"""Reading the store's trees with few git processes."""

import os
from collections.abc import Iterable

from ..workspace.store import Store


def read_files(store: Store, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
    """The content of those paths that are files in `tree`."""
    wanted = [path for path in paths if "\n" not in path]
    if not wanted:
        return {}
    answer = store.git_bytes("cat-file", "--batch", stdin=os.fsencode("".join(f"{tree}:{path}\n" for path in wanted)))
    contents, at = {}, 0
    for path in wanted:
        end = answer.index(b"\n", at)
        *_, kind, size = answer[at:end].split()
        at = end + 1
        if size.isdigit():
            if kind == b"blob":
                contents[path] = answer[at : at + int(size)]
            at += int(size) + 1
    return contents


def listed(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    every = list(names)
    return ", ".join(every[:limit]) + (f" and {len(every) - limit:,} more" if len(every) > limit else "")
