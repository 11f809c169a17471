"""One trial of a long goal: one plain call or a whole run, and then the hidden tests."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from nextleg.agents.caller import AgentKeepsFailing, WorkingCopy
from nextleg.agents.evaluation import prepare_copy
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.harness.repositories import make_repository
from nextleg.evals.prompts import part
from nextleg.orchestrator.api.sources import understand_goal
from nextleg.orchestrator.api.start import record_start
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.git.folders import write_whole
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Answered, Call, Configured, Spent, Started, StopRequest
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Probe, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.sandbox.sandbox import Access

from .scoring import FINAL, KeptWork, Score

_MOST_QUESTIONS = 5
_NOBODY_TO_ASK = "Nobody is here to ask. Decide by the request, as you think best."


class Arm(Model):
    name: str
    single: bool = False
    """One plain call, in place of a run."""
    settings: dict[str, Any] = {}
    """Keywords of `nextleg.run`."""


class SingleInput(RoleInput):
    request: str


class SingleReply(Model):
    summary: str = ""


SINGLE = Role("single", "generator", SingleInput, SingleReply, "edit", text_field="summary", prompt=part("single"))


class EndedTrial(Model):
    """The content of `trial.json`."""

    kept: KeptWork
    arm: Arm
    repeat: int
    agents: dict[str, str]
    run: str
    state: str
    """How the run ended, or `failed` if an agent gave no usable reply."""
    reason: str
    rounds: int
    questions: int
    calls: int
    tokens: int | None
    usd: float | None
    """Both are None unless every call reported its own."""
    minutes: float
    probes: dict[str, str]
    """Each probe that the run's evaluators wrote and did not retire, with the fault that it shows."""

    @classmethod
    def load(cls, folder: Path) -> "EndedTrial | None":
        if not (path := folder / "trial.json").is_file():
            return None
        trial = cls.model_validate_json(path.read_bytes())
        return trial.but(kept=trial.kept.but(folder=folder.resolve()))  # It may have been moved.


def _stop_on_request(ledger: Ledger) -> Callable[[], None]:
    """Return a watch that heeds no budget: a run that has used its own up is still scored."""
    earlier = ledger.last(StopRequest)

    def watch() -> None:
        if (request := ledger.last(StopRequest)) and request.seq > (earlier.seq if earlier else 0):
            raise Halt(request.state, f"{request.state} on request")

    return watch


class LongGoalTrial(Model):
    what: Literal["long goal"] = "long goal"
    kept: KeptWork
    arm: Arm
    repeat: int

    def execute(self, context: TrialContext) -> Score:
        ledger = context.ledger
        store, base = make_repository(self.kept.task.start, context.folder)
        state, reason, tree = (self._call if self.arm.single else self._run)(context, store, base)
        spent, calls = ledger.last(Spent) or Spent(), ledger.all(Call)
        rounds = {f"round-{each.number}": each.tree for each in ledger.all(Round) if each.tree}
        self.kept.keep(store, rounds | {FINAL: tree})
        (self.kept.folder / "run").symlink_to(context.folder)
        probes = {probe.command: probe for probe in ledger.all(Probe)}
        ended = EndedTrial(
            **self.model_dump(exclude={"what"}),
            agents=context.agents.options.agents,
            run=ledger.run,
            state=state,
            reason=reason,
            rounds=1 if self.arm.single else RunSnapshot(ledger).rounds,
            questions=len(ledger.all(Answered)),
            calls=spent.calls,
            tokens=spent.tokens if calls and all(call.usage.tokens for call in calls) else None,
            usd=None if spent.is_partly_priced else spent.usd,
            minutes=round(spent.seconds / 60, 2),
            probes={command: probe.text for command, probe in probes.items() if not probe.retired},
        )
        score = self.kept.score(watch=_stop_on_request(ledger))
        # Last, since a report would score a trial that has this file, also after a stop.
        write_whole(self.kept.folder / "trial.json", ended.model_dump_json(indent=1))
        return score

    def _call(self, context: TrialContext, store: Store, base: str) -> tuple[str, str, str]:
        checkout = Checkout(store, context.folder / "checkouts/work")
        if not checkout.exists():  # A call that was cut off keeps its files.
            prepare_copy(checkout, base)
        # A run installs packages through its `setup`. This call has none, so it needs the network itself.
        caller, work = context.caller(store.readable, Access(network=True)), WorkingCopy(checkout, base)
        try:
            caller.ask(SINGLE, SingleInput(request=self.kept.task.request), name="single", cwd=checkout.path, work=work)
        except AgentKeepsFailing as failure:
            return "failed", failure.reason, work.tree()
        except Halt as halt:
            if halt.state != "budget-exhausted":
                raise
            return halt.state, halt.reason, work.tree()
        return "done", "", context.ledger.latest(Call).tree or base

    def _run(self, context: TrialContext, store: Store, base: str) -> tuple[str, str, str]:
        ledger, repository = context.ledger, store.repository
        if not ledger.last(Started):
            git(repository, "reset", "-q", "--hard")  # A run also reads the user's working tree.
            request = understand_goal(self.kept.task.request, (), repository)
            record_start(ledger, request, repository, context.home, [Configured(options=context.agents.options)])
        while (ending := context.drive())[0] == "needs-input" and len(ledger.all(Answered)) < _MOST_QUESTIONS:
            if not (questions := RunSnapshot(ledger).open_questions):
                break
            ledger.add(Answered(question=questions[0].id, choice=questions[0].options[0], text=_NOBODY_TO_ASK))
        return ending
