"""Read the user's documents and the code that they are held against, and replace one so that only its words change."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory

from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.config.reading import decode, read_bytes
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.commands import try_git

MAX_CHARACTERS = 400_000
"""For all documents together: about 100,000 tokens of English, which each reader gets whole."""

_LINE_END = re.compile(r"\r{1,2}\n|\r|\n")
_LINE = re.compile(rf"[^\r\n]*(?:{_LINE_END.pattern})|[^\r\n]+")


@dataclass(frozen=True)
class Document:
    path: Path
    content: bytes
    text: str
    """With no byte-order mark, and with line feeds."""

    def is_untouched(self) -> bool:
        try:
            return self.path.read_bytes() == self.content
        except OSError:
            return False

    def replace(self, text: str) -> "Document | None":
        """Write the text in one step. Returns None, and writes nothing, if someone else has changed the file."""
        if text == self.text:
            return self
        content, target = self._encode_like_original(text), self.path.resolve()
        with TemporaryDirectory(prefix=".nextleg-", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(PermissionError):
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, draft)
            if not self.is_untouched():
                return None
            draft.replace(target)
        return Document(self.path, content, text)

    def _encode_like_original(self, text: str) -> bytes:
        """Encode the text as this file is. A line that stays keeps its ending, and a new one gets the commonest."""
        encoding = json.detect_encoding(self.content).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):  # These would write this machine's byte order.
            encoding += "-le" if self.content.startswith(b"\xff") else "-be"
        saved = self.content.decode(encoding)
        mark = "\ufeff" if saved.startswith("\ufeff") else ""
        saved_lines, new = lines_of(saved.removeprefix(mark).rstrip("\x00\x1a")), lines_of(text)
        ending = mode(_LINE_END.findall(saved) or ["\n"])
        lines = [line.replace("\n", ending) for line in new]
        old = [_LINE_END.sub("\n", line) for line in saved_lines]
        for source, target, size in SequenceMatcher(None, old, new).get_matching_blocks():
            lines[target : target + size] = saved_lines[source : source + size]
        # A lone CR before a lone LF would be read as one line end.
        kept = "".join(lines) if len(lines_of("".join(lines))) == len(new) else text.replace("\n", ending)
        return (mark + kept).encode(encoding)


def open_documents(paths: Iterable[Path], *, writable: bool) -> dict[str, Document]:
    """Read the documents. Each is named by its base name, with as many folders as tell it from the others."""
    documents = [_open(path, writable) for path in {os.path.realpath(path): path for path in paths}.values()]
    if not documents:
        raise InputError("Name a document to review, as in: nextleg review design.md")
    if (size := sum(len(document.text) for document in documents)) > MAX_CHARACTERS:
        largest = max(documents, key=lambda document: len(document.text)).path
        what = f"{largest} is" if len(documents) == 1 else f"The documents, of which {largest} is the largest, are"
        limit = f"{size:,} characters, and the limit is {MAX_CHARACTERS:,}"
        raise InputError(f"{what} too large for a reader to take in whole: {limit}. Review it in parts.")
    return {_name(document.path, [other.path for other in documents]): document for document in documents}


def _open(path: Path, writable: bool) -> Document:
    content = read_bytes(path, 4 * MAX_CHARACTERS)
    text = decode(content, str(path))
    if not text.strip():
        raise InputError(f"{path} is empty, so there is nothing to review. Save the document first.")
    if text.startswith(("%PDF-", "{\\rtf")):
        raise InputError(f"{path} is not plain text. Export it as Markdown, reStructuredText or text.")
    if writable and not (path.is_file() and all(os.access(p, os.W_OK) for p in (path, path.resolve().parent))):
        raise InputError(f"--fix cannot replace {path}. Make the file and its folder writable, or leave out --fix.")
    return Document(path.parent.resolve() / path.name, content, text)


def _name(path: Path, paths: list[Path]) -> str:
    def tail(of: Path, depth: int) -> str:
        return "/".join(of.parts[1:][-depth:])

    # The readers' copies share a folder, perhaps on a disk that ignores case.
    others = [other for other in paths if other != path]
    for depth in range(1, len(path.parts)):
        if all(tail(other, depth).casefold() != tail(path, depth).casefold() for other in others):
            return tail(path, depth)
    return tail(path, len(path.parts))


def normalise(text: str, *, like: str) -> str:
    """Put a model's text in the form of `Document.text`, with the final line feed that models tend to drop."""
    text = _LINE_END.sub("\n", text.lstrip("\ufeff"))
    return f"{text}\n" if like.endswith("\n") and not text.endswith("\n") else text


def lines_of(text: str) -> list[str]:
    """Split into lines with their endings. As in editors, and unlike `str.splitlines`, a form feed ends none."""
    return _LINE.findall(text)


def code_files(path: Path) -> dict[Path, Path]:
    """List the files by their place in the copy. What git ignores, and outside git what is hidden, may be secret."""
    if path.is_file():
        return {Path(path.name): path.resolve()}
    if not path.is_dir():
        raise InputError(f"--against names {path}, which does not exist. Name the code's folder, or one file.")
    home = state_home().resolve()
    files = {name: path / name for name in _names(path) if not (path.resolve() / name).is_relative_to(home)}
    if not files:
        raise InputError(f"--against names {path}, which holds no files. Name the code's folder, or one file.")
    return files


def _names(folder: Path) -> list[Path]:
    listed = try_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    if not listed:
        found = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
        return [name for name in found if not any(part.startswith(".") for part in name.parts)]
    names = []
    for name in map(Path, os.fsdecode(listed).split("\0")[:-1]):
        is_submodule = (folder / name / ".git").exists() and not (folder / name).is_symlink()
        names += [name / inner for inner in _names(folder / name)] if is_submodule else [name]
    return names


def copy_code(path: Path, target: Path) -> None:
    """Copy the files as they are now. A link stays a link, so nothing outside is copied."""
    for name, source in code_files(path).items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        # Git also lists deleted files and empty submodules.
        with suppress(FileNotFoundError, IsADirectoryError, PermissionError, shutil.SpecialFileError):
            shutil.copy(source, target / name, follow_symlinks=False)
