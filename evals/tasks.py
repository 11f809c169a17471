"""A task: a goal for a generator, and an oracle that is run only afterwards."""

from pathlib import Path

from ..orchestrator.contract.fields import Seconds, Text
from ..orchestrator.contract.model import Strict
from ..orchestrator.workspace.shell import Command, Shell
from .cases import Files, Start
from .repositories import write_files


class Oracle(Strict):
    run: Text
    """A shell command that exits 0 if the work is right."""
    files: Files = {}
    """Laid over the work first."""
    timeout: Seconds = 120

    def accepts(self, folder: Path, shell: Shell) -> bool:
        write_files(folder, self.files)
        return shell.run(Command(self.run, folder, folder.with_name("oracle.log"), self.timeout)).code == 0


class Task(Start):
    id: Text
    oracle: Oracle
