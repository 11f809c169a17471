"""What the nodes of the loop graph work with. None of it is stored: it is made anew each time a cycle is driven."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.questions import Question, QuestionKind
from nextleg.orchestrator.contract.states import State
from nextleg.orchestrator.contract.text import clip, digest, one_line
from nextleg.orchestrator.ledger.activity import Answered, Asked
from nextleg.orchestrator.ledger.ledger import Listener
from nextleg.orchestrator.ledger.loops import Approval, Intent, Reopened, Signal
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.loops.content import keep_copies, preview
from nextleg.orchestrator.loops.cycle import Cycle
from nextleg.orchestrator.proof.output import Evidence, cut_off_reason
from nextleg.orchestrator.proof.strict_shell import strict
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, Shell

from .workspaces import learn_carried_secrets

WITHDRAWN = "withdrawn"


class StepResult(NamedTuple):
    """What a step reports to the router."""

    situation: str
    detail: str = ""
    evidence: tuple[str, ...] = ()
    until: float | None = None
    """When the situation will change by itself."""
    signals: tuple[Signal, ...] = ()
    """What a wait has gathered."""


class CommandResult(NamedTuple):
    fault: str
    output: str
    cut_off: bool


@dataclass
class CycleContext:
    cycle: Cycle
    options: Options
    on_record: Listener | None
    on_step: Callable[[], object]
    until: float | None = None
    """When the stop that the cycle has come to should be looked at again."""
    asking: str = ""
    """The id of the question that it has stopped for."""
    approved: dict[str, str] = field(default_factory=dict)
    """By step, the content that a person has just been found to approve."""
    result: StepResult = field(default_factory=lambda: StepResult(""))
    """What the current step last reported."""

    def __post_init__(self) -> None:
        self.step = self.cycle.loop.spec.steps[0]
        self.loop, self.ledger = self.cycle.loop, self.cycle.ledger
        learn_carried_secrets(self.loop)
        # Budgets bound the goal runs. This meter counts, and notices a pause or a cancel.
        self.meter = Meter(self.ledger, Limits(minutes=sys.maxsize))
        self.shell = Shell(
            self.cycle.folder / "jobs", watch=self.meter.watch, access=Access(secrets=self.loop.spec.env)
        )

    def before_node(self) -> None:
        self.meter.between_steps()

    def report(self, result: StepResult) -> Literal["checked"]:
        """Leave a step's result for the router, and return the outcome that leads there."""
        self.result = result
        return "checked"

    def stop(self, state: State, reason: str, until: float | None = None) -> NoReturn:
        self.until = until
        raise Halt(state, reason)

    def variables(self) -> dict[str, str]:
        cycle, previous, step = self.cycle, self.cycle.previous, self.step
        return {
            "NEXTLEG_CYCLE": cycle.run,
            "NEXTLEG_STEP": step.id,
            "NEXTLEG_KEY": f"{cycle.run}-{digest(step.id)[:8]}",
            "NEXTLEG_OUT": str(cycle.outputs_of(step)),
            "NEXTLEG_OUTPUTS": str(cycle.outputs),
            "NEXTLEG_LAST_OUTPUTS": str(previous.outputs) if previous else "",
            "NEXTLEG_RUN": next(reversed(cycle.goal_runs), ""),
            "NEXTLEG_STATE": str(self.loop.folder / "state.json"),
        }

    def execute(self, line: str, timeout: float, *, is_check: bool = False, **variables: str) -> CommandResult:
        """Run one of the loop file's commands. They are the user's own, so no sandbox holds them."""
        evidence = Evidence(self.cycle.folder / "evidence", self.ledger.secrets)
        log, cwd = evidence.folder / f"{digest(self.step.id, line)}.log", self.loop.file.parent
        self.cycle.outputs_of(self.step).mkdir(parents=True, exist_ok=True)
        script = strict(line) if is_check else line
        finished = self.shell.run(Command(script, cwd, log, timeout, env=self.variables() | variables))
        output = evidence.clean_log(log, cwd).strip()
        fault = cut_off_reason(finished, timeout) or (f"exited with {finished.code}" if finished.code else "")
        said = f": {clip(output, 1500)}" if output else ""
        return CommandResult(
            fault and f"`{one_line(line, 100)}` {fault}{said}", output, bool(finished.cut_off) or finished.code < 0
        )

    def intend(self, *, provable: bool = False) -> None:
        """Record that a command is about to change the outside world, so that not even a power cut hides it."""
        self.meter.between_steps()  # The last moment at which a cancel stops it whole.
        self.ledger.add(Intent(step=self.step.id, time=self.loop.now(), provable=provable))

    def ask_person(self, kind: QuestionKind, about: str, text: str, advice: str, files: dict[str, Path]) -> Answered:
        """Return the person's answer about `files`, or halt until there is one.

        An answer holds for the content that `about` names, and only until the step is acted on or done again.
        """
        step = self.step.id
        marks = (self.ledger.last(Intent, step), self.ledger.last(Reopened, step))
        since = max([self.cycle.unblocked_at, *(mark.seq for mark in marks if mark)])
        name, exchanges = f"step/{step}/{since}/{about}", RunSnapshot(self.ledger).exchanges
        same = [(question, answer) for question, answer in exchanges if question.id.startswith(f"{name}#")]
        withdrawn = sum(1 for _, answer in same if answer and answer.choice == WITHDRAWN)
        name += f"#{withdrawn}"
        if not (approval := self.ledger.get(Approval, name)):
            approval = Approval(question=name, asks=text, files=keep_copies(self.cycle, self.step, files))
            self.ledger.add(approval)
        text = f"{text}\n\n{preview(self.cycle, self.step, approval.files)}".strip()
        return self.put(Question.of_kind(kind, id=name, text=text, recommendation=advice, checkpoint=step))

    def put(self, question: Question) -> Answered:
        if answer := self.ledger.get(Answered, question.id):
            return answer
        self.ledger.add(Asked(question=question))
        self.asking = question.id
        raise Halt("needs-input", one_line(question.text, 300))

    def withdraw_other_questions(self) -> None:
        """Withdraw older questions, so that `answer` cannot approve content that has since changed."""
        for question in RunSnapshot(self.ledger).open_questions:
            if question.id != self.asking:
                self.ledger.add(Answered(question=question.id, choice=WITHDRAWN))
