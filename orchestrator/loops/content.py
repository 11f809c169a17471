"""What an approval is tied to: the command, the files that it names, and every output of the cycle so far."""

import hashlib
import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from nextleg.orchestrator.config.reading import read_bytes, read_text
from nextleg.orchestrator.config.secret_files import secrets_in
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.text import clip, digest, fenced, listed
from nextleg.orchestrator.ledger.loops import ApprovalFile

from .cycle import Cycle
from .files import content_digest, files_in, matching_files
from .spec import Step

COPIES = "approvals"
"""The folder of a cycle that holds the files of its questions, as they were when it asked."""
LARGEST_SHOWN = 20_000_000
_LISTED, _SHOWN_CHARACTERS = 20, 5000


def content_of(cycle: Cycle, step: Step) -> dict[str, Path]:
    """List the files that an approval covers, by the name they are shown under, the latest step's first."""
    loop = cycle.loop
    named = [name for pattern in step.content for name in matching_files(loop, pattern)]
    made = [path for earlier in reversed(loop.spec.steps) for path in files_in(cycle.outputs_of(earlier))]
    read = [word for word in _words_read(step.action or "") if os.path.isfile(loop.path(word))]  # noqa: PTH113
    return (
        {name: loop.path(name) for name in named}
        | {path.relative_to(cycle.outputs).as_posix(): path for path in made}
        | {word: loop.path(word) for word in read}
    )


def _words_read(command: str) -> list[str]:
    """Split a command into words, without its redirections: where it writes is no part of what it sends."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):
        pairs = pairwise(["", *words])
        return [word.rpartition("=")[2].lstrip("@") for before, word in pairs if not before.endswith(">")]
    return []


def fingerprint(step: Step, files: dict[str, Path]) -> str:
    return digest(step.action, sorted((name, _digest(path)) for name, path in files.items()))


def _digest(path: Path) -> str:
    try:
        return content_digest(path)
    except OSError as error:
        return str(error.strerror)


def keep_copies(cycle: Cycle, step: Step, files: dict[str, Path]) -> list[ApprovalFile]:
    """Copy the files of an approval for a person to read, with their secrets masked."""
    (folder := cycle.folder / COPIES).mkdir(parents=True, exist_ok=True)
    secrets, kept = Secrets(cycle.ledger.secrets.values), []
    for name in files.keys() & _words_read(step.action or ""):  # A command may name the file that holds its key.
        with suppress(InputError):
            secrets.add(secrets_in(Path(name), read_text(files[name])))
    for name, path in files.items():
        try:
            content = secrets.mask_bytes(read_bytes(path, LARGEST_SHOWN))
        except InputError:
            kept.append(ApprovalFile(name=name, fault=f"It is too large to show, or cannot be read. Open {path}"))
            continue
        copy = folder / (hashlib.sha256(content).hexdigest()[:16] + path.suffix[:10])
        copy.write_bytes(content)
        kept.append(ApprovalFile(name=name, kept_as=copy.name))
    return kept


def preview(cycle: Cycle, step: Step, files: list[ApprovalFile]) -> str:
    """List the files, and quote those that fit whole, except the command's own program. None is quoted in part."""
    if not files:
        return ""
    words = _words_read(step.action or "")
    programs = {word for word in words if word.endswith((".sh", ".py", ".js"))} | set(words[:1])
    room, quoted = _SHOWN_CHARACTERS, {}
    for file in (file for file in files if file.kept_as and file.name not in programs):
        with suppress(InputError):
            text = read_text(cycle.folder / COPIES / file.kept_as).strip()
            if len(quote := f"{file.name}:\n{fenced(text)}") <= room:
                quoted[file.name], room = quote, room - len(quote)
    names = [file.name for file in files]
    parts = [f"Your answer holds for exactly these files: {listed(names, _LISTED)}", *quoted.values()]
    if rest := [name for name in names if name not in quoted]:
        parts.append(
            f"Not shown here: {listed(rest, _LISTED)}\nTo read every file in full: nextleg question {cycle.run}"
        )
    return "\n\n".join(parts)


def excerpts(files: Iterable[tuple[str, Path]], characters: int) -> list[str]:
    """The text files among these, each under its name. They share the `characters`, and the first come first."""
    texts = []
    for name, path in files:
        with suppress(InputError):
            texts.append((name, read_text(path).strip()))
        if len(texts) >= characters // 300:
            break
    limits = {}
    for position, (name, text) in enumerate(sorted(texts, key=lambda item: len(item[1]))):
        limits[name] = min(len(text), characters // (len(texts) - position))
        characters -= limits[name]
    return [f"{name}:\n{fenced(clip(text, limits[name]))}" for name, text in texts]
