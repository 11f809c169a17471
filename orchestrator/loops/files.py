"""Find and copy the files that a loop watches, and recognise one that is still being written."""

import codecs
import glob
import hashlib
import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

from nextleg.orchestrator.config.home import expand_home
from nextleg.orchestrator.git.folders import sync
from nextleg.orchestrator.ledger.loops import Signal

from .loop import Loop

# What browsers, editors and sync tools call a file until it is whole.
_TEMPORARY = re.compile(r"\.(part|partial|tmp|temp|crdownload|download|swp)$|~$|(^|/)(~\$|#)[^/]*$", re.I)
_ENDINGS = {".png": b"IEND", ".pdf": b"%%EOF"} | dict.fromkeys((".zip", ".docx", ".xlsx", ".pptx"), b"PK\x05\x06")
_LARGEST_LOOKED_INTO = 2**24
SIGNALS_OF_STEP = "signals.json"


def matching_files(loop: Loop, pattern: str) -> list[str]:
    """List the finished files that match. A folder stands for its files, and hidden ones match only by name."""
    pattern = f"{pattern.rstrip('/')}/*" if loop.path(pattern).is_dir() else pattern
    names = glob.iglob(str(expand_home(pattern)), root_dir=loop.file.parent, recursive=True)  # noqa: PTH207
    return sorted({name for name in names if not _TEMPORARY.search(name) and os.path.isfile(loop.path(name))})  # noqa: PTH113


def stamp_of(path: Path) -> str:
    facts = path.stat()
    return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def why_unfinished(path: Path) -> str:
    """What shows that a file is half written, where its content can show it."""
    if path.stat().st_size > _LARGEST_LOOKED_INTO:
        return ""
    content, suffix = path.read_bytes(), path.suffix.lower()
    if not content.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n"):
        return "it is empty"
    if suffix in _ENDINGS and _ENDINGS[suffix] not in content[-(2**17) :]:
        return "its end is missing"
    if suffix == ".json":
        try:
            json.loads(content.decode(json.detect_encoding(content), "replace"))
        except (ValueError, RecursionError):
            return "it is not whole JSON"
    with suppress(UnicodeDecodeError):
        decoder = codecs.getincrementaldecoder("utf-8")()
        # Text that is plain ASCII up to its last byte is more likely in an old encoding.
        if not decoder.decode(content).isascii() and decoder.getstate()[0]:
            return "it ends in the middle of a character"
    return ""


def open_for_writing() -> set[str]:
    """The files that this user's processes have open for writing. Only Linux tells how a file was opened."""
    processes = psutil.process_iter(["open_files"]) if psutil.LINUX else ()
    return {file.path for process in processes for file in process.info["open_files"] or () if file.mode != "r"}


def gather(loop: Loop, signals: list[Signal], folder: Path) -> None:
    """Copy what arrived, so that later steps see it as it was when it counted."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    paths = [Path(os.path.normpath(loop.path(signal.path))) for signal in signals if signal.path]
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""
    for path in paths:
        (copy := folder / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError, PermissionError):
            shutil.copyfile(path, copy)
    if messages := [{"name": s.name, "time": loop.when(s.time), "text": s.text} for s in signals if not s.path]:
        (folder / SIGNALS_OF_STEP).write_text(json.dumps(messages, indent=1, ensure_ascii=False), encoding="utf-8")


def sync_folder(folder: Path) -> None:
    """Put a step's outputs on the disk, so that no later step finds half of them after a power cut."""
    if folder.is_dir():
        inside = (path for path in folder.rglob("*") if (path.is_file() or path.is_dir()) and os.access(path, os.R_OK))
        sync(*inside, folder, folder.parent)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
