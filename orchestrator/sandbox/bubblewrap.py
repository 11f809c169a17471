"""The sandbox on Linux: a new, empty file system, into which only what a command may see is mounted."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nextleg.orchestrator.contract.text import digest

from .scratch import Scratch
from .view import View

TMP = Path("/tmp").resolve()


def open_sockets() -> Iterator[Path]:
    """Yield the socket files that programs listen on. A read-only mount would leave them open."""
    with suppress(OSError):
        for row in Path("/proc/net/unix").read_bytes().splitlines():
            path = Path(os.fsdecode(row.split(maxsplit=7)[-1]))
            with suppress(OSError):
                if path.is_absolute() and path.is_socket():
                    yield path


def arguments(view: View, network: bool, scratch: Scratch | None = None) -> list[str]:
    words = ["bwrap", "--die-with-parent", "--unshare-pid", "--unshare-ipc", *([] if network else ["--unshare-net"])]
    # With its capabilities, root could take every mount below away again.
    words += ["--cap-drop", "ALL"]
    own = ["--dev", "/dev", "--proc", "/proc", *(["--bind", str(scratch.tmp)] if scratch else ["--tmpfs"]), str(TMP)]
    words += [*(["--ro-bind", "/", "/"] if view.right_to(Path("/")) != "hidden" else []), *own]
    for path, right in view:
        if path.name and path not in view.replaced:
            _clear_mount_point(path, scratch)
            if right != "hidden":
                words += ["--bind-try" if right == "write" else "--ro-bind-try", str(path), str(path)]
            elif path != TMP:
                words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    for path, content in view.replaced.items():
        _clear_mount_point(path, scratch)
        words += ["--ro-bind", str(scratch.keep(digest(path), content)) if scratch else os.devnull, str(path)]
    for folder in sorted(view.empty):
        _clear_mount_point(folder, scratch)
        words += ["--dir", str(folder)]
    for link in view.hidden_links():
        if scratch and link.is_relative_to(TMP) and not _is_mounted_over(link, view):
            # That folder lasts, and bwrap would not make a link that an earlier command has left there.
            _clear_mount_point(link.parent, scratch)
            with suppress(OSError):
                (place := scratch.tmp / link.relative_to(TMP)).parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(link.readlink())
        else:
            words += ["--symlink", str(link.readlink()), str(link)]
    return words


def _is_mounted_over(path: Path, view: View) -> bool:
    return any(view.rules.get(folder, "hidden") != "hidden" for folder in path.parents)


def _clear_mount_point(path: Path, scratch: Scratch | None) -> None:
    """Remove a link that an earlier command left in its /tmp, which bwrap would follow while still outside."""
    if scratch and path.is_relative_to(TMP):
        place = scratch.tmp
        for part in path.relative_to(TMP).parts:
            place /= part
            if place.is_symlink():
                place.unlink()
