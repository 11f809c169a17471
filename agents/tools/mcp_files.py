"""Which MCP servers a run may use: those of `.mcp.json` at its base, and those in the user's own files."""

import json
import os
import re
import tomllib
from pathlib import Path

from pydantic import AliasChoices, Field, ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.config.reading import decode, read_bytes
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import each_text
from nextleg.orchestrator.git.commands import git_bytes
from nextleg.orchestrator.ledger.activity import Started

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_LARGEST_FILE = 100_000_000  # Claude Code keeps its servers in the file that holds all its state.


class McpServer(Model):
    """A server's settings, under the keys that Claude Code, Codex and Gemini CLI use."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_vars: list[str] = []
    type: str = ""
    url: str = Field(default="", validation_alias=AliasChoices("url", "httpUrl"))
    headers: dict[str, str] = Field(default={}, validation_alias=AliasChoices("headers", "http_headers"))
    bearer_token_env_var: str = ""
    enabled: bool = True


class _File(Model):
    servers: dict[str, McpServer] = Field(default={}, validation_alias=AliasChoices("mcpServers", "mcp_servers"))


def mcp_servers(options: Options, started: Started | None) -> dict[str, tuple[McpServer, Path]]:
    """Return each server by name, with the folder that its paths start from. The user's win over the project's."""
    servers: dict[str, tuple[McpServer, Path]] = {}
    if options.mcp and started and started.base:
        repository = Path(started.folder)
        content = git_bytes(repository, "cat-file", "blob", f"{started.base}:.mcp.json", ok=(0, 128))
        servers |= _servers_in(repository / ".mcp.json", content, "Resume with mcp off")
    for name in options.mcp_files:
        servers |= _servers_in(Path(name), None, "Mend it, and resume")
    return servers


def _servers_in(file: Path, content: bytes | None, remedy: str) -> dict[str, tuple[McpServer, Path]]:
    try:
        text = decode(read_bytes(file, _LARGEST_FILE) if content is None else content, "it").strip()
        values = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text or "{}")
        listed = _File.model_validate(values).servers
        return {name: (_with_variables(server), file.parent) for name, server in listed.items() if server.enabled}
    except (ValueError, InputError) as error:
        fault = summarise(error) if isinstance(error, ValidationError) else error
        raise Halt("blocked", f"the MCP servers in {file} cannot be used: {fault}. {remedy}") from None


def _with_variables(server: McpServer) -> McpServer:
    env = {name: f"${{{name}:-}}" for name in server.env_vars}
    login = {"Authorization": f"Bearer ${{{server.bearer_token_env_var}}}"} if server.bearer_token_env_var else {}
    values = server.but(env=env | server.env, headers=login | server.headers).model_dump()
    return McpServer.model_validate(each_text(values, lambda text: _VARIABLE.sub(_value, text)))


def _value(match: re.Match[str]) -> str:
    name, default = match.groups()
    if (value := os.environ.get(name) or default) is None:
        raise ValueError(f"it needs the variable {name}, which is not set")
    return value
