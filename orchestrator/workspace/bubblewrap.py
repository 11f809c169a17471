"""The sandbox on Linux."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from .scratch import Scratch
from .view import View

TMP = Path("/tmp").resolve()
# They hold the sockets of the desktop, of containers and of key agents, which a read-only mount would leave open.
_EMPTIED = (TMP, Path("/run"), Path("/dev/shm"))
_NEEDED_FROM_RUN = ("/etc/resolv.conf", "/run/current-system", "/run/opengl-driver", "/run/media")
_NAME_IN_TMP = re.compile(r"(>\s*)?(?<![\w.])/tmp/([^/\s:;,'\"<>|&()]+)")
_NEVER_LENT = (".", "ssh-", "tmux-", "krb5cc")


def empty_shared_folders(view: View, mentions: Iterable[str], env: Mapping[str, str]) -> list[Path]:
    """Hide the folders that all programs share, but lend from /tmp what a command needs. Returns what is lent."""
    view.set("hidden", _EMPTIED)
    view.set("read", map(Path, _NEEDED_FROM_RUN))
    programs = [target for folder in os.get_exec_path(env) for target in _links_into_tmp(folder)]
    lent = [TMP / name for name in _names_in_tmp([*mentions, *env.values(), *programs, sys.prefix, sys.base_prefix])]
    lent += [folder.parent for folder in TMP.glob("*/bin")]
    lent = [path for path in lent if not path.name.startswith(_NEVER_LENT)]
    view.set("read", (path for path in lent if path.resolve().parent == TMP))
    return lent


def _names_in_tmp(texts: Iterable[str]) -> set[str]:
    found = [match for text in texts for match in _NAME_IN_TMP.findall(text)]
    # What the command redirects into must be its own file, even if the real /tmp has one of that name.
    return {name for _, name in found} - {name for redirect, name in found if redirect}


@cache
def _links_into_tmp(folder: str) -> list[str]:
    try:
        targets = [os.path.realpath(entry) for entry in os.scandir(folder) if entry.is_symlink()]
    except OSError:
        return []
    return [target for target in targets if target.startswith(f"{TMP}/")]


def open_sockets() -> Iterator[Path]:
    with suppress(OSError):
        for row in Path("/proc/net/unix").read_bytes().splitlines():
            path = Path(os.fsdecode(row.split(maxsplit=7)[-1]))
            with suppress(OSError):
                if path.is_absolute() and path.is_socket():
                    yield path


def arguments(view: View, network: bool, scratch: Scratch | None, links: Iterable[Path]) -> list[str]:
    """`links` are paths that must lead where they do outside, even if they are links in a hidden folder."""
    words = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc", *([] if network else ["--unshare-net"])]
    # With its capabilities, root could take every mount below away again.
    words += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for path, right in view:
        if scratch and path == TMP:
            words += ["--bind", str(scratch.tmp), str(TMP)]
        elif right == "hidden":
            words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
        else:
            _clear_mount_point(path, scratch)
            words += ["--bind-try" if right == "write" else "--ro-bind-try", str(path), str(path)]
    for link in {path.parent.resolve() / path.name for path in links if os.path.islink(path)}:  # noqa: PTH114
        if scratch and link.parent == TMP:
            with suppress(FileExistsError):
                (scratch.tmp / link.name).symlink_to(link.resolve())
        elif view.right_to(link.parent) == "hidden":
            _clear_mount_point(link, scratch)
            words += ["--symlink", str(link.resolve()), str(link)]
    return words


def _clear_mount_point(path: Path, scratch: Scratch | None) -> None:
    """An earlier command may have left a link in its /tmp, which bwrap would follow while it is still outside."""
    if scratch and path.is_relative_to(TMP):
        place = scratch.tmp
        for part in path.relative_to(TMP).parts:
            place /= part
            if place.is_symlink():
                place.unlink()
