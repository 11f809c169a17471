import os
import sys

import pytest

from nextleg.orchestrator.sandbox.sandbox import Access, sandbox_fault
from nextleg.orchestrator.sandbox.shell import Command, read_log


@pytest.fixture
def any_sandbox():
    if fault := sandbox_fault():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(fault)


@pytest.fixture
def confinable(any_sandbox):
    if sys.platform != "linux":
        pytest.skip("describes the sandbox on Linux")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A scratch home, so that the only credentials in a test are made up."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def run_in(tmp_path, home):
    """Runs a line in a checkout inside the state directory, and gives its exit code and output."""

    def run(shell, line, cwd="work", **access):
        log = tmp_path / "state/log"
        finished = shell.run(Command(line, tmp_path / "state" / cwd, log, timeout=120, access=Access(**access)))
        return finished.code, read_log(log, 10_000).strip()

    return run
