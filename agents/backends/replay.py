"""`replay:FILE`: gives the replies and makes the file changes of a recording. No model is involved."""

import os
from pathlib import Path

from nextleg.agents.recording import RecordedFile, read_recording
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.git.folders import remove

from .protocol import Host, Reply, Request


class ReplayAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._path = Path(argument)
        self._calls = read_recording(self._path)

    def answer(self, request: Request, host: Host) -> Reply:
        calls = [call for call in self._calls if (call.role, call.subject) == (request.role, request.subject)]
        if request.turn >= len(calls):
            about = f" on {request.subject}" if request.subject else ""
            raise Halt("blocked", f"{self._path} has no reply {request.turn + 1} of the {request.role}{about}")
        call = calls[request.turn]
        for name, file in sorted(call.files.items(), key=lambda item: item[1] is not None):
            try:
                _write_file(request.cwd, name, file)
            except (OSError, ValueError) as error:
                raise Halt("blocked", f"{self._path} cannot write {name!r} in this repository: {error}") from None
        return call.reply


def _write_file(checkout: Path, name: str, file: RecordedFile | None) -> None:
    path = checkout / name
    if path.name == ".." or not path.parent.resolve().is_relative_to(checkout.resolve()):
        raise Halt("blocked", f"the recording writes {name}, which is outside the checkout")
    remove(path)
    if file is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.mode == "120000":
        path.symlink_to(os.fsdecode(file.content()))
    else:
        path.write_bytes(file.content())
        path.chmod(0o755 if file.mode == "100755" else 0o644)
