"""Where Claude Code and Codex keep a subscription's login, what is in it, and how each is made to renew it."""

import base64
import getpass
import hashlib
import json
import os
import subprocess
import tempfile
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

Content = dict[str, Any]

NO_ADDRESS = "none"
"""Given as an address, it makes a request fail before it is sent."""


class Tokens(NamedTuple):
    access: str = ""
    refresh: str = ""
    """Works once. Whoever spends it must save the next one, or the user is logged out."""
    expiry: float = float("inf")


BLANK = Tokens(expiry=0)
"""What Claude Code leaves of a login whose renewal was refused."""


@dataclass(frozen=True)
class Login(ABC):
    program: Path
    folder: Path
    """The user's settings folder."""
    keychain_name: str | None = None
    """On macOS, the folder name by which Claude Code finds its keychain items. It is empty for the default folder."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that the user's settings give the program, such as a proxy."""

    file_name: ClassVar[str]
    how_to_log_in: ClassVar[str]

    @property
    def file(self) -> Path:
        return self.folder / self.file_name

    @property
    def in_keychain(self) -> bool:
        return self.keychain_name is not None

    def read(self) -> Content:
        return read_json(self.file)

    def locks(self) -> list[Path]:
        """Return the folders that the user's own program makes, as locks, while it renews."""
        return []

    @abstractmethod
    def tokens(self, content: Content) -> Tokens: ...

    @abstractmethod
    def without_refresh_token(self, content: Content) -> Content: ...

    @abstractmethod
    def as_expired(self, content: Content) -> Content: ...

    @abstractmethod
    def renewal(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        """Return a command and its variables that renew an expired login in `folder`, and call no model."""


class ClaudeLogin(Login):
    file_name = ".credentials.json"
    how_to_log_in = "Run `claude` to log in, or set ANTHROPIC_API_KEY"

    def read(self) -> Content:
        content = super().read()
        with suppress(ValueError):
            content = json.loads(self.keychain_item("Claude Code-credentials"))
        # The rest is other services' logins, such as those of MCP servers.
        return {key: value for key, value in content.items() if key == "claudeAiOauth"}

    def keychain_item(self, service: str) -> str:
        """Read a keychain item, or "" if there is none. The sandbox keeps the keychain closed, so this runs outside."""
        if not self.in_keychain:
            return ""
        if self.keychain_name:
            service += "-" + hashlib.sha256(unicodedata.normalize("NFC", self.keychain_name).encode()).hexdigest()[:8]
        words = ["security", "find-generic-password", "-a", getpass.getuser(), "-s", service, "-w"]
        try:
            item = subprocess.run(words, capture_output=True, text=True, timeout=30).stdout.strip()
        except (OSError, subprocess.TimeoutExpired):
            return ""
        with suppress(ValueError):
            return bytes.fromhex(item).decode()  # That is how it prints an item that is not plain ASCII.
        return item

    def locks(self) -> list[Path]:
        return [self.folder / ".oauth_refresh.lock", Path(f"{self.folder.resolve()}.lock")]

    def tokens(self, content: Content) -> Tokens:
        match content.get("claudeAiOauth"):
            case {"accessToken": str(access), "expiresAt": int(expiry) | float(expiry), **rest}:
                return Tokens(access, str(rest.get("refreshToken") or ""), expiry / 1000)
        return Tokens()

    def without_refresh_token(self, content: Content) -> Content:
        return _with(content, "claudeAiOauth", refreshToken=None)

    def as_expired(self, content: Content) -> Content:
        return _with(content, "claudeAiOauth", expiresAt=1000)

    def renewal(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        store = str(folder) if self.keychain_name is None else self.keychain_name
        env = {**self.env, "CLAUDE_CONFIG_DIR": str(folder), "CLAUDE_SECURESTORAGE_CONFIG_DIR": store}
        env |= {"ANTHROPIC_BASE_URL": NO_ADDRESS, "CLAUDE_CODE_MAX_RETRIES": "0"}
        env |= {"CLAUDECODE": "", "DISABLE_AUTOUPDATER": "1"}
        return [str(self.program), "--print", "--safe-mode", "--setting-sources=user", "--tools=", "."], env


class CodexLogin(Login):
    file_name = "auth.json"
    how_to_log_in = "Run `codex login`, or set CODEX_API_KEY"

    def tokens(self, content: Content) -> Tokens:
        match content.get("tokens"):
            case {"access_token": str(access), "refresh_token": str(refresh)}:
                # Codex's own rule: the token's expiry if it names one, or else eight days after the last renewal.
                with suppress(ValueError, LookupError, TypeError):
                    claims = json.loads(base64.urlsafe_b64decode(access.split(".")[1] + "=="))
                    return Tokens(access, refresh, float(claims["exp"]))
                with suppress(ValueError, LookupError, TypeError):
                    expiry = datetime.fromisoformat(content["last_refresh"]) + timedelta(days=8)
                    return Tokens(access, refresh, expiry.timestamp())
                return Tokens(access, refresh, 0)
        return Tokens()

    def without_refresh_token(self, content: Content) -> Content:
        return _with(content, "tokens", refresh_token="")

    def as_expired(self, content: Content) -> Content:
        long_ago = datetime.fromtimestamp(0, UTC).isoformat()
        return _with(content, "tokens", access_token="expired") | {"last_refresh": long_ago}

    def renewal(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        provider = f'name="none", base_url="{NO_ADDRESS}", requires_openai_auth=true'
        settings = [f"model_providers.none={{{provider}, request_max_retries=0, stream_max_retries=0}}"]
        settings += ["model_provider=none", "cli_auth_credentials_store=file", "analytics.enabled=false"]
        settings += [f"features.{name}=false" for name in ("plugins", "apps", "unbounded_connection_retries")]
        words = [str(self.program), "exec", "--skip-git-repo-check", *(f"--config={line}" for line in settings), "."]
        return words, {"CODEX_HOME": str(folder)}


def _with(content: Content, key: str, **changes: Any) -> Content:
    return content | {key: content[key] | changes} if isinstance(content.get(key), dict) else content


def read_json(path: Path, keys: Collection[str] | None = None) -> Content:
    """Read a program's settings or login, or only these keys. A missing or broken file is empty, as for the program."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    items = content.items() if isinstance(content, dict) else ()
    return {key: value for key, value in items if keys is None or key in keys}


def write_json(path: Path, content: Content) -> None:
    """Replace a file in one step, for its owner's eyes only, and without following a link at `path`."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        try:
            json.dump(content, draft)
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
