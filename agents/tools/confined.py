"""Opening files on a model's behalf. This runs outside the sandbox, so it reaches less than a command does."""

import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .outcome import ToolError


@dataclass(frozen=True)
class ConfinedFiles:
    root: Path
    relative: Path
    """Holds no link and no `..`."""

    def open(self, *, write: bool = False) -> BinaryIO:
        """Walks down without following links, since a background job may have planted one since `locate`."""
        with ExitStack() as stack:
            stack.callback(os.close, folder := os.open(self.root, os.O_RDONLY | os.O_DIRECTORY))
            for name in self.relative.parts[:-1]:
                if write:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                stack.callback(os.close, folder)
            # Without O_NONBLOCK, opening a named pipe would hang.
            flags = (os.O_WRONLY | os.O_CREAT | os.O_TRUNC if write else os.O_RDONLY) | os.O_NOFOLLOW | os.O_NONBLOCK
            file = os.open(self.relative.name or ".", flags, 0o666, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(file).st_mode):
            os.close(file)
            raise ToolError(f"{self.relative} is not a regular file", "List a folder with `ls` in the shell.")
        return os.fdopen(file, "wb") if write else os.fdopen(file, "rb")


def locate(path: Path, roots: Sequence[Path]) -> ConfinedFiles:
    real = Path(os.path.realpath(path))
    for root in roots:
        if real.is_relative_to(root):
            return ConfinedFiles(root, real.relative_to(root))
    hint = f"This tool reaches only {roots[0]}. For /tmp, or what the goal lends by `read`, use the shell."
    raise ToolError(f"{path} is outside the repository, or leads out of it", hint)
