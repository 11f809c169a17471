"""A real Temporal server and a real PostgreSQL on loopback, for `make cluster`, the tests and the benchmark."""

import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.tables import DSN_VARIABLE

_OR_BOTH = "or for both servers: .ci/install-cluster"
INSTALL = {
    "temporal": f"brew install temporal, or conda install -c conda-forge temporalio-cli, {_OR_BOTH}",
    "initdb": f"apt install postgresql, or brew install postgresql, {_OR_BOTH}",
}
_START_SECONDS = 120


def find(program: str) -> Path:
    # Debian keeps PostgreSQL's server off the PATH.
    folders = [*os.get_exec_path(), *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    if not (found := shutil.which(program, path=os.pathsep.join(folders))):
        raise InputError(f"{program} is not installed. Run: {INSTALL[program]}")
    return Path(found).resolve()


class LocalServer:
    def __init__(self, words: list[str | Path], is_up: Callable[[], bool], log: Path, **how: Any) -> None:
        self._words, self._is_up, self._log, self._how = words, is_up, log, how
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(self._words, stdout=log, stderr=log, start_new_session=True, **self._how)
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_up():
            if self._process.poll() is not None or time.monotonic() > deadline:
                said = self._log.read_text(errors="replace")[-1500:]
                raise InputError(f"{self._words[0]} did not start:\n{said}")
            time.sleep(0.2)

    def stop(self) -> None:
        """End the server as a crash would. After SIGQUIT, PostgreSQL recovers from its log at the next start."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if Path(self._words[0]).name == "postgres" else signal.SIGKILL)
            self._process.wait()
            self._process = None


class LocalCluster:
    def __init__(self, folder: Path) -> None:
        temporal, initdb = find("temporal"), find("initdb")
        address, password = f"127.0.0.1:{_free_port()}", os.urandom(12).hex()
        host, port, database_port = *address.split(":"), str(_free_port())
        dsn = f"postgresql://nextleg:{password}@{host}:{database_port}/postgres"
        self.environment = {DSN_VARIABLE: dsn, "TEMPORAL_ADDRESS": address}

        data, owner = folder / "postgres", _database_owner(folder)
        _make_database(initdb, data, password, owner)
        self.postgres = LocalServer(
            [initdb.with_name("postgres"), "-D", data, "-h", host, "-p", database_port, "-k", ""],
            lambda: _succeeds(initdb.with_name("pg_isready"), "-h", host, "-p", database_port, "-U", "nextleg"),
            folder / "postgres.log",
            **owner,
        )
        self.temporal = LocalServer(
            [temporal, "server", "start-dev", "--headless", "--ip", host, "-p", port, "-f", folder / "temporal.db"],
            lambda: _succeeds(temporal, "operator", "namespace", "describe", "-n", "default", "--address", address),
            folder / "temporal.log",
        )


@contextmanager
def running_servers() -> Iterator[LocalCluster]:
    """Start both servers, and throw their data away at the end."""
    with tempfile.TemporaryDirectory(prefix="nextleg-cluster-") as folder:
        servers = LocalCluster(Path(folder))
        try:
            servers.postgres.start()
            servers.temporal.start()
            yield servers
        finally:
            servers.temporal.stop()
            servers.postgres.stop()


def _database_owner(folder: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root, which is what a CI job often is."""
    if os.geteuid():
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _make_database(initdb: Path, data: Path, password: str, owner: dict[str, Any]) -> None:
    (password_file := data.with_name("password")).write_text(password)
    password_file.chmod(0o644)  # Its folder is private.
    words = ["-U", "nextleg", "-A", "scram-sha-256", f"--pwfile={password_file}", "-E", "UTF8", "--no-locale", "-N"]
    try:
        done = subprocess.run([initdb, "-D", data, *words], capture_output=True, text=True, **owner)
    except PermissionError:
        remedy = "Install PostgreSQL where every user can reach it, or do not run as root."
        raise InputError(f"As root, PostgreSQL runs as nobody, who may not run {initdb}. {remedy}") from None
    if done.returncode:
        raise InputError(f"initdb failed: {done.stderr.strip()}")


def _succeeds(*words: str | Path) -> bool:
    return subprocess.run(words, capture_output=True).returncode == 0


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with running_servers() as servers:
            print("# Temporal and PostgreSQL are up. Ctrl-C ends them, and their data. In other terminals:")
            for name, value in servers.environment.items():
                print(f"export {name}={shlex.quote(value)}", flush=True)
            signal.pause()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
