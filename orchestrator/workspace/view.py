"""What a confined command sees of the file system. Each kind of sandbox puts it into its own words."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

Right = Literal["hidden", "read", "write"]


class View:
    """Rights by real path. The rule nearest to a path decides, and without one it can be read."""

    def __init__(self) -> None:
        self._rules: dict[Path, Right] = {}

    def set(self, right: Right, paths: Iterable[Path]) -> None:
        """Replaces an earlier rule for the same path, and no rule for a path inside it."""
        for path in paths:
            # A setting may point at /dev/null, which has to go on working.
            with suppress(OSError, RuntimeError):
                if not (real := path.resolve(strict=True)).is_char_device():
                    self._rules[real] = right

    def right_to(self, real_path: Path) -> Right:
        return next((self._rules[place] for place in (real_path, *real_path.parents) if place in self._rules), "read")

    def names(self, real_path: Path) -> bool:
        return real_path in self._rules

    def __iter__(self) -> Iterator[tuple[Path, Right]]:
        """The rules that make a difference, a folder's before those for what is in it."""
        for path, right in sorted(self._rules.items()):
            if path == path.parent or right != self.right_to(path.parent):
                yield path, right
