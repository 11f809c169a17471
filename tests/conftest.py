import compileall
import ipaddress
import os
import signal
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from nextleg.agents.choosing import DEFAULT_PROGRAMS
from nextleg.orchestrator.contract.secrets import looks_secret
from support.in_process import InProcessAgent
from support.project import ROOT, Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# Under nohup, children would inherit an ignored SIGHUP. A handler is not inherited.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

PROVIDER_PREFIXES = ("ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX_", "LANGSMITH_", "LANGCHAIN_", "OTEL_", "NEXTLEG_")
# The discard port: a test that forgets its mock is refused on this machine, and reaches no provider.
NOWHERE = "http://127.0.0.1:9"


def pytest_sessionstart():
    """Where PYTHONDONTWRITEBYTECODE is set, each `nextleg` that a test starts would compile the source again."""
    for folder in ("agents", "evals", "graphs", "orchestrator"):
        compileall.compile_dir(ROOT / folder, quiet=2)


@pytest.fixture(scope="session")
def path_without_agents(tmp_path_factory):
    """PATH without `claude` and `codex`, which a slot that a test leaves unnamed would otherwise get."""
    folders = [Path(folder).absolute() for folder in os.get_exec_path()]
    for position, folder in enumerate(folders):
        if any(os.access(folder / name, os.X_OK) for name in DEFAULT_PROGRAMS):
            folders[position] = tmp_path_factory.mktemp("programs")
            for program in folder.iterdir():
                if program.name not in DEFAULT_PROGRAMS:
                    (folders[position] / program.name).symlink_to(program)
    return os.pathsep.join(map(str, folders))


@pytest.fixture(autouse=True)
def no_real_provider(request, monkeypatch, tmp_path, path_without_agents):
    if not request.node.get_closest_marker("programs"):
        monkeypatch.setenv("PATH", path_without_agents)
    for name, value in list(os.environ.items()):
        if name.startswith(PROVIDER_PREFIXES) or name.lower().endswith("_proxy") or looks_secret(name, value):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", NOWHERE)
    monkeypatch.setenv("OPENAI_BASE_URL", NOWHERE)
    monkeypatch.setenv("NEXTLEG_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    connect = socket.socket.connect

    def connect_on_loopback(self, address):
        if isinstance(address, tuple) and address[0] != "localhost":
            assert ipaddress.ip_address(address[0]).is_loopback, f"a test tried to reach {address}"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", connect_on_loopback)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def in_process():
    """Runs the module's scripted agents in this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nextleg.agents.loading.load_agent", InProcessAgent)
        yield
