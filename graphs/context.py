"""What the nodes of the goal graph work with. None of it is stored: it is made anew each time a run is driven."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..agents.caller import Caller
from ..orchestrator.contract.errors import Halt
from ..orchestrator.contract.evidence import Claim, Judgement
from ..orchestrator.contract.goal import Goal
from ..orchestrator.contract.options import Seat
from ..orchestrator.contract.questions import OPTIONS, Question, QuestionKind
from ..orchestrator.contract.text import digest, one_line
from ..orchestrator.handoff.guidance import copy_skills, load_guidance
from ..orchestrator.ledger.activity import Answered, Asked
from ..orchestrator.ledger.board import Board
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.ledger.plans import Briefing, Contract, users_goal
from ..orchestrator.ledger.status import limits_of
from ..orchestrator.proof.hidden import hidden_paths
from ..orchestrator.proof.prover import Prover
from ..orchestrator.workspace.checkout import Checkout
from ..orchestrator.workspace.disk import require_space
from ..orchestrator.workspace.home import run_folder
from ..orchestrator.workspace.sandbox import goal_access
from .desks import Desks
from .session import Cast, make_caller
from .stores import open_store
from .streaming import OnRecord, stream_records


@dataclass
class Run:
    ledger: Ledger
    players: Cast
    home: Path
    on_record: OnRecord = lambda record: None

    def __post_init__(self) -> None:
        ledger, players, home, board = self.ledger, self.players, self.home, self.board()
        goal = board.goal if board.contract else None
        stream_records(ledger, self.on_record)
        self.options = players.options
        self.folder = run_folder(home, ledger.run)
        self.store = open_store(ledger, home)
        caller = make_caller(
            ledger,
            players,
            limits_of(board),
            home=home,
            hidden=self._off_limits(goal),
            readable=self.store.readable,
            access=goal_access(goal, self.store.repository, users_goal(ledger)) if goal else None,
            clone=self.store.repository,
        )
        self.caller = replace(caller, project_skills=self._skill_folders)
        self.meter = self.caller.meter
        self.workers = Desks(self.meter.watch_idle)
        self.bookkeeping = threading.RLock()
        """Held to number a round or to change the plan."""
        self.merging = threading.Lock()
        """Held from merging a checkpoint until it is committed."""
        self.judged: dict[str, tuple[Claim, Judgement]] = {}
        """The last judgement of each checkpoint at work, since several nodes need it."""
        self._checkouts: dict[str, Checkout] = {}
        self._skills: list[Path] = []
        self._copying_skills = threading.Lock()

    def _off_limits(self, goal: Goal | None) -> list[Path]:
        goal_files = [Path(contract.file) for contract in self.ledger.all(Contract) if contract.file]
        return [*goal_files, *self.store.private, *(hidden_paths(goal, self.store.repository) if goal else [])]

    def before_node(self) -> None:
        self.meter.between_steps()
        require_space(self.folder)

    def board(self) -> Board:
        return Board(self.ledger)

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.board().goal, self.store, self.caller.shell, self.ledger, self.folder)

    @cached_property
    def guidance(self) -> dict[str, str]:
        return load_guidance(self.store, self.board().started.base_tree)

    def _skill_folders(self) -> list[Path]:
        with self._copying_skills:
            if not self._skills:
                self._skills = copy_skills(self.store, self.board().started.base_tree, self.folder / "skills")
        return self._skills

    @property
    def briefing(self) -> str:
        return found.text if (found := self.ledger.last(Briefing)) else ""

    def checkout(self, name: str) -> Checkout:
        if name not in self._checkouts:
            self._checkouts[name] = Checkout(self.store, self.folder / "checkouts" / name)
        return self._checkouts[name]

    def caller_in(self, checkout: Checkout, tree: str, seat: Seat) -> Caller:
        """A caller whose commands work in this checkout of `tree`."""
        if seat not in self.caller.agents:
            raise Halt("blocked", f"this run has no {seat}; resume it with --{seat} SPEC")
        return self.caller.using(self.prover.prepare(checkout, tree)) if self.board().contract else self.caller

    def ask_person(
        self,
        kind: QuestionKind,
        name: str,
        text: str,
        recommendation: str,
        checkpoint: str = "",
        paths: list[str] | None = None,
    ) -> Answered:
        """The person's answer. Until there is one this halts, and the node runs again once the run is resumed."""
        question = Question(
            id=f"{self.board().epoch}{kind}/{name}",
            kind=kind,
            text=text,
            options=OPTIONS[kind],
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
