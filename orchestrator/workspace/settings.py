"""Settings: the user's `nextleg.toml` and the repository's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..contract.options import Options, Seat


@dataclass(frozen=True)
class Named:
    """An agent's spec, and where it came from."""

    spec: str
    why: str = ""
    """Empty when the user has just said so, and needs no notice."""
    folder: Path | None = None
    """What its paths are relative to."""


@dataclass(frozen=True)
class Settings:
    options: Options
    agents: Mapping[Seat, Named] = field(default_factory=dict)
    notices: Sequence[str] = ()


def read_settings(folder: Path) -> Settings:
    return Settings(Options())
