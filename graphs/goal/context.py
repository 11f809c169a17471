"""The context of the goal graph's nodes. None of it is stored: it is made anew each time a run is driven."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nextleg.agents.caller import Caller
from nextleg.agents.loading import Agents, make_caller
from nextleg.graphs.wiring import OnRecord, stream_records
from nextleg.orchestrator.config.home import require_space, run_folder
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import Judgement, VerificationRequest
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import AgentSlot
from nextleg.orchestrator.contract.questions import Question, QuestionKind
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.handoff.apply import chain_of
from nextleg.orchestrator.handoff.guidance import copy_skills, load_guidance
from nextleg.orchestrator.ledger.activity import Answered, Asked
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Briefing, Contract, Inherited, users_goal
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import limits_of
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.lending import hidden_paths
from nextleg.orchestrator.sandbox.sandbox import goal_access
from nextleg.orchestrator.session.stores import open_store

from .workers import WorkerPool


@dataclass
class RunContext:
    """Gives a node the run's ledger, agents, git store, checkouts and verifier."""

    ledger: Ledger
    agents: Agents
    home: Path
    on_record: OnRecord = lambda record: None

    def __post_init__(self) -> None:
        ledger, agents, home, snapshot = self.ledger, self.agents, self.home, self.snapshot()
        # A draft grants nothing of its own, so until there is one the sandbox follows what is inherited.
        goal = granted.goal if (granted := snapshot.contract or ledger.last(Inherited)) else None
        stream_records(ledger, self.on_record)
        self.options = agents.options
        self.folder = run_folder(home, ledger.run)
        self.store = open_store(ledger, home)
        caller = make_caller(
            ledger,
            agents,
            limits_of(snapshot),
            home=home,
            hidden=self._hidden_from_agents(goal),
            readable=self.store.readable,
            access=goal_access(goal, self.store.repository, _users_commands(ledger, goal)) if goal else None,
            clone=self.store.repository,
        )
        self.caller = replace(caller, project_skills=self._skill_folders)
        self.meter = self.caller.meter
        self.workers = WorkerPool(self.meter.watch_idle)
        self.bookkeeping = threading.RLock()
        """Held to number a round or to change the plan."""
        self.merging = threading.Lock()
        """Held from merging a checkpoint until it is committed."""
        self.judged: dict[str, tuple[VerificationRequest, Judgement]] = {}
        """The last judgement of each checkpoint at work, since several nodes need it."""
        self._checkouts: dict[str, Checkout] = {}
        self._skills: list[Path] = []
        self._copying_skills = threading.Lock()

    def _hidden_from_agents(self, goal: Goal | None) -> list[Path]:
        goal_files = [Path(c.file) for run in chain_of(self.ledger) for c in run.all(Contract) if c.file]
        return [*goal_files, *self.store.private, *(hidden_paths(goal, self.store.repository) if goal else [])]

    def before_node(self) -> None:
        self.meter.between_steps()
        require_space(self.folder)

    def snapshot(self) -> RunSnapshot:
        return RunSnapshot(self.ledger)

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.snapshot().goal, self.store, self.caller.shell, self.ledger, self.folder)

    def forget_verifier(self) -> None:
        """Have the next check use the contract's new `setup`. No checkpoint may be at work."""
        vars(self).pop("verifier", None)

    @cached_property
    def guidance(self) -> dict[str, str]:
        return load_guidance(self.store, self.snapshot().started.base_tree)

    def _skill_folders(self) -> list[Path]:
        with self._copying_skills:
            if not self._skills:
                self._skills = copy_skills(self.store, self.snapshot().started.base_tree, self.folder / "skills")
        return self._skills

    @property
    def briefing(self) -> str:
        return briefing.text if (briefing := self.ledger.last(Briefing)) else ""

    def checkout(self, name: str) -> Checkout:
        if name not in self._checkouts:
            self._checkouts[name] = Checkout(self.store, self.folder / "checkouts" / name)
        return self._checkouts[name]

    def caller_in(self, checkout: Checkout, tree: str, slot: AgentSlot) -> Caller:
        """Prepare this checkout of `tree`, and return a caller whose commands work in it."""
        if slot not in self.caller.agents:
            raise Halt("blocked", f"this run has no {slot}; resume it with --{slot} SPEC")
        return self.caller.using(self.verifier.prepare(checkout, tree)) if self.snapshot().contract else self.caller

    def ask_person(
        self,
        kind: QuestionKind,
        name: str,
        text: str,
        recommendation: str,
        checkpoint: str = "",
        paths: list[str] | None = None,
    ) -> Answered:
        """Return the person's answer. Until there is one this halts, and the node runs again at the next resume."""
        question = Question.of_kind(
            kind,
            id=f"{self.snapshot().question_prefix}{kind}/{name}",
            text=text,
            recommendation=recommendation,
            checkpoint=checkpoint,
            paths=paths or [],
        )
        asked = self.ledger.get(Asked, question.id)
        if checkpoint and asked and asked.question.checkpoint not in ("", checkpoint):
            # A question holds up only its own checkpoint, so two cannot share one.
            question = question.but(id=f"{question.id}/{digest(checkpoint)}")
        if answer := self.ledger.get(Answered, question.id):
            return answer
        self.ledger.add(Asked(question=question))
        raise Halt("needs-input", one_line(text, 300))


def _users_commands(ledger: Ledger, goal: Goal) -> Goal:
    """Keep the goal's checks and `setup` that a person wrote, for this run or for one that it follows up."""
    written = list(filter(None, map(users_goal, chain_of(ledger))))
    checks = [check for check in goal.all_checks if any(check in each.all_checks for each in written)]
    setup = [line for line in goal.setup if any(line in each.setup for each in written)]
    return goal.but(verify=checks, setup=setup, checkpoints=[])
