"""Write the file of `--record` and read it for `replay:`: a line with the format's version, then one for each call."""

import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.git.folders import write_whole
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Call

VERSION = 1


class RecordedFile(Model):
    text: str = ""
    base64: str | None = None
    mode: Literal["100644", "100755", "120000"] = "100644"

    def content(self) -> bytes:
        return self.text.encode() if self.base64 is None else b64decode(self.base64)


class RecordedCall(Model):
    role: str
    subject: str = ""
    reply: dict[str, Any]
    files: dict[str, RecordedFile | None] = {}
    """What the call changed. None stands for a deleted file."""


def recorded(call: Call, store: Store | None = None, secrets: Secrets | None = None) -> RecordedCall:
    """Turn a call into a line of a recording. With a `store`, the line holds the files that the call changed."""
    files: dict[str, RecordedFile | None] = {}
    if store and call.before and call.tree:
        entries = store.entries(call.tree)
        for change in store.changes(call.before, call.tree):
            content = store.read(call.tree, change.path)
            if content and secrets:
                content = os.fsencode(secrets.mask(os.fsdecode(content)))
            files[change.path] = None if content is None else _as_file(content, entries[change.path][0])
    return RecordedCall(role=call.role, subject=call.subject, reply=call.reply, files=files)


def _as_file(content: bytes, mode: str) -> RecordedFile:
    try:
        return RecordedFile(text=content.decode(), mode=mode)
    except UnicodeDecodeError:
        return RecordedFile(base64=b64encode(content).decode(), mode=mode)


def write_recording(path: Path, calls: Iterable[RecordedCall]) -> None:
    lines = [{"recording": VERSION}, *(call.model_dump(exclude_defaults=True) for call in calls)]
    write_whole(path, "".join(f"{json.dumps(line)}\n" for line in lines))


def read_recording(path: Path) -> list[RecordedCall]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the recording {path}: {error.strerror}. Make one with --record.") from None
    calls = []
    for number, line in enumerate(content.decode(json.detect_encoding(content), "replace").split("\n"), 1):
        try:
            value = json.loads(line) if line.strip() else None
            if isinstance(value, dict) and "recording" in value:
                if value["recording"] != VERSION:
                    raise InputError(f"{path} was recorded by a newer nextleg. Upgrade nextleg to replay it.")
            elif value is not None:
                calls.append(RecordedCall.model_validate(value))
        except ValueError as error:
            fault = summarise(error) if isinstance(error, ValidationError) else error
            raise InputError(f"{path}:{number}: not a recorded call ({fault}). Mend it, or record again.") from None
    return calls


def save_recording(path: str | None, calls: Iterable[RecordedCall], say: Callable[[str], object]) -> None:
    """Write the file of `--record`, if there is one. A failure is only reported, since the calls have been paid for."""
    try:
        if path:
            write_recording(Path(path), calls)
    except OSError as error:
        say(f"Cannot write the recording {path}: {error.strerror}.")
