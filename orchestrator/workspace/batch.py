"""A git command that reads questions on stdin. Kept running, it answers far sooner than a new one could start."""

import os
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .git import git_bytes, start_git

# A longer question could fill the pipe while git waits for its answers to be read.
_LONGEST_QUESTION = 4000


class Batch:
    """For `cat-file --batch` and `diff-tree --stdin`, which both repeat a line that names no object."""

    def __init__(self, folder: Path, args: tuple[str, ...], env: Mapping[str, str]) -> None:
        self.stays = False
        """Whether the process waits for the next question. Whoever sets this calls `end`."""
        self._folder, self._args, self._env = folder, args, env
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def ask(self, question: bytes) -> bytes:
        if self.stays and len(question) < _LONGEST_QUESTION:
            with suppress(OSError, EOFError), self._lock:
                return self._ask_running(question)
        # Also where the running one failed: this one then says why.
        return git_bytes(self._folder, *self._args, stdin=question, env=self._env)

    def _ask_running(self, question: bytes) -> bytes:
        if self._process is None:
            self._process = start_git(self._folder, *self._args, env=self._env, stderr=subprocess.DEVNULL)
        process = self._process
        assert process.stdin and process.stdout
        mark, answer = f"end-{os.urandom(16).hex()}".encode(), bytearray()
        try:
            os.write(process.stdin.fileno(), question + mark + b"\n")
            while not answer.endswith((mark + b"\n", mark + b" missing\n")):
                if not (more := os.read(process.stdout.fileno(), 2**16)):
                    raise EOFError
                answer += more
        except BaseException:
            self._end()  # The rest of this answer must not be taken for the next.
            raise
        return bytes(answer[: answer.rindex(mark)])

    def end(self) -> None:
        """The next question starts a new process."""
        with self._lock:
            self._end()

    def _end(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None
