"""The file tools: read, search, edit and write."""

import codecs
import difflib
import os
import re
import shlex
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from nextleg.orchestrator.contract.text import plural

from .terminal import Terminal
from .toolbox import IMAGE_BYTES, SHOWN_CHARACTERS, ToolError, ToolResult, image_from, image_type

_LARGEST_FILE = 80 * 2**20
_LONGEST_LINE = 2000
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


@dataclass(frozen=True)
class ConfinedPath:
    """A path that a file tool may open. The tools run outside the sandbox, so they stay below `root`."""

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


def locate(path: Path, roots: Sequence[Path]) -> ConfinedPath:
    """Resolve a path, and raise `ToolError` unless it lies in one of `roots`."""
    real = Path(os.path.realpath(path))
    for root in roots:
        if real.is_relative_to(root):
            return ConfinedPath(root, real.relative_to(root))
    hint = f"This tool reaches only {roots[0]}. For /tmp, or what the goal lends by `read`, use the shell."
    raise ToolError(f"{path} is outside the repository, or leads out of it", hint)


@dataclass(frozen=True)
class FileTools:
    terminal: Terminal
    mask: Callable[[str], str]
    skills: Sequence[Path] = ()

    def read(self, path: str, start: int = 1, lines: int = 500) -> ToolResult:
        """Show a text file with line numbers, or an image. Paths start from the shell's directory.

        Args:
            path: The file.
            start: The first line to show.
            lines: How many to show.
        """
        data = self._load(self._locate(path))
        if image_type(data):
            if not (image := image_from(data)):
                raise ToolError(f"{path} is over {IMAGE_BYTES:,} bytes", "Make a smaller copy, and read that.")
            return ToolResult(f"The image {path}", images=[image])
        every = _lines(self.mask(_decoded(data, path)[0]).removeprefix("\ufeff"))
        if start > max(len(every), 1):
            raise ToolError(f"{path} has only {plural(len(every), 'line')}", "Give a smaller `start`.")
        first = max(start, 1)
        shown = _numbered(every[first - 1 : first - 1 + max(lines, 1)], first)
        following = first + len(shown)
        more = [f"[{len(every):,} lines in all. Go on with start={following}.]"] if following <= len(every) else []
        return ToolResult("\n".join(shown + more) or "(empty file)")

    def search(self, pattern: str, path: str = ".", glob: str = "") -> ToolResult:
        """Find lines that match a regular expression. Leaves out ignored and binary files.

        Args:
            pattern: The regular expression.
            path: A file or folder.
            glob: Only files like this, such as *.py
        """
        file_path = self._locate(path)
        if not (target := file_path.root / file_path.relative).exists():
            raise self._missing(file_path)
        where = (
            f":(glob){file_path.relative}/**/{glob}" if glob and target.is_dir() else f":(literal){file_path.relative}"
        )
        # Whoever names an ignored place means to search it.
        ignored = self.terminal.run(
            shlex.join(["git", "check-ignore", "-q", f"./{file_path.relative}"]), 20, file_path.root
        )
        ignoring = "--no-exclude-standard" if file_path.relative.parts and ignored.code == 0 else "--exclude-standard"
        for dialect in ("--perl-regexp", "--extended-regexp"):  # Not every git is built with the first.
            words = ["git", "grep", "--no-index", ignoring, "--no-color", "-nI", dialect, "-e", pattern, "--", where]
            finished = self.terminal.run(shlex.join(words), 60, file_path.root)
            if "USE_LIBPCRE" not in finished.output or finished.code == 0:
                break
        if finished.code not in (0, 1):
            raise ToolError(
                finished.cut_off or finished.output.strip(), "Escape ( [ { with a backslash, or narrow the search."
            )
        return ToolResult(
            "\n".join(_short(line, 300) for line in _lines(self.mask(finished.output))) or "No line matches."
        )

    def edit(self, path: str, old: str, new: str, every: bool = False) -> ToolResult:
        """Replace exact text in a file.

        Args:
            path: The file.
            old: Text that occurs once, without line numbers.
            new: What takes its place.
            every: Replace all occurrences.
        """
        file_path = self._locate(path, write=True)
        text, encoding = _decoded(self._load(file_path), path)
        if not old or old == new:
            raise ToolError("`old` is empty, or the same as `new`", "Quote the text to replace, or use `write`.")
        if "\r\n" in text and (old not in text or text.count("\r\n") == text.count("\n")):
            old, new = (re.sub(r"\r?\n", "\r\n", part) for part in (old, new))
        starts = [text.count("\n", 0, match.start()) + 1 for match in islice(re.finditer(re.escape(old), text), 20)]
        if not starts:
            raise ToolError(f"`old` is not in {file_path.relative}", _nearest(_lines(self.mask(text)), _lines(old)))
        if len(starts) > 1 and not every:
            hint = f"It starts at lines {', '.join(map(str, starts))}. Quote more around one of them, or set `every`."
            raise ToolError(f"`old` occurs {text.count(old)} times in {file_path.relative}", hint)
        _save(file_path, text.replace(old, new).encode(encoding, "surrogateescape"))
        return ToolResult(f"Changed {file_path.relative} in {plural(text.count(old), 'place')}, from line {starts[0]}.")

    def write(self, path: str, content: str) -> ToolResult:
        """Create a file and its folders, or replace it whole.

        Args:
            path: The file.
            content: All of its text.
        """
        file_path = self._locate(path, write=True)
        _save(file_path, content.encode())
        return ToolResult(f"Wrote {file_path.relative}: {plural(len(_lines(content)), 'line')}.")

    def _locate(self, path: str, *, write: bool = False) -> ConfinedPath:
        roots = [self.terminal.root] if write else [self.terminal.root, self.terminal.outputs, *self.skills]
        return locate(self.terminal.directory / path, roots)

    def _load(self, file_path: ConfinedPath) -> bytes:
        try:
            with file_path.open() as file:
                data = file.read(_LARGEST_FILE + 1)
        except (FileNotFoundError, NotADirectoryError):
            raise self._missing(file_path) from None
        if len(data) > _LARGEST_FILE:
            raise ToolError(f"{file_path.relative} is too large", "Use `search`, or `head` and `sed` in the shell.")
        return data

    def _missing(self, file_path: ConfinedPath) -> ToolError:
        listed = self.terminal.run("git ls-files -zco --exclude-standard", 20, self.terminal.root)
        known = listed.output.split("\0") if listed.code == 0 else []
        alike = [name for name in known if name.rpartition("/")[2] == file_path.relative.name][:3]
        alike = alike or difflib.get_close_matches(str(file_path.relative), known[:5000], cutoff=0.75)
        hint = f"Paths start from {self.terminal.directory}."
        hint += f" Did you mean {' or '.join(str(self.terminal.root / name) for name in alike)}?" if alike else ""
        return ToolError(f"{file_path.relative} does not exist", hint)


def _save(file_path: ConfinedPath, data: bytes) -> None:
    with file_path.open(write=True) as file:
        file.write(data)


def _decoded(data: bytes, path: str) -> tuple[str, str]:
    """Return the text and its encoding, such that bytes which an edit does not touch are written back unchanged."""
    encoding = _MARKS.get(data[:2], "utf-8")
    if encoding == "utf-8" and b"\0" in data[:8000]:
        raise ToolError(f"{path} is not a text file", "Look at it from the shell, with `file` or `od`.")
    return data.decode(encoding, "surrogateescape"), encoding


def _lines(text: str) -> list[str]:
    """Split text into lines as editors and compilers do: `splitlines` also breaks at a form feed."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _short(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]}[... {len(line) - limit:,} more characters]"


def _numbered(lines: list[str], first: int) -> list[str]:
    """Number as many lines as can be shown whole."""
    shown, space = [], SHOWN_CHARACTERS - 100
    for number, line in enumerate(lines, first):
        numbered = f"{number}\t{_short(line, _LONGEST_LINE)}"
        if (space := space - len(numbered) - 1) < 0:
            break
        shown.append(numbered)
    return shown


def _nearest(lines: list[str], wanted: list[str]) -> str:
    """Show the passage that was probably meant."""
    bare, sought = [line.strip() for line in lines[:20_000]], [line.strip() for line in wanted]
    offset, anchor = max(enumerate(sought), key=lambda item: len(item[1]))
    close = difflib.get_close_matches(anchor[:300], {line[:300] for line in bare}, n=1)
    if not close:
        return "Nothing there is like it. Read the file again."
    starts = [max(n - offset, 0) for n, line in enumerate(bare) if line[:300] == close[0]]
    start = max(starts, key=lambda n: sum(map(str.__eq__, bare[n : n + len(sought)], sought)))
    lead = "Only the white space differs from" if bare[start : start + len(sought)] == sought else "The nearest text is"
    return "\n".join([f"{lead}:", *_numbered(lines[start : start + min(len(sought), 40)], start + 1)])
