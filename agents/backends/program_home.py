"""A settings folder that lasts for one call, with the user's login in it and nothing else of theirs.

The real folder holds memory and transcripts, which a role must not see, and hooks, which a model must not write.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...orchestrator.contract.options import Options
from ...orchestrator.workspace.checkout import remove
from ...orchestrator.workspace.sandbox import Access
from .protocol import Request


@dataclass(frozen=True)
class Home:
    folder: Path
    logins: Mapping[Path, Path]
    """The user's login files, by the links that stand for them."""
    _returned: set[bytes] = field(default_factory=set)

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def return_renewed_logins(self) -> None:
        """A program that renews its token may replace the link, and the old token may then be dead."""
        for link, real in self.logins.items():
            with suppress(OSError, ValueError):
                if link.resolve() == link and link.is_file() and (content := link.read_bytes()) not in self._returned:
                    json.loads(content)
                    self._returned.add(content)
                    real.write_bytes(content)

    def access(
        self, request: Request, options: Options, program: Path, keys: Sequence[str], own_files: Sequence[Path] = ()
    ) -> Access:
        return Access(
            network=True,
            # Some programs install themselves inside their settings folder.
            readable=[program, program.resolve().parent, *own_files, *request.images],
            writable=[self.folder, *self.logins.values(), *map(Path, options.agent_paths)],
            secrets=[*keys, *options.agent_env],
        )


@contextmanager
def private_home(request: Request, logins: Mapping[str, Path]) -> Iterator[Home]:
    folder = request.folder.resolve() / "home"
    remove(folder)
    folder.mkdir(mode=0o700)
    home = Home(folder, {folder / name: real.resolve() for name, real in logins.items() if real.is_file()})
    try:
        for link, real in home.logins.items():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(real)
        yield home
    finally:
        home.return_renewed_logins()
        remove(folder)


def json_keys(path: Path, keys: Collection[str]) -> dict[str, Any]:
    """Some keys of a program's own settings file. One that is missing or broken has none, as for the program."""
    try:
        content = path.read_bytes()
        found = json.loads(content.decode(json.detect_encoding(content)))
    except (OSError, ValueError):
        return {}
    return {key: found[key] for key in keys if key in found} if isinstance(found, dict) else {}
