"""`claude[:MODEL]`: Claude Code, with the user's login and none of anyone's hooks, plug-ins or memory."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from nextleg.agents.backends.protocol import CallFailed, Host, RateLimited, Reply, Request, Unavailable
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.options import Options

from .common import at_list_price, find_program
from .events import Event, ProgramCall
from .faults import UNKNOWN_RESET_SECONDS, fault_of
from .home import ProgramHome, private_home
from .logins import ClaudeLogin, read_json

INSTALL = "Run `npm install -g @anthropic-ai/claude-code`, then `claude` to log in."
KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
LOGIN, LOG_IN = ClaudeLogin.file_name, ClaudeLogin.how_to_log_in

_FLAGS = ["--print", "--verbose", "--output-format", "stream-json"]
_FLAGS += ["--safe-mode", "--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands"]
_TOOLS = {"none": "", "inspect": "Bash,Read,Glob,Grep,Write", "edit": "Bash,Read,Glob,Grep,Write,Edit"}
_ON_MACOS = sys.platform == "darwin"
_REPLY_TOOL = "StructuredOutput"
# The keys of its settings and its state that say which model answers, and who pays.
_SETTINGS = ("model", "effortLevel", "env", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")
_ACCOUNT = ("oauthAccount", "primaryApiKey")
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


def users_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


class ClaudeAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._program = find_program("claude", INSTALL)
        self._model = argument
        self._options = options

    def answer(self, request: Request, host: Host) -> Reply:
        prompt = request.prompt + "".join(f"\nLook at the image `{image}`.\n" for image in request.images)
        settings = read_json(users_folder() / "settings.json", _SETTINGS)
        users_env = {name: str(value) for name, value in settings.get("env", {}).items()}
        store = os.environ.get("CLAUDE_SECURESTORAGE_CONFIG_DIR", os.environ.get("CLAUDE_CONFIG_DIR", ""))
        login = ClaudeLogin(
            self._program, Path(store or Path.home() / ".claude"), store if _ON_MACOS else None, users_env
        )
        has_key = "apiKeyHelper" in settings or any(map((os.environ | users_env).get, KEYS + _CLOUDS))
        with private_home(request) as home:
            words, env = self._words(request), _prepare_home(home, request, settings, login)
            # Its own guard refuses ordinary project files such as .npmrc, so it is dropped where the sandbox guards.
            confined = host.shell.sandbox is not None and request.tools != "none"
            words += ["--permission-mode", "bypassPermissions" if confined else "dontAsk"]
            env |= {"IS_SANDBOX": "1"} if confined else {}  # Or it refuses that mode to root.
            keys = [*KEYS, *(name for name in os.environ if name.startswith("CLAUDE_CODE_"))]
            access = home.access(request, self._options, self._program, keys)
            call = _ClaudeCall(words, env, access, request, host, self._options, home, None if has_key else login)
            return call.answer(prompt)

    def _words(self, request: Request) -> list[str]:
        tools = _TOOLS[request.tools]
        words = [str(self._program), *_FLAGS, "--tools", tools, "--json-schema", json.dumps(request.schema)]
        words += ["--allowedTools", tools] if tools else []
        return words + ([f"--model={self._model}"] if self._model else [])


def _prepare_home(home: ProgramHome, request: Request, settings: dict[str, Any], login: ClaudeLogin) -> dict[str, str]:
    """Fill the private folder, and return the variables that point Claude Code at it."""
    account = read_json(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json", _ACCOUNT)
    if key := login.keychain_item("Claude Code"):  # What a login to the Console leaves on macOS.
        account["primaryApiKey"] = key
    home.write("settings.json", json.dumps(settings))
    home.write(".claude.json", json.dumps(account))
    env = dict.fromkeys(["CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR"], str(home.folder))
    env |= {"CLAUDECODE": "", "DISABLE_AUTOUPDATER": "1"}
    env["CLAUDE_ENV_FILE"] = str(home.write("before-commands.sh", f"unset {' '.join(KEYS)}\n"))
    if request.tools == "none":
        env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"  # Or "@path" in a document would bring that file in.
    return env


class _ClaudeCall(ProgramCall):
    name, session_files = "claude", "projects/*/*.jsonl"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._messages: dict[str, Usage] = {}
        self._resets_at: float | None = None

    def turn(self, prompt: str) -> Reply:
        self._refused_logins = 0
        budget = f"{max(self.host.meter.left().usd, 0.0001):.4f}"
        return self._reply(self.run(["--max-budget-usd", budget, *(["--continue"] if self.turns else [])], prompt))

    def on_session(self, event: Event) -> None:
        if event.get("type") == "assistant":
            self._count(event["message"])

    def on_output(self, event: Event) -> None:
        match event:
            case {"type": "assistant", "message": dict(message)}:
                self._message(message)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    if block.get("type") == "tool_result":
                        self._tool_result(block)
            case {"type": "system", "subtype": "api_retry"}:
                self._retry(event)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(moment)}}:
                self._resets_at = moment
            case {"type": "result"}:
                self._result = event
                totals = map(_model_total, event.get("modelUsage", {}).values())
                self._monitor.count(sum(totals, Usage(usd=event.get("total_cost_usd"))))

    def _count(self, message: dict[str, Any]) -> None:
        """Count a message's usage. It comes once for each block and from two sources, so the highest count holds."""
        used = message.get("usage") or {}
        cached = used.get("cache_read_input_tokens") or 0
        fresh = (used.get("input_tokens") or 0) + (used.get("cache_creation_input_tokens") or 0)
        usage = Usage(input_tokens=fresh + cached, cached_tokens=cached, output_tokens=used.get("output_tokens") or 0)
        if usage.tokens > self._messages.get(name := message.get("id", ""), Usage()).tokens:
            self._messages[name] = at_list_price(usage, "anthropic", message.get("model", ""), self.options)
            self._monitor.count(sum(self._messages.values(), Usage()))

    def _message(self, message: dict[str, Any]) -> None:
        self._count(message)
        self._refused_logins = 0
        for block in message.get("content", []):
            self._transcript.said(block.get("text", ""))
            if block.get("type") == "tool_use" and block["name"] != _REPLY_TOOL:
                self._transcript.called(block.get("id", ""), block["name"], block["input"])
                about = (block["input"].get(key) for key in ("command", "file_path", "pattern"))
                self.host.progress(f"{block['name']} {next(filter(None, about), '')}")
                self._monitor.check_budget()

    def _tool_result(self, block: Event) -> None:
        content = block.get("content") or []
        parts: list[Event] = [{"text": content}] if isinstance(content, str) else content
        sources = [part["source"] for part in parts if "data" in part.get("source", {})]
        self._transcript.returned(
            block.get("tool_use_id", ""),
            "\n".join(part["text"] for part in parts if "text" in part),
            failed=bool(block.get("is_error")),
            images=[(source.get("media_type", ""), source["data"]) for source in sources],
        )

    def _retry(self, event: Event) -> None:
        """Cut Claude Code's retries short: it would try a bad key for minutes, and sleep through a limit."""
        seconds = event.get("retry_delay_ms", 0) / 1000
        if event.get("error") == "authentication_failed":
            self._refused_logins += 1
            if self._refused_logins > 1:  # The first may be a token that it is about to renew.
                raise fault_of("claude", "its authentication was refused", LOG_IN)
        if event.get("error_status") == 429 and seconds > 20:
            raise RateLimited("claude: rate limit", seconds)
        status = event.get("error_status")
        # Once it has done some work, its own retries are worth their while: they keep its context.
        if (status is None or status >= 500) and event.get("attempt", 0) > 2 and not self._monitor.used.tokens:
            cause = f"HTTP {status}: {event.get('error')}" if status else "no connection"
            raise Unavailable("claude", cause, address=None if status else _address())
        self.host.progress(f"tries again in {seconds:.0f} s, after {event.get('error', 'a fault')}")

    def _reply(self, result: Event) -> Reply:
        text = result.get("result") or "; ".join(map(str, result.get("errors", [])))
        if not result.get("is_error") and result.get("subtype") == "success":
            if result.get("stop_reason") == "refusal":
                raise CallFailed(f"its model refused: {text}")
            structured = result.get("structured_output")
            return structured if isinstance(structured, dict) else text
        if result.get("subtype") == "error_max_budget_usd":
            self._monitor.check_budget()
        if self._resets_at and result.get("api_error_status") == 429:
            ahead = self._resets_at - time.time()
            raise RateLimited(f"claude: {text}", ahead if ahead > 0 else UNKNOWN_RESET_SECONDS)
        raise fault_of("claude", text or str(result.get("subtype")), LOG_IN, _address())


def _address() -> str | None:
    """Return the provider's address, if the user has set one."""
    variables: dict[str, str] = {**os.environ, **read_json(users_folder() / "settings.json", ["env"]).get("env", {})}
    return variables.get("ANTHROPIC_BASE_URL")


def _model_total(used: dict[str, Any]) -> Usage:
    cached = used.get("cacheReadInputTokens", 0)
    return Usage(
        input_tokens=used.get("inputTokens", 0) + used.get("cacheCreationInputTokens", 0) + cached,
        cached_tokens=cached,
        output_tokens=used.get("outputTokens", 0),
        reasoning_tokens=used.get("thinkingTokens", 0),
    )
