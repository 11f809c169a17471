"""Give the templates their view of one run. Nothing here reads more records as the rounds go on."""

import base64
import re
from functools import cached_property
from pathlib import Path

from markupsafe import Markup

from nextleg.agents.roles.evaluator import criteria_for
from nextleg.orchestrator.api.attachments import origin_of
from nextleg.orchestrator.api.results import trees_of
from nextleg.orchestrator.config.goal_file import dump_goal
from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.handoff.markdown import visible
from nextleg.orchestrator.ledger.activity import Notice, StateChanged, StopRequest, pending_amendment
from nextleg.orchestrator.ledger.experiments import Summary
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import CheckpointStatus, Delegated, Failed, StepFinished
from nextleg.orchestrator.ledger.plans import Drift, PlanReview, Remedy
from nextleg.orchestrator.ledger.receipt import ProvedCheck
from nextleg.orchestrator.ledger.reviews import ReviewDraft
from nextleg.orchestrator.ledger.rounds import Applied, Proved, Round
from nextleg.orchestrator.ledger.runs import project_of, workspace_owner
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import larger_budget, status_of
from nextleg.orchestrator.review.output import verdict
from nextleg.orchestrator.review.result import Review, diff, review_of
from nextleg.orchestrator.session.stores import open_store

from . import charts
from .calls import CallsView
from .diffs import Diff, annotate, read_diff
from .experiment_view import ResultsView
from .files import Files
from .lists import label_of, queued_behind
from .overview import Overview, overview_of
from .templating import render

ROUNDS_A_PAGE = 10
ROUNDS_IN_FULL = 50
"""A report lists every round, and holds the diffs, output and pictures of this many."""
PARTS = {"goal": ("round", "check", "receipt", "plan", "work", "attempt", "review"), "eval": ("mistake",)}
"""What the served page loads only when it is opened, by the kind of run. Every kind also has `calls`."""
_RECENT = 10


class RunView:
    def __init__(
        self, ledger: Ledger, home: Path, root: str | None = None, upto: int | None = None, whole: bool = False
    ) -> None:
        """`root` starts every address; a report has none. `upto` is the newest round that the timeline shows.

        With `whole`, no diff or list is cut. Whatever is cut links to that view.
        """
        self._unmasked, self._home, self.whole = ledger, home, whole
        # A ledger that knows no secret cannot put one back into a command or a title.
        self.ledger = Ledger(ledger.tables, ledger.run)
        self.snapshot, self.status = RunSnapshot(self.ledger), status_of(self.ledger)
        self.started, self.id, self.root = self.snapshot.started, ledger.run, root
        self.url = f"{root}/runs/{self.id}"
        self.files = Files(ledger, home, self.url if root else None)
        self.calls = CallsView(self.ledger, run_folder(home, self.id) / "calls", ledger.secrets.mask, root and self.url)
        self.upto = self.status.rounds if upto is None else max(1, min(upto, self.status.rounds))

    def html(self) -> str:
        return render(f"{self.started.what}.html", run=self, root=self.root)

    def markdown(self) -> str:
        return render("report.md", run=self).strip() + "\n"

    def part(self, name: str, key: int = 0) -> Markup:
        return Markup(render(f"parts/{name}.html", run=self, key=key))

    # The state.

    @cached_property
    def last_change(self) -> StateChanged | None:
        return self.ledger.last(StateChanged)

    @property
    def label(self) -> str:
        return label_of(self.status)

    @property
    def project(self) -> str:
        return project_of(self.ledger)

    @property
    def has_work_to_take(self) -> bool:
        return self.status.state == "done" and self.started.what == "goal" and not workspace_owner(self.ledger)

    @property
    def queued(self) -> list[str]:
        return queued_behind(self.ledger)

    @property
    def is_pausing(self) -> bool:
        since = self.last_change.seq if self.last_change else 0
        return self.status.state in LIVE and bool(self.ledger.all(StopRequest, after=since, first=1))

    @property
    def is_applied(self) -> bool:
        return self.ledger.last(Applied) is not None

    @property
    def can_steer(self) -> bool:
        return self.root is not None and self.status.state not in FINAL

    @property
    def larger_budget(self) -> dict[str, int]:
        return larger_budget(self.status)

    @property
    def most(self) -> int | None:
        """How many entries of a list are shown. Each list has one more, to tell that it goes on."""
        return None if self.whole or self.root is None else _RECENT

    @property
    def notices(self) -> list[Notice]:
        return self.ledger.all(Notice, last=self.most and self.most + 1)[::-1]

    def asker(self, question: Question) -> tuple["RunView", Question]:
        """Return the run whose work a question is about, which for a cycle may be one of its goal runs."""
        ledger, own = origin_of(self._unmasked, question)
        return self if ledger.run == self.id else RunView(ledger, self._home, self.root), own

    @cached_property
    def overview(self) -> Overview:
        return overview_of(self.snapshot, self.status.receipt)

    # The rounds.

    @cached_property
    def rounds(self) -> list[Round]:
        """Newest first."""
        if self.root is None:
            return self.ledger.all(Round)[::-1]
        numbers = range(self.upto, max(0, self.upto - ROUNDS_A_PAGE), -1)
        return [found for number in numbers if (found := self.round(number))]

    @property
    def pages(self) -> dict[str, int]:
        """Name the other pages of the timeline, each by its `upto`."""
        newer = {"Newest": 0, "Newer": self.upto + ROUNDS_A_PAGE} if self.upto < self.status.rounds else {}
        older = {"Older": self.upto - ROUNDS_A_PAGE, "Oldest": ROUNDS_A_PAGE} if self.upto > ROUNDS_A_PAGE else {}
        return {name: upto * (upto < self.status.rounds) for name, upto in (newer | older).items() if self.root}

    def round(self, number: int) -> Round | None:
        return self.ledger.get(Round, str(number))

    def is_in_full(self, round_: Round) -> bool:
        return self.root is not None or round_.number > self.status.rounds - ROUNDS_IN_FULL

    def criteria(self, round_: Round) -> dict[str, str]:
        """Rules are graded by their position, so their words are known only until the contract changes."""
        contract = self.snapshot.contract
        if not contract or contract.seq > round_.seq:
            return {}
        graded = criteria_for(contract.goal, "The checkpoint's goal", round_.judgement.rewritten_exam)
        return {criterion.id: criterion.text for criterion in graded}

    def diff(self, round_: int | None = None, attempt: bool = False) -> Diff:
        try:
            trees = trees_of(self.ledger, round_=round_, attempt=attempt)
            patch = self._unmasked.secrets.mask(open_store(self._unmasked, self._home).diff(*trees))
        except (InputError, GitError) as error:
            return Diff(fault=self._unmasked.secrets.mask(str(error)))
        if self.root is None:
            flag = f" --round {round_}" if round_ else " --attempt" * attempt
            return read_diff(patch, command=f"nextleg diff {self.id}{flag}")
        part = "round" if round_ else "attempt" if attempt else "work"
        return read_diff(patch, link="" if self.whole else f"{self.url}/{part}/{round_ or 0}?whole")

    def result_of(self, proved: ProvedCheck) -> CheckResult | None:
        milestone = self.snapshot.passed.get(proved.checkpoint)
        judged = [self.ledger.get(Proved, self.snapshot.tree), self.round(milestone.round or 0) if milestone else None]
        results = (result for record in judged if record for result in record.judgement.results)
        return next((result for result in results if proved.log and result.log == proved.log), None)

    def picture(self, name: str) -> Path | None:
        path = run_folder(self._home, self.id) / "evidence" / Path(name).name
        return (
            path if re.fullmatch(r"[\w.-]{1,80}\.png", path.name) and path.is_file() and not path.is_symlink() else None
        )

    def picture_source(self, name: str) -> str | None:
        if not (path := self.picture(name)):
            return None
        if self.root is None:
            return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
        return f"{self.url}/pictures/{path.name}"

    @cached_property
    def sample(self) -> list[Round]:
        return charts.sample_rounds(self.ledger)

    @property
    def spending(self) -> list[charts.Chart]:
        return charts.spending(self.ledger, self.status, self.sample)

    @property
    def figures(self) -> list[charts.Chart]:
        return charts.figures(self.snapshot, [*self.sample, *self.rounds[:ROUNDS_A_PAGE]])

    # The plan.

    @cached_property
    def editable_contract(self) -> str | None:
        """The contract as text, unless the page cannot show it whole, so that amending it would lose a part."""
        contract = pending_amendment(self.ledger) or self.snapshot.contract
        text = dump_goal(contract.goal) if contract and not contract.goal.hidden_checks else ""
        return text if text and "[secret:" not in text and visible(text) == text else None

    @property
    def drifts(self) -> list[tuple[Drift, Remedy | None]]:
        """Newest first. A failed check counts as drift too, but the timeline already shows those."""
        last = self.most and self.most + 1
        remedies = {remedy.drift: remedy for remedy in self.ledger.all(Remedy, last=last)}
        found = [*(self.ledger.get(Drift, name) for name in remedies), *self.ledger.all(Drift, last=last)]
        drifts = {drift.seq: drift for drift in found if drift and drift.trigger != "failed-check"}
        return [(drifts[seq], self.ledger.get(Remedy, drifts[seq].name)) for seq in sorted(drifts, reverse=True)]

    @property
    def plan_reviews(self) -> list[PlanReview]:
        return self.ledger.all(PlanReview, last=self.most and self.most + 1)[::-1]

    def plan_review(self, version: int) -> PlanReview | None:
        return self.ledger.get(PlanReview, str(version))

    annotate = staticmethod(annotate)

    # Runs that are no goal.

    @cached_property
    def draft(self) -> ReviewDraft | None:
        return self.ledger.last(ReviewDraft)

    @cached_property
    def review(self) -> Review | None:
        if not (self.draft and self.last_change):
            return None
        return review_of(self.ledger, run_folder(self._home, self.id)).but(state=self.status.state)

    @property
    def review_verdict(self) -> str:
        return verdict(self.review) if self.review and self.status.state not in LIVE else ""

    @property
    def revision(self) -> Diff:
        """What the reviser changed."""
        first, last = self.ledger.all(ReviewDraft, first=1)[0], self.ledger.latest(ReviewDraft)
        patches = {name: diff(first.documents, {name: text}) for name, text in last.documents.items()}
        return read_diff("".join(f"diff --git a/{name} b/{name}\n{patch}" for name, patch in patches.items() if patch))

    def step_facts(self, step: CheckpointStatus) -> tuple[list[str], list[str]]:
        """Return what showed that a cycle's step passed, or why it last failed, and the ids of its goal runs."""
        proofs = {record.step: record.evidence for record in self.ledger.all(StepFinished)}
        faults = {record.step: [record.text] for record in self.ledger.all(Failed, last=1)}
        facts = (proofs if step.state == "passed" else faults).get(step.id, [])
        return facts, [record.run for record in self.ledger.all(Delegated) if record.step == step.id]

    @property
    def summary(self) -> Summary | None:
        return self.ledger.last(Summary)

    @cached_property
    def results(self) -> ResultsView | None:
        return ResultsView.of(self.ledger, self.root, self.url, self.whole)
