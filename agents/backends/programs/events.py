"""Run an agent program that prints JSON lines, and follow its events as they arrive."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, ClassVar

from nextleg.agents.backends.protocol import CallFailed, Host, Reply, Request
from nextleg.agents.transcript import Transcript
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, read_log

from .common import CallMonitor, correction, running
from .home import LentLogin, ProgramHome
from .logins import Login

Event = dict[str, Any]


class GrowingLog:
    """Reads the whole lines of a file that is still being written, each once."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def new_text(self) -> str:
        if not self._path.is_file():
            return ""
        with self._path.open("rb") as file:
            file.seek(self._position)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._position += len(whole_lines + newline)
        return (whole_lines + newline).decode(errors="replace")

    def new_events(self) -> Iterator[Event]:
        for line in self.new_text().split("\n"):
            try:
                event = json.loads(line)
            except ValueError:
                continue  # Programs print warnings among their events.
            if isinstance(event, dict):
                yield event


@dataclass
class ProgramCall(ABC):
    """Runs the turns of one call. A subclass interprets its program's events."""

    words: list[str]
    env: dict[str, str]
    access: Access
    request: Request
    host: Host
    options: Options
    home: ProgramHome
    login: Login | None
    """None if a key pays for the call."""

    name: ClassVar[str]
    session_files: ClassVar[str]
    """A glob in the program's home. Its session file has each step's usage, which its output has late or not at all."""

    def __post_init__(self) -> None:
        self.turns = 0
        self._monitor = CallMonitor(self.host)
        self._transcript = Transcript(self.request.folder, self.host.meter.ledger.secrets.mask)
        self._lent = LentLogin(self.login, self.home, self.host) if self.login else None
        self._session: GrowingLog | None = None
        self._result: Event | None = None

    @abstractmethod
    def turn(self, prompt: str) -> Reply:
        """Get one reply through `run`, in the session of the earlier turns."""

    @abstractmethod
    def on_output(self, event: Event) -> None:
        """Handle an event that the program printed. The one that ends the turn goes into `_result`."""

    @abstractmethod
    def on_session(self, event: Event) -> None:
        """Count the usage in an event of the session file."""

    def answer(self, prompt: str) -> Reply:
        turn = partial(self._lent.take_turn, self.turn) if self._lent else self.turn
        reply = turn(prompt)
        if again := correction(self.request, reply):
            self._transcript.write("user", again)
            return turn(again)
        return reply

    def run(self, arguments: list[str], prompt: str) -> Event:
        """Run the program on a prompt with more arguments, and return the event that ends its turn."""
        self.turns, self._result = self.turns + 1, None
        stdin, log, errors = (self.request.folder / f"turn-{self.turns}.{end}" for end in ("md", "jsonl", "stderr.txt"))
        stdin.write_text(prompt, encoding="utf-8")
        command = Command([*self.words, *arguments], self.request.cwd, log, inf, self.env, stdin, errors, self.access)
        output = GrowingLog(log)

        def poll() -> None:
            self._poll_session()
            for event in output.new_events():
                self._monitor.note_activity()
                self.on_output(event)
            self._monitor.check_silence()

        self._monitor.note_activity()
        with running(self.host, command):
            finished = self.host.shell.run(command, poll)
        if finished.cut_off:
            raise CallFailed("it flooded its output")
        if self._result is None:
            raise CallFailed(f"{self.name} exited with {finished.code} and no result: {read_log(errors, 900).strip()}")
        return self._result

    def _poll_session(self) -> None:
        if self._lent:
            self._lent.poll()
        if self._session is None and (path := next(self.home.folder.glob(self.session_files), None)):
            self._session = GrowingLog(path)
        for event in self._session.new_events() if self._session else ():
            self.on_session(event)
