"""Find the files that a question is about and those that a cycle has made, so that a person can read them whole."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from markdown_it import MarkdownIt

from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.config.reading import read_bytes
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.ledger.activity import Asked, Started
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import Approval, ApprovalFile, Delegated
from nextleg.orchestrator.loops.content import COPIES, LARGEST_SHOWN
from nextleg.orchestrator.loops.files import files_in
from nextleg.orchestrator.session.stores import learn_carried_secrets, open_store

from .results import trees_of

MARKDOWN = MarkdownIt("js-default")
"""Reads tables, and takes HTML as text."""
_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}


@dataclass(frozen=True)
class Attachment:
    name: str
    version: str
    """Differs whenever the content does."""
    read: Callable[[], bytes]
    """Returns the content with its secrets masked, or raises `InputError`."""
    path: Path | None = None
    """Where another program can open it."""

    @property
    def picture_type(self) -> str | None:
        kind = _PICTURES.get(PurePosixPath(self.name).suffix.lower())
        return kind and f"image/{kind}"

    @property
    def is_markdown(self) -> bool:
        return self.name.lower().endswith((".md", ".markdown"))


def origin_of(ledger: Ledger, question: Question) -> tuple[Ledger, Question]:
    """Return the run that first asked a question, and its own copy. A cycle passes on those of its goal runs."""
    for delegated in ledger.all(Delegated):
        _, found, name = question.id.partition(f"/{delegated.run}/")
        run = Ledger(ledger.tables, delegated.run, ledger.secrets)
        if found and (asked := run.get(Asked, name.rstrip("+"))):
            return run, asked.question
    return ledger, question


def wording_of(ledger: Ledger, question: Question) -> str:
    """Return a question's text without the files that it quotes, for a place that shows them whole."""
    approval = ledger.get(Approval, question.id)
    return approval.asks if approval else question.text


def attachments_of(ledger: Ledger, home: Path, question: Question) -> list[Attachment]:
    """List the files of a loop's approval or, of a goal's human check, those that a diff shows badly."""
    if approval := ledger.get(Approval, question.id):
        return [_copy_of(file, run_folder(home, ledger.run) / COPIES) for file in approval.files]
    ledger, question = origin_of(ledger, question)
    if question.kind != "human" or ledger.latest(Started).what != "goal":
        return []
    try:
        store, (before, after) = open_store(ledger, home), trees_of(ledger, attempt=bool(question.checkpoint))
        names = [change.path for change in store.changes(before, after) if change.status != "deleted"]
    except (InputError, GitError):
        return []  # The diff beside them says why.

    def read(name: str) -> bytes:
        return ledger.secrets.mask_bytes(store.read(after, name) or b"")

    files = [Attachment(name, after, partial(read, name)) for name in names]
    return [file for file in files if file.is_markdown or file.picture_type]


def _copy_of(file: ApprovalFile, folder: Path) -> Attachment:
    def read() -> bytes:
        if file.fault:
            raise InputError(file.fault)
        return read_bytes(folder / file.kept_as, 2 * LARGEST_SHOWN)  # Masking may have made it longer.

    return Attachment(file.name, file.kept_as, read, None if file.fault else folder / file.kept_as)


def outputs_of(ledger: Ledger, home: Path) -> list[Attachment]:
    """List the files that a cycle's steps have gathered or made, except links to files elsewhere."""
    folder = (run_folder(home, ledger.run) / "outputs").resolve()

    def read(path: Path) -> bytes:
        for delegated in ledger.all(Delegated):
            run = Ledger(ledger.tables, delegated.run, ledger.secrets)
            with suppress(OSError, GitError):  # Its repository may be gone.
                learn_carried_secrets(run, home, Path(run.latest(Started).folder))
        if path.exists() and path.stat().st_size > LARGEST_SHOWN:
            raise InputError(f"It is too large to show. Open {path}")
        return ledger.secrets.mask_bytes(read_bytes(path, LARGEST_SHOWN))

    outputs = []
    for path in files_in(folder):
        with suppress(FileNotFoundError):  # A step that is done again empties its folder.
            if path.resolve().is_relative_to(folder):
                name = path.relative_to(folder).as_posix()
                outputs.append(Attachment(name, str(path.stat().st_mtime_ns), partial(read, path), path))
    return outputs
