"""A task: a goal for a generator, and an oracle that is run only afterwards."""

from pathlib import Path

from nextleg.evals.harness.repositories import write_files
from nextleg.orchestrator.contract.fields import Seconds, Text
from nextleg.orchestrator.contract.model import Strict
from nextleg.orchestrator.sandbox.lending import paths_in
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, Shell, read_log

from .cases import Entry, Files


class Oracle(Strict):
    run: Text
    """A shell command that exits 0 if the work is right."""
    files: Files = {}
    """Laid over the work first."""
    prints: str = ""
    """Text that it must also print, so that work which exits early does not pass."""
    timeout: Seconds = 120

    def accepts(self, folder: Path, shell: Shell, log: Path) -> bool:
        write_files(folder, self.files)
        command = Command(self.run, folder, log, self.timeout, access=Access(readable=paths_in(self.run)))
        return shell.run(command).code == 0 and self.prints in read_log(log, 2**20)


class Task(Entry):
    oracle: Oracle
