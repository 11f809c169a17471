"""Renews a login in a process of its own, which finishes even if nextleg or the call that needed it is killed.

The agent's own program does the renewing, on a copy. Only a newer login replaces the user's, because Claude Code
blanks one that it could not renew.
"""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nextleg.orchestrator.git.folders import locked

from .logins import BLANK, Login, read_json, write_json

_POLL_SECONDS = 0.02
_GIVE_UP_SECONDS = 120
_STALE_LOCK_SECONDS = 60
"""Claude Code's rule: a lock that its holder has not touched for this long is abandoned."""
_BEFORE = "before.json"


def start_renewal(login: Login, access_token: str, log: Path) -> subprocess.Popen[bytes]:
    """Start to replace this access token. Nothing is done if someone else replaces it first."""
    words = [sys.executable, "-P", "-m", __name__]
    with log.open("wb") as output:
        process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True)
    assert process.stdin
    with process.stdin:
        pickle.dump((login, access_token), process.stdin)
    return process


def renew(login: Login, access_token: str) -> None:
    folder = login.folder / "nextleg-renewal"
    # In the keychain, Claude Code renews in place and takes its locks itself. The `security` program could
    # write a long item only by taking it on the command line, where every process can read it.
    locks = [] if login.in_keychain else login.locks()
    login.folder.mkdir(exist_ok=True)
    with locked(login.folder), ExitStack() as held:
        for lock in locks:
            held.enter_context(_programs_lock(lock))
        _save_if_newer(login, folder)  # Left by a renewal that was itself killed.
        shutil.rmtree(folder, ignore_errors=True)
        content = login.read()
        if (tokens := login.tokens(content)).access != access_token:
            return
        folder.mkdir(mode=0o700)
        if not login.in_keychain:
            login.file.open("a").close()  # A token that could not be saved must not be spent.
            for name in (_BEFORE, login.file_name):
                write_json(folder / name, login.as_expired(content) if tokens.expiry > time.time() else content)
        words, env = login.renewal(folder)
        program = subprocess.Popen(words, cwd="/", env=os.environ | env, stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while program.poll() is None and time.monotonic() < deadline and not _save_if_newer(login, folder):
            for lock in locks:
                with suppress(OSError):
                    os.utime(lock)
            time.sleep(_POLL_SECONDS)
        program.terminate()
        with suppress(subprocess.TimeoutExpired):
            program.wait(5)
        program.kill()
        _save_if_newer(login, folder)
        shutil.rmtree(folder, ignore_errors=True)


def _save_if_newer(login: Login, folder: Path) -> bool:
    """Save the renewed copy, unless the user has logged out or got another login in the meantime."""
    renewed, users = read_json(folder / login.file_name), read_json(login.file)
    before, now, new = map(login.tokens, (read_json(folder / _BEFORE), users, renewed))
    if not (new.refresh and new.expiry > before.expiry and (now.refresh == before.refresh or now == BLANK)):
        return False
    try:
        write_json(login.file.resolve(), users | renewed)
    except OSError:  # A file that is mounted into a container cannot be replaced.
        login.file.write_text(json.dumps(users | renewed))
    return True


@contextmanager
def _programs_lock(lock: Path) -> Iterator[None]:
    while True:
        with suppress(FileExistsError):
            lock.mkdir()
            break
        with suppress(FileNotFoundError):
            if abs(time.time() - lock.stat().st_mtime) > _STALE_LOCK_SECONDS:
                lock.rmdir()
        time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)  # A service manager sends it to every process of a run.
    renew(*pickle.load(sys.stdin.buffer))
