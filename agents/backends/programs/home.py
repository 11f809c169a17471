"""A settings folder that lasts for one call, with the user's login in it and nothing else of theirs.

The real folder holds memory and transcripts, which a role must not see, and hooks, which a model must not write.
Nothing is ever copied back from a call's folder.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextleg.agents.backends.protocol import Request
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.sandbox.sandbox import Access

from .logins import read_json


@dataclass(frozen=True)
class ProgramHome:
    folder: Path

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def access(
        self, request: Request, options: Options, program: Path, keys: Sequence[str], own_files: Sequence[Path] = ()
    ) -> Access:
        return Access(
            network=True,
            # Some programs install themselves inside their settings folder.
            readable=[program, program.resolve().parent, *own_files, *request.images],
            writable=[self.folder, *map(Path, options.agent_paths)],
            secrets=[*keys, *options.agent_env],
        )


@contextmanager
def private_home(request: Request) -> Iterator[ProgramHome]:
    folder = request.folder.resolve() / "home"
    remove(folder)
    folder.mkdir(mode=0o700)
    try:
        yield ProgramHome(folder)
    finally:
        remove(folder)


def json_keys(path: Path, keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in read_json(path).items() if key in keys}
