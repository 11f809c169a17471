"""A disk that fills up."""

import errno
import shutil
from pathlib import Path

from nextleg.orchestrator.contract.errors import Halt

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
