"""A checkout's own temporary folder and caches: a confined command cannot write to the user's."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

OWN_TMP = "nextleg-own"
"""`TMPDIR`, one level down: a name that a tool picks there never meets a read-only one lent from the real /tmp."""
_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "CARGO_HOME": "cargo",
    "GRADLE_USER_HOME": "gradle",
}
# Kept in the user's cache, but installed rather than cached: nothing would fetch them again.
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "huggingface", "torch")


@dataclass(frozen=True)
class Scratch:
    folder: Path

    @property
    def tmp(self) -> Path:
        return self.folder / "tmp"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def environment(self) -> dict[str, str]:
        return {variable: str(self.cache / name) for variable, name in _CACHES.items()}

    def make(self) -> None:
        if not self.tmp.exists():
            self._link_installed()
        with suppress(FileExistsError):
            (self.tmp / OWN_TMP).mkdir(parents=True)

    def _link_installed(self) -> None:
        (self.cache / "cargo").mkdir(parents=True, exist_ok=True)
        users_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        links = {name: users_cache / name for name in _INSTALLED}
        links["cargo/config.toml"] = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"
        for name, target in links.items():
            with suppress(OSError):
                (self.cache / name).symlink_to(target.resolve(strict=True))

    def keep(self, name: str, content: bytes) -> Path:
        """A file beside the writable folders, out of any command's reach."""
        draft = self.folder / os.urandom(8).hex()
        draft.write_bytes(content)
        return draft.replace(self.folder / name)
