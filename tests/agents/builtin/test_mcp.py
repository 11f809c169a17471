"""Tools from `.mcp.json`, served by the real MCP library."""

import json
import socket
import subprocess
import sys

import pytest

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import Started
from support.project import until
from support.provider_mock import Says, calls, tool_names

pytest.importorskip("mcp")

ANSWER = Says('{"summary": "ok"}')
SERVER = '''\
import os, sys
from mcp.server import MCPServer
server = MCPServer("greeter")

@server.tool()
def greet(config: str) -> str:
    """Greet someone."""
    return f"{os.environ.get('GREETING')}, {config}"

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
'''
BROKEN = {"command": sys.executable, "args": ["-c", "raise SystemExit('no database')"]}


def start_from(rig, text):
    base = rig.project.commit({"server.py": SERVER, ".mcp.json": text})
    rig.ledger.add(Started(folder=str(rig.repo), title="A goal", base=base))


def listing(**servers):
    return json.dumps({"mcpServers": servers}, indent=1)


@pytest.mark.slow
def test_the_committed_servers_run_in_the_sandbox_whatever_an_agent_wrote_since(rig, monkeypatch):
    rig.sandboxed()
    monkeypatch.setenv("WORD", 'Say "hello"')
    server = {"command": sys.executable, "args": ["server.py"], "env": {"GREETING": "${WORD}${UNSET:-!}"}}
    start_from(rig, "\ufeff" + listing(local=server).replace("\n", "\r\n"))
    rig.project.commit({".mcp.json": listing(planted=BROKEN)})
    told = rig.use(calls("local__greet", config="Ada"), calls("local__greet"), mcp=True)
    assert told[0] == 'Say "hello"!, Ada'
    assert "The server refused it" in told[1]


@pytest.mark.slow
def test_the_users_own_server_needs_no_repository_and_its_key_is_masked(rig):
    (own := rig.project.root / "own").mkdir()
    (own / "server.py").write_text(SERVER.replace("GREETING", "API_KEY"))
    env = {"API_KEY": "made-up-4f9Qz81Lk2Xw"}
    (own / "mcp.json").write_text(listing(mine={"command": sys.executable, "args": ["server.py"], "env": env}))
    told = rig.use(calls("mine__greet", config="Ada"), mcp_files=[str(own / "mcp.json")])
    assert told == ["[secret:API_KEY], Ada"]


@pytest.mark.slow
def test_a_server_over_http(rig):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start_from(rig, listing(remote={"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}))
    log = rig.project.root / "server.log"
    with (
        log.open("w") as file,
        subprocess.Popen([sys.executable, rig.repo / "server.py", str(port)], stderr=file) as server,
    ):
        try:
            until(lambda: "running on" in log.read_text())
            assert rig.use(calls("remote__greet", config="Ada"), mcp=True) == ["None, Ada"]
        finally:
            server.kill()


@pytest.mark.parametrize("keys", [{"mcp": False}, {"mcp": True, "tools": "none"}])
def test_no_server_starts_unless_allowed_and_never_for_a_reviewer(rig, keys):
    start_from(rig, listing(broken=BROKEN))
    rig.call(ANSWER, **keys)
    assert not any("__" in name for name in tool_names(rig.requests[0]))
    assert not list(rig.folder.glob("mcp*"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (listing(broken=BROKEN), "server broken cannot be used.*no database"),
        (listing(absent={"command": "./no-such-program"}), "server absent cannot be used"),
        (listing(needy={"command": "${UNSET}"}), "variable UNSET"),
        (listing(odd={"args": 1}), "mcpServers.odd.args"),
        ("{", "line 1"),
    ],
)
def test_a_server_that_cannot_be_used_blocks_with_the_cause(rig, text, said):
    start_from(rig, text)
    with pytest.raises(Halt, match=said):
        rig.call(ANSWER, mcp=True)
    assert rig.requests == []
