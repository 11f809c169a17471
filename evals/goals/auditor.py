"""One audit: a fresh role compares the arms' results of one task, without knowing which is whose."""

from pathlib import Path
from typing import Literal

from nextleg.agents.caller import AgentKeepsFailing
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.prompts import part
from nextleg.orchestrator.contract.fields import Many, Text
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.git.folders import copy, remove, write_whole
from nextleg.orchestrator.sandbox.sandbox import Access

from .scoring import KeptWork
from .tasks import GoalTask


class AuditorInput(RoleInput):
    request: str
    folders: list[str]


class ShownFault(Model):
    text: str
    probe: Text


class AuditorReply(Model):
    faults: Many[ShownFault]


AUDITOR = Role("auditor", "evaluator", AuditorInput, AuditorReply, "inspect", prompt=part("auditor"))


class Audit(Model):
    """The content of `audit.json`, which is the same for all the trials that were compared."""

    compared: list[str]
    """The names of their folders."""
    probes: dict[str, str] = {}
    """Each probe with its fault. Running them, and not the auditor's word, says which result has which."""
    failure: str = ""

    @classmethod
    def load(cls, folder: Path) -> "Audit | None":
        return cls.model_validate_json(path.read_bytes()) if (path := folder / "audit.json").is_file() else None


class AuditTrial(Model):
    what: Literal["audit"] = "audit"
    works: list[KeptWork]

    @property
    def task(self) -> GoalTask:
        return self.works[0].task

    @property
    def compared(self) -> list[str]:
        return sorted(work.folder.name for work in self.works)

    def execute(self, context: TrialContext) -> Audit:
        task, cwd = self.task, context.folder / "checkouts/results"
        # Shuffled anew for each task, so that no arm is always read first.
        shuffled = sorted(self.works, key=lambda work: digest(task.id, work.folder.name))
        by_name = {f"result-{number}": work for number, work in enumerate(shuffled, 1)}
        for name, work in by_name.items():
            if not (cwd / name).exists():  # A call that was cut off keeps its files.
                remove(staged := context.folder / "staging")
                copy(work.repository, staged)
                remove(staged / ".git")  # Its rounds would give the arm away.
                cwd.mkdir(parents=True, exist_ok=True)
                staged.rename(cwd / name)
        inputs = AuditorInput(request=task.request, folders=list(by_name))
        try:
            reply = context.caller(access=Access(network=True)).ask(AUDITOR, inputs, name=AUDITOR.name, cwd=cwd)
        except AgentKeepsFailing as failure:
            return Audit(compared=self.compared, failure=failure.reason)
        audit = Audit(compared=self.compared, probes={fault.probe: fault.text for fault in reply.faults})
        for work in self.works:
            write_whole(work.folder / "audit.json", audit.model_dump_json(indent=1, exclude={"failure"}))
        return audit
