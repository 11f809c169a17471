"""A settings folder that lasts for one call, with the user's login in it and nothing else of theirs.

The real folder holds memory and transcripts, which a role must not see, and hooks, which a model must not write.
Nothing is ever copied back from a call's folder.
"""

import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nextleg.agents.backends.protocol import Host, Reply, Request, Unavailable
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import read_log

from .login_renewal import start_renewal
from .logins import Content, Login, Tokens, write_json

# The programs renew in a token's last five minutes. Going first avoids a race with the user's own session.
_RENEW_AHEAD_SECONDS = 15 * 60
# A login in the keychain cannot be marked as expired, so its renewal has to fall within those five.
_RENEW_AHEAD_IN_KEYCHAIN_SECONDS = 4 * 60
_RENEW_AGAIN_SECONDS = 60
_READ_KEYCHAIN_SECONDS = 5
_REFUSED = re.compile(r"failed to authenticate|/login|(log|sign) ?in again", re.I)
"""What a renewal prints if it failed for good, and not because the service was unreachable."""
_CONTINUE = "Your login expired, and has been renewed. Go on with the task."


@dataclass(frozen=True)
class ProgramHome:
    folder: Path

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def access(
        self, request: Request, options: Options, program: Path, keys: Sequence[str], own_files: Sequence[Path] = ()
    ) -> Access:
        return Access(
            network=True,
            # Some programs install themselves inside their settings folder.
            readable=[program, program.resolve().parent, *own_files, *request.images],
            writable=[self.folder, *map(Path, options.agent_paths)],
            secrets=[*keys, *options.agent_env],
        )


@contextmanager
def private_home(request: Request) -> Iterator[ProgramHome]:
    folder = request.folder.resolve() / "home"
    remove(folder)
    folder.mkdir(mode=0o700)
    try:
        yield ProgramHome(folder)
    finally:
        remove(folder)


class LentLogin:
    """Keeps the user's current access token in a call's folder, for as long as the call lasts.

    The refresh token stays outside. It works once, so a call that spent it and was then ended would log the user out.
    """

    def __init__(self, login: Login, home: ProgramHome, host: Host) -> None:
        self._login, self._host, self._folder = login, host, home.folder
        self._log = home.folder.with_name("login-renewal.txt")
        self._tokens, self._content = Tokens(), Content()
        self._renewal: subprocess.Popen[bytes] | None = None
        self._read_at = self._renewed_at = 0.0

    def poll(self) -> None:
        """Pass on a new token, whoever renewed it, and start a renewal shortly before the token expires."""
        if self._is_renewing() or not self._login.in_keychain or time.time() - self._read_at > _READ_KEYCHAIN_SECONDS:
            self._copy_token()
        if self._is_due() and time.time() - self._renewed_at > _RENEW_AGAIN_SECONDS:
            self._renew()

    def take_turn(self, turn: Callable[[str], Reply], prompt: str) -> Reply:
        """Run a turn with a fresh token. If the token is refused all the same, go on in that session with a new one."""
        self.poll()
        self._await_renewal()
        has_forced = False
        while True:
            used = self._tokens
            try:
                return turn(prompt)
            except Halt as halt:
                if self._login.how_to_log_in not in halt.reason:
                    raise
                self._await_renewal()
                if not self._has_better_than(used):
                    if has_forced or not self._renew_refused():
                        raise
                    has_forced = True
            prompt = _CONTINUE

    def _renew_refused(self) -> bool:
        """Replace a token that the provider refused. False if the user has to log in again."""
        refused = self._tokens
        if not refused.refresh or (self._login.in_keychain and not self._is_due()):
            return False
        self._renew()
        self._await_renewal()
        if self._has_better_than(refused):
            return True
        if (self._renewal and self._renewal.returncode) or _REFUSED.search(read_log(self._log, 4000)):
            return False
        raise Unavailable(self._login.program.name, f"its login could not be renewed; see {self._log}")

    def _has_better_than(self, refused: Tokens) -> bool:
        return self._tokens.access != refused.access and self._tokens.expiry > time.time()

    def _is_due(self) -> bool:
        ahead = _RENEW_AHEAD_IN_KEYCHAIN_SECONDS if self._login.in_keychain else _RENEW_AHEAD_SECONDS
        return self._tokens.expiry - time.time() < ahead

    def _copy_token(self) -> None:
        self._read_at, content = time.time(), self._login.read()
        if content and content != self._content:
            self._content, self._tokens = content, self._login.tokens(content)
            with suppress(OSError):  # The agent can put anything in the file's place.
                write_json(self._folder / self._login.file_name, self._login.without_refresh_token(content))

    def _is_renewing(self) -> bool:
        return self._renewal is not None and self._renewal.poll() is None

    def _renew(self) -> None:
        if self._tokens.refresh and not self._is_renewing():
            self._host.progress("renews its login")
            self._renewal, self._renewed_at = start_renewal(self._login, self._tokens.access, self._log), time.time()

    def _await_renewal(self) -> None:
        while self._is_renewing():
            self._host.meter.watch()
            time.sleep(0.05)
        self._copy_token()
