"""The file system as a confined command sees it. Each kind of sandbox translates this into its own rules."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Right = Literal["hidden", "read", "write"]


@dataclass
class View:
    """Rights by real path. The rule nearest to a path decides, and without one it is hidden."""

    rules: dict[Path, Right] = field(default_factory=dict)
    links: set[Path] = field(default_factory=set)
    """The symbolic links on the way to what is shown, which must lead where they do outside."""
    replaced: dict[Path, bytes] = field(default_factory=dict)
    """Hidden files, each with the content that is shown in its place."""
    empty: set[Path] = field(default_factory=set)
    """Folders that exist even though they are hidden."""

    def set(self, right: Right, paths: Iterable[Path]) -> None:
        """Give paths a right. This replaces an earlier rule for the same path, and no rule for a path inside it."""
        for path in paths:
            with suppress(OSError, RuntimeError):
                # A setting may point at /dev/null, which has to go on working.
                if not (real := path.resolve(strict=True)).is_char_device():
                    self.rules[real] = right
                    self.replaced.pop(real, None)
                    if right != "hidden" and real != path:
                        self.links.update(links_to(path))

    def replace(self, file: Path, content: bytes) -> None:
        self.set("hidden", [file])
        self.replaced[file.resolve()] = content

    def copy(self) -> "View":
        return View(dict(self.rules), {*self.links}, dict(self.replaced), {*self.empty})

    def right_to(self, real_path: Path) -> Right:
        return next((self.rules[place] for place in (real_path, *real_path.parents) if place in self.rules), "hidden")

    def __iter__(self) -> Iterator[tuple[Path, Right]]:
        """Yield the rules that make a difference, a folder's before those for what is in it."""
        for path, right in sorted(self.rules.items()):
            if right != (self.right_to(path.parent) if path.name else "hidden"):
                yield path, right

    def hidden_links(self) -> list[Path]:
        return sorted(link for link in self.links if self.right_to(link.parent) == "hidden")


def links_to(path: Path) -> Iterator[Path]:
    """Yield the symbolic links that opening `path` passes through. The path must exist, so that they form no loop."""
    for step in (path, *path.parents):
        if step.is_symlink():
            yield (link := step.parent.resolve() / step.name)
            yield from links_to(link.parent / link.readlink())


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return any(real.is_relative_to(os.path.realpath(folder)) for folder in folders)
