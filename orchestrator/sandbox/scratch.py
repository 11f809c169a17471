"""A checkout's own temporary folder and caches: a confined command cannot write to the user's."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.git.folders import copy, remove

OWN_TMP = "nextleg-own"
"""`TMPDIR`, one level down: a name that a tool picks there never meets a read-only one lent from the real /tmp."""
_CACHES = {
    "XDG_CACHE_HOME": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm-home",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "CARGO_HOME": "cargo",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven-wrapper",
    "NUGET_PACKAGES": "nuget",
    "CLANG_MODULE_CACHE_PATH": "clang",
}
# Only where there is pnpm, since npm warns of a setting that it does not know.
_PNPM_STORE = {"npm_config_store_dir": "pnpm-store", "pnpm_config_store_dir": "pnpm-store"}
_INSTALLED = ("ms-playwright", "puppeteer", "Cypress", "huggingface", "torch")


@dataclass(frozen=True)
class Scratch:
    folder: Path
    short_tmp: bool = False
    """Whether `tmp` lies in the real /tmp. Where it cannot be mounted there, its path must leave room for a socket."""
    shared_cache: Path | None = None

    @property
    def tmp(self) -> Path:
        return Path("/tmp", f"nextleg-{digest(self.folder)}") if self.short_tmp else self.folder / "tmp"

    @property
    def cache(self) -> Path:
        return self.shared_cache or self.folder / "cache"

    @property
    def environment(self) -> dict[str, str]:
        caches = _CACHES | (_PNPM_STORE if shutil.which("pnpm") else {})
        # Maven splits its options at spaces, which the state directory's path may hold.
        maven = f"-Dmaven.repo.local={self.tmp if self.short_tmp else '/tmp'}/{OWN_TMP}/maven"
        own = {variable: str(self.cache / name) for variable, name in caches.items()}
        return own | {"MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} {maven}".strip()}

    def make(self, checkout: Path, settings: Mapping[Path, bytes]) -> None:
        """Create the folders. `settings` are the user's settings files that are shown with other content."""
        if self.shared_cache or not self.cache.exists():
            self._fill_cache(settings)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.tmp.mkdir(mode=0o700, exist_ok=True)
        if self.tmp.is_symlink() or self.tmp.stat().st_uid != os.getuid():
            raise Halt("blocked", f"{self.tmp} is not a folder of yours, and commands need it; remove it")
        with suppress(FileExistsError):
            (self.tmp / OWN_TMP).mkdir()
            # Only now, while no command has been there to leave a link.
            if any(checkout.glob("pom.xml")) or any(checkout.glob("*/pom.xml")):
                _borrow_maven_repository(self.tmp / OWN_TMP / "maven")

    def clear(self) -> None:
        remove(self.tmp)
        remove(self.cache)

    def copy_cache(self, source: Path, *, for_installing: bool = False) -> None:
        """Fill the empty cache from another. Only an install reads the unpacked packages of pnpm and Yarn 1."""
        for path in source.glob("*"):
            is_unpacked = path.name in _PNPM_STORE.values() or (path.name == "yarn" and (path / "v6").is_dir())
            if for_installing or not is_unpacked:
                with suppress(shutil.Error):  # Another run may be at work in a shared cache.
                    copy(path, self.cache / path.name)

    def _fill_cache(self, settings: Mapping[Path, bytes]) -> None:
        (self.cache / "cargo").mkdir(parents=True, exist_ok=True)
        for path in installed_in_cache():
            with suppress(OSError):
                (self.cache / path.name).symlink_to(path.resolve(strict=True))
        # pnpm fetches the version that a project pins into its home, and a check with no network needs it there.
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        for version in data.glob("pnpm/.tools/*/*"):
            with suppress(OSError):
                link = self.cache / "pnpm-home" / version.relative_to(data / "pnpm")
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(version)
        cargo = (Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml").resolve()
        with suppress(OSError):
            (self.cache / "cargo/config.toml").write_bytes(settings.get(cargo) or cargo.read_bytes())

    def keep(self, name: str, content: bytes) -> Path:
        """Write a file beside the writable folders, where no command can change it."""
        draft = self.folder / os.urandom(8).hex()
        draft.write_bytes(content)
        return draft.replace(self.folder / name)


def _borrow_maven_repository(own: Path) -> None:
    """Make a writable Maven repository of links to the user's artefacts, since Maven takes only one."""

    def link_or_copy(source: str, target: str) -> None:
        (os.symlink if source.endswith((".jar", ".pom", ".sha1")) else shutil.copyfile)(source, target)

    with suppress(OSError):
        shutil.copytree(Path.home() / ".m2/repository", own, copy_function=link_or_copy)


def installed_in_cache() -> list[Path]:
    """List the browsers and models in the user's cache, which nothing would fetch again."""
    caches = (Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"), Path.home() / "Library/Caches")
    return [cache / name for cache in caches for name in _INSTALLED]
