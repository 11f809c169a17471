"""`acp:COMMAND`: any agent that speaks the Agent Client Protocol on its standard streams."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

from nextleg.agents.backends.protocol import Host, Reply, Request
from nextleg.agents.backends.registry import files_named_in, split_command
from nextleg.orchestrator.contract.errors import InputError, missing_extra
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.sandbox.shell import Command

from .common import find_program, running
from .home import ProgramHome, private_home
from .logins import read_json

_GEMINI_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS")
_GEMINI_LOGINS = (".gemini/oauth_creds.json", ".gemini/google_accounts.json")


class AcpAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._words = split_command(argument)
        if not self._words:
            raise InputError('acp: needs the command that starts the agent, as in "acp:gemini --acp"')
        self._program = find_program(self._words[0], "Install it, or give its path.")
        if not find_spec("acp"):
            raise missing_extra("acp", "An acp: agent")
        self._options = options
        self._is_gemini = any(Path(word).name == "gemini" or "@google/gemini-cli" in word for word in self._words[:3])

    def answer(self, request: Request, host: Host) -> Reply:
        from .acp_session import run_session

        with private_home(request) as home:
            env, keys = (_prepare_gemini_home(home, request), _GEMINI_KEYS) if self._is_gemini else ({}, ())
            access = home.access(request, self._options, self._program, keys, files_named_in(self._words))
            command = Command(self._words, request.cwd, request.folder / "stderr.txt", env=env, access=access)
            with running(host, command):
                return run_session(self._program.name, command, request, host)


def _gemini_home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())


def _prepare_gemini_home(home: ProgramHome, request: Request) -> dict[str, str]:
    """Write settings that switch off Gemini CLI's tools, hooks and memory, which the protocol cannot do."""
    users = read_json(_gemini_home() / ".gemini/settings.json", ("model", "security", "privacy"))
    security = {"auth": users.get("security", {}).get("auth", {}), "folderTrust": {"enabled": True}}
    tools = {"core": []} if request.tools == "none" else {"exclude": ["save_memory", "ask_user"]}
    settings = {**users, "security": security, "tools": tools, "general": {"enableAutoUpdate": False}}
    home.write(".gemini/settings.json", json.dumps(settings))
    # Google's refresh tokens can be used again and again, so each call renews a copy of its own.
    for name in _GEMINI_LOGINS:
        if login := read_json(_gemini_home() / name):
            home.write(name, json.dumps(login))
    return {"GEMINI_CLI_HOME": str(home.folder), "GEMINI_CLI_TRUST_WORKSPACE": "false"}
