"""Find the state directory, which is never inside a repository, and notice when its disk is full."""

import errno
import os
import shutil
from pathlib import Path

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import digest

DOWNLOADS = "downloads"


def state_home() -> Path:
    if chosen := os.environ.get("NEXTLEG_HOME"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_state_path("nextleg").resolve()


def expand_home(name: str | Path) -> Path:
    """As a shell does it: `~someone` who does not exist stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def download_cache(git_folder: Path) -> Path:
    """Return the folder in which package managers keep what `setup` downloads for one repository."""
    return state_home() / DOWNLOADS / digest(git_folder)


def run_folder(home: Path, run: str) -> Path:
    return home / "runs" / run


_RESERVE = 16 * 2**20


def require_space(folder: Path) -> None:
    """Stop while there is still space to say why, and before a check fails for a reason that is not the work's."""
    if shutil.disk_usage(folder).free < _RESERVE:
        raise Halt("blocked", f"the disk that holds {folder} is nearly full; free some space, or run `nextleg gc`")


def is_full_disk(error: Exception) -> bool:
    """Recognise a full disk, which Python, SQLite and git each report in their own way."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return any(words in str(error) for words in ("disk is full", "No space left", "Out of diskspace", "quota exceeded"))
