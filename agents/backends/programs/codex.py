"""`codex[:MODEL]`: Codex, with the user's login and provider and none of anyone's hooks, plug-ins or memory."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from nextleg.agents.backends.protocol import CallFailed, Host, Reply, Request
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options

from .common import at_list_price, find_program, with_schema
from .events import Event, ProgramCall
from .faults import fault_of
from .home import private_home
from .logins import NO_ADDRESS, CodexLogin

INSTALL = "Run `npm install -g @openai/codex`, then `codex login`."
KEYS = ("CODEX_API_KEY",)
LOGIN, LOG_IN = CodexLogin.file_name, CodexLogin.how_to_log_in

# The keys of its settings that say which model answers, and who pays.
_SETTINGS = {"model", "model_provider", "model_providers", "model_reasoning_effort", "model_context_window"}
_SETTINGS |= {"openai_base_url", "chatgpt_base_url", "service_tier", "forced_login_method", "analytics"}
_OFF_FOR_ALL = ["hooks", "plugins", "apps", "memories", "goals", "multi_agent", "tool_suggest", "image_generation"]
_OFF_FOR_ALL += ["browser_use", "computer_use", "unbounded_connection_retries"]
_OFF_FOR_READERS = ["shell_tool", "unified_exec", "view_image", "sleep_tool"]
_TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")
_TOOL_ARGUMENTS = ("command", "changes", "query", "tool", "arguments")
# With nobody to ask, Codex refuses `rm -f`, and any script that holds it, unless a rule allows the command.
_ALLOWED = ["rm", "sudo", "env", "trap", "sh", "bash", "zsh"]


def users_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


class CodexAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._program = find_program("codex", INSTALL)
        self._options = options
        self._settings: dict[str, Any] = _users_settings() | ({"model": argument} if argument else {})
        provider = _provider(self._settings)
        own = [provider.get("env_key"), *provider.get("env_http_headers", {}).values()]
        self._keys = [*KEYS, *filter(None, own)]
        has_key = provider.get("env_key") or any(map(os.environ.get, KEYS))
        self._login = None if has_key else CodexLogin(self._program, users_folder())

    def answer(self, request: Request, host: Host) -> Reply:
        with private_home(request) as home:
            home.write("config.toml", tomli_w.dumps(self._settings | self._rules(request)))
            if host.shell.sandbox and request.tools != "none":
                home.write("rules/default.rules", f'prefix_rule(pattern=[{json.dumps(_ALLOWED)}], decision="allow")\n')
            words = [str(self._program), "exec", "--json", "--skip-git-repo-check"]
            env = {"CODEX_HOME": str(home.folder), "CODEX_REFRESH_TOKEN_URL_OVERRIDE": NO_ADDRESS}
            access = home.access(request, self._options, self._program, self._keys)
            call = _CodexCall(words, env, access, request, host, self._options, home, self._login)
            # Not --output-schema: its strict mode takes no optional key and no free mapping, and replies have both.
            return call.answer(with_schema(request))

    def _rules(self, request: Request) -> dict[str, Any]:
        reads_only = request.tools == "none"
        return {
            "approval_policy": "never",
            # Its own sandbox would be a second one inside nextleg's, and would forbid a local server.
            "sandbox_mode": "read-only" if reads_only else "danger-full-access",
            "features": dict.fromkeys([*_OFF_FOR_ALL, *(_OFF_FOR_READERS if reads_only else [])], False),
            "projects": {str(request.cwd.resolve()): {"trust_level": "untrusted"}},
            "project_doc_max_bytes": 0,
            "skills": {"include_instructions": False},
            "agents": {"enabled": False},
            "tools": {"experimental_request_user_input": {"enabled": False}},
            "web_search": "disabled",
            "shell_environment_policy": {"exclude": self._keys},
            "allow_login_shell": False,  # A login shell would reset PATH, and lose the tools that the checks have.
            "check_for_update_on_startup": False,
        }


class _CodexCall(ProgramCall):
    name, session_files = "codex", "sessions/**/*.jsonl"
    _steps = Usage()

    def turn(self, prompt: str) -> str:
        self._last_message = ""
        images = [f"--image={image}" for image in self.request.images]
        self.run(["resume", "--last", "-"] if self.turns else images, prompt)
        return self._last_message

    def on_session(self, event: Event) -> None:
        match event:
            case {"type": "token_usage_record", "payload": {"usage": dict(used), "model": str(model)}}:
                self._steps += at_list_price(_usage(used), "openai", model, self.options)
                self._monitor.count(self._steps)

    def on_output(self, event: Event) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_message = text
                self._transcript.said(text)
            case {"type": "item.started" | "item.completed", "item": {"type": kind} as item} if kind in _TOOL_ITEMS:
                self._tool(item, started=event["type"] == "item.started")
            case {"type": "error", "message": str(message)}:
                self.host.progress(message)
            case {"type": "turn.completed", "usage": dict(used)}:
                self._poll_session()
                self._monitor.count(_usage(used))
                self._result = event
            case {"type": "turn.failed", "error": {"message": "builder error"}}:  # It tried to renew at NO_ADDRESS.
                self._poll_session()
                raise fault_of("codex", "its authentication was refused", LOG_IN)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self._poll_session()
                raise fault_of("codex", message, LOG_IN, _address())

    def _tool(self, item: Event, *, started: bool) -> None:
        if self.request.tools == "none":
            raise CallFailed("it used a tool, and must judge the documents alone")
        call_id, tool = item.get("id", ""), item["type"].replace("_", " ")
        if started:
            self._transcript.called(call_id, tool, {key: item[key] for key in _TOOL_ARGUMENTS if key in item})
            paths = " ".join(change.get("path", "") for change in item.get("changes", []))
            self.host.progress(item.get("command") or f"{tool} {paths}")
            self._monitor.check_budget()
        else:
            self._transcript.returned(call_id, item.get("aggregated_output", ""), failed=item.get("status") == "failed")


def _usage(used: dict[str, Any]) -> Usage:
    return Usage(
        input_tokens=used.get("input_tokens", 0),
        cached_tokens=used.get("cached_input_tokens", 0),
        output_tokens=used.get("output_tokens", 0),
        reasoning_tokens=used.get("reasoning_output_tokens", 0),
    )


def _address() -> str | None:
    """Return the provider's address, if the user has set one."""
    settings = _users_settings()
    address: str | None = _provider(settings).get("base_url") or settings.get("openai_base_url")
    return address


def _provider(settings: dict[str, Any]) -> Any:
    return settings.get("model_providers", {}).get(settings.get("model_provider"), {})


def _users_settings() -> dict[str, Any]:
    path = users_folder() / "config.toml"
    try:
        settings = tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"Codex's settings in {path} are not TOML: {error}. Mend them.") from None
    return {key: value for key, value in settings.items() if key in _SETTINGS}
