"""Lend the user's login to one call of an agent program, and keep it fresh while the call lasts."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nextleg.agents.backends.protocol import Host, Reply, Unavailable
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.sandbox.shell import read_log

from .home import ProgramHome
from .login_renewal import start_renewal
from .logins import Login, Tokens, write_json

# The programs renew in a token's last five minutes. Going first avoids a race with the user's own session.
_RENEW_AHEAD_SECONDS = 15 * 60
# A login in the keychain cannot be marked as expired, so its renewal has to fall within those five.
_RENEW_AHEAD_IN_KEYCHAIN_SECONDS = 4 * 60
_RENEW_AGAIN_SECONDS = 60
_READ_KEYCHAIN_SECONDS = 5
_CONTINUE = "Your login expired, and has been renewed. Go on with the task."


class LentLogin:
    """Keeps the user's current access token in a call's folder. `login` is None if a key pays for the call.

    The refresh token stays outside. It works once, so a call that spent it and was then ended would log the user out.
    """

    def __init__(self, login: Login | None, home: ProgramHome, host: Host) -> None:
        self._login, self._host, self._folder = login, host, home.folder
        self._log = home.folder.with_name("login-renewal.txt")
        self._tokens, self._content = Tokens(), dict[str, Any]()
        self._renewal: subprocess.Popen[bytes] | None = None
        self._read_at = self._renewed_at = 0.0

    def poll(self) -> None:
        """Pass on a new token, whoever renewed it, and start a renewal shortly before the token expires."""
        if not (login := self._login):
            return
        if self._is_renewing() or not login.in_keychain or time.time() - self._read_at > _READ_KEYCHAIN_SECONDS:
            self._copy_token(login)
        if self._is_due(login) and time.time() - self._renewed_at > _RENEW_AGAIN_SECONDS:
            self._renew(login)

    def take_turn(self, turn: Callable[[str], Reply], prompt: str) -> Reply:
        """Run a turn with a fresh token. If the token is refused all the same, go on in that session with a new one."""
        if not (login := self._login):
            return turn(prompt)
        self.poll()
        self._await_renewal(login)
        has_forced = False
        while True:
            used = self._tokens
            try:
                return turn(prompt)
            except Halt as halt:
                if login.how_to_log_in not in halt.reason:
                    raise
                self._await_renewal(login)
                if not self._has_better_than(used):
                    if has_forced or not self._renew_refused(login):
                        raise
                    has_forced = True
            prompt = _CONTINUE

    def _renew_refused(self, login: Login) -> bool:
        """Replace a token that the provider refused. False if the user has to log in again."""
        refused = self._tokens
        if not refused.refresh or (login.in_keychain and not self._is_due(login)):
            return False
        self._renew(login)
        self._await_renewal(login)
        if self._has_better_than(refused):
            return True
        if (self._renewal and self._renewal.returncode) or login.was_refused(read_log(self._log, 4000)):
            return False
        raise Unavailable(login.program.name, f"its login could not be renewed; see {self._log}")

    def _has_better_than(self, refused: Tokens) -> bool:
        return self._tokens.access != refused.access and self._tokens.expiry > time.time()

    def _is_due(self, login: Login) -> bool:
        ahead = _RENEW_AHEAD_IN_KEYCHAIN_SECONDS if login.in_keychain else _RENEW_AHEAD_SECONDS
        return self._tokens.expiry - time.time() < ahead

    def _copy_token(self, login: Login) -> None:
        self._read_at, content = time.time(), login.read()
        if content and content != self._content:
            self._content, self._tokens = content, login.tokens(content)
            with suppress(OSError):  # The agent can put anything in the file's place.
                write_json(self._folder / login.file_name, login.without_refresh_token(content))

    def _is_renewing(self) -> bool:
        return self._renewal is not None and self._renewal.poll() is None

    def _renew(self, login: Login) -> None:
        if self._tokens.refresh and not self._is_renewing():
            self._host.progress("renews its login")
            self._renewal, self._renewed_at = start_renewal(login, self._tokens.access, self._log), time.time()

    def _await_renewal(self, login: Login) -> None:
        while self._is_renewing():
            self._host.meter.watch()
            time.sleep(0.05)
        self._copy_token(login)
