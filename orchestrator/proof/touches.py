"""Which files a command wrote, by their change time, which a program cannot set back."""

import os
import subprocess
import time
from pathlib import Path


def stamp(path: Path) -> None:
    """Mark this moment. File times move in ticks, so wait for the next one: any later write is then newer."""
    probe = path.with_name(f"{path.name}.tick")
    path.touch()
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        probe.touch()
        if probe.stat().st_ctime_ns > path.stat().st_mtime_ns:
            return
        time.sleep(0.0002)


def touched(folder: Path, since: Path) -> list[str]:
    """List what was made or changed in `folder`, by change time, which a program cannot set back.

    Parents come first. A folder counts when its names changed, and the top one is "".
    """
    found = subprocess.run(["find", ".", "-cnewer", since, "-print0"], cwd=folder, capture_output=True).stdout
    return sorted(name[2:] for name in os.fsdecode(found).split("\0")[:-1])
