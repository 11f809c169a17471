"""Where nextleg keeps its state: never inside a repository."""

import os
from pathlib import Path


def state_home() -> Path:
    if chosen := os.environ.get("NEXTLEG_HOME"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_state_path("nextleg").resolve()


def expand_home(name: str | Path) -> Path:
    """As a shell does it: `~someone` who does not exist stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def run_folder(home: Path, run: str) -> Path:
    return home / "runs" / run
