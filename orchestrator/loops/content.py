"""What an approval is tied to: the command, the files that it names, and every output of the cycle so far."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import clip, digest, fenced

from .cycle import Cycle
from .files import content_digest, files_in, matching_files
from .spec import Step

_LISTED, _SHOWN_CHARACTERS = 20, 3000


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


def preview(cycle: Cycle, step: Step, files: dict[str, Path]) -> str:
    """The list of files, and the text of the first few that are not the command's own program."""
    if not files:
        return ""
    names = ", ".join(list(files)[:_LISTED]) + (f" and {len(files) - _LISTED} more" if len(files) > _LISTED else "")
    words = _words_read(step.action or "")
    programs = {word for word in words if word.endswith((".sh", ".py", ".js"))} | set(words[:1])
    texts = excerpts(((name, path) for name, path in files.items() if name not in programs), _SHOWN_CHARACTERS)
    where = f"\nThe outputs are in {cycle.outputs}" if files_in(cycle.outputs) else ""
    return "\n\n".join([f"Your answer holds for exactly these files: {names}{where}", *texts])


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
