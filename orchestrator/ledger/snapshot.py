"""Work out a run's plan, progress and questions from its ledger."""

import re
from functools import cached_property
from typing import Literal

from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.goal import Checkpoint, Goal, dependencies
from nextleg.orchestrator.contract.paths import exact_paths
from nextleg.orchestrator.contract.questions import Question, is_plain_yes
from nextleg.orchestrator.contract.text import one_line

from .activity import Answered, Asked, Decision, Started
from .ledger import Ledger, Record
from .plans import Adoption, Baseline, Contract, Plan, PlanImport, PlanRequest, UntrustedRequest
from .rounds import Attempt, Milestone, Opened, Probe, Round

# The ids of the checkpoints that nextleg adds by itself. A second one of a kind ends in `-2`.
FINAL_REPAIR = "final-repair"
AMENDMENT = "after-amendment"
SOLE_CHECKPOINT = "goal"

SLOW_SECONDS = 120
"""A final check that took longer on the base is run only at the end."""


class RunSnapshot:
    """A view of one run. It caches what it reads, so make a new one to see new records."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @cached_property
    def started(self) -> Started:
        return self.ledger.latest(Started)

    @cached_property
    def contract(self) -> Contract | None:
        """None while a sentence is still being turned into one."""
        return self.ledger.last(Contract)

    @property
    def goal(self) -> Goal:
        return (self.contract or self.ledger.latest(Contract)).goal

    @cached_property
    def plan(self) -> Plan | None:
        return self.ledger.last(Plan)

    @property
    def plan_request(self) -> PlanRequest | None:
        """The open requests to revise the plan, merged into one."""
        written = self.ledger.get(Plan, str(self.plan.clarifies)) if self.plan and self.plan.clarifies else self.plan
        requests = self.ledger.all(PlanRequest, after=written.seq if written else 0)
        if not requests:
            return None
        # Checkpoints that ran side by side may each have asked.
        reason = "\n\n".join(request.reason for request in requests)
        review, may_reopen = any(r.review for r in requests), any(r.may_reopen for r in requests)
        call = requests[0].call if len(requests) == 1 else ""
        return requests[-1].but(reason=reason, review=review, may_reopen=may_reopen, call=call)

    @property
    def gates_ahead(self) -> list[Literal["review", "approval"]]:
        """The gates that the plan has yet to pass. One that has been worked on has passed them all."""
        return self.plan.gates if self.plan and not self.ledger.all(Opened, after=self.plan.seq, first=1) else []

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return self.plan.checkpoints if self.plan else []

    def checkpoint(self, name: str) -> Checkpoint:
        return next(checkpoint for checkpoint in self.checkpoints if checkpoint.id == name)

    def was_added(self, checkpoint: str, *stems: str) -> bool:
        """Say whether nextleg added this checkpoint under one of these names. A user's id may look the same."""
        return re.sub(r"-\d+$", "", checkpoint) in stems and all(c.id != checkpoint for c in self.goal.checkpoints)

    @cached_property
    def needs(self) -> dict[str, list[str]]:
        return dependencies(self.checkpoints)

    @cached_property
    def milestones(self) -> list[Milestone]:
        return self.ledger.all(Milestone)

    @property
    def tree(self) -> str:
        """The accepted work."""
        return self.milestones[-1].tree if self.milestones else self.started.base_tree

    @cached_property
    def passed(self) -> dict[str, Milestone]:
        latest = {milestone.checkpoint: milestone for milestone in self.milestones}
        return {c.id: latest[c.id] for c in self.checkpoints if c.id in latest and latest[c.id].passed}

    def built_on(self, attempt: Attempt) -> list[str]:
        """List the passed checkpoints whose work this attempt holds. It gets the others' when it is merged."""
        is_current = attempt.before == self.tree
        return [name for name, milestone in self.passed.items() if is_current or milestone.seq <= attempt.milestone]

    @property
    def unchecked_adoption(self) -> Adoption | None:
        return None if self.milestones else self.ledger.last(Adoption)

    @cached_property
    def to_do(self) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.checkpoints if checkpoint.id not in self.passed]

    def reopening(self, checkpoint: str) -> Milestone | None:
        milestone = self.ledger.last(Milestone, checkpoint)
        return milestone if milestone and not milestone.passed else None

    @property
    def rounds(self) -> int:
        return opened.round if (opened := self.ledger.last(Opened)) else 0

    def open_round(self, checkpoint: str) -> int | None:
        opened = self.ledger.last(Opened, checkpoint)
        return opened.round if opened and not self.ledger.get(Round, str(opened.round)) else None

    def attempt(self, checkpoint: str) -> Attempt | None:
        """Return the work on this checkpoint that has not been accepted."""
        return next(iter(self.ledger.all(Attempt, checkpoint, after=self.fresh_start(checkpoint), last=1)), None)

    @property
    def attempted(self) -> list[str]:
        return [checkpoint.id for checkpoint in self.to_do if self.attempt(checkpoint.id)]

    def recent_rounds(self, checkpoint: str, count: int) -> list[Round]:
        return self.ledger.all(Round, checkpoint, after=self.fresh_start(checkpoint), last=count)

    def fresh_start(self, checkpoint: str) -> int:
        """Return the `seq` at which the checkpoint last passed or was reopened. Earlier rounds no longer count."""
        return max((m.seq for m in self.milestones if m.checkpoint == checkpoint), default=0)

    @cached_property
    def _probes(self) -> list[Probe]:
        return self.ledger.all(Probe)

    def probes(self, checkpoint: str) -> list[Probe]:
        latest = {probe.command: probe for probe in self._probes if probe.checkpoint == checkpoint}
        return [probe for probe in latest.values() if not probe.retired]

    def checks_of(self, *checkpoints: str) -> list[Check]:
        wanted = set(checkpoints)
        planned = [check for c in self.checkpoints if c.id in wanted for check in c.verify]
        return distinct(planned + [Check(run=probe.command) for name in checkpoints for probe in self.probes(name)])

    @cached_property
    def exchanges(self) -> list[tuple[Question, Answered | None]]:
        """Every question with its answer, oldest first, leaving out those that were withdrawn."""
        answers = {answer.question: answer for answer in self.ledger.all(Answered)}
        asked = [record.question for record in self.ledger.all(Asked)]
        current = [
            q for q in asked if q.id in answers or not q.id.startswith("v") or q.id.startswith(self.question_prefix)
        ]
        return [(question, answers.get(question.id)) for question in current]

    @property
    def question_prefix(self) -> str:
        """The prefix of the id of each question about this version of the contract."""
        return f"v{self.contract.version if self.contract else 1}/"

    def amended_since(self, seq: int) -> bool:
        """Say whether the user has changed more than the budget after the record with this `seq`."""
        then, now = [c for c in self.ledger.all(Contract) if c.seq < seq][-1], self.ledger.latest(Contract)
        return now.version > then.version and then.goal.but(budget=now.goal.budget) != now.goal

    @property
    def open_questions(self) -> list[Question]:
        unanswered = [question for question, answer in self.exchanges if answer is None]
        # A question lapses with a checkpoint that a new plan leaves out.
        return [q for q in unanswered if not (q.checkpoint and self.plan) or q.checkpoint in self.needs]

    @cached_property
    def decision_records(self) -> list[Decision]:
        """The user's answers and hints, with those of the runs that this one follows up. Oldest first."""
        answers = [
            Decision(question=one_line(question.text, 500), choice=a.choice, text=a.text, seq=a.seq, at=a.at)
            for question, a in self.exchanges
            if a
        ]
        return sorted([*answers, *self.ledger.all(Decision)], key=lambda decision: decision.seq)

    @property
    def decisions(self) -> list[str]:
        return [decision.in_full for decision in self.decision_records]

    @property
    def decisions_by_the_user(self) -> list[str]:
        """The user's own words, without the questions, which may quote a generator."""
        return [decision.words for decision in self.decision_records if decision.text]

    def hinted_since(self, record: Record | None) -> bool:
        """Whether the user has given a hint since this record was stored."""
        return bool(record and self.ledger.all(Decision, after=record.seq, first=1))

    @cached_property
    def request(self) -> str:
        """What the user asked for: their sentence or outcome, and never what the initializer made of it."""
        contracts = self.ledger.all(Contract)
        is_amended = contracts and (contracts[0].version > 1 or contracts[0].goal.outcome != self.goal.outcome)
        # A stranger's text counts only as the contract that the user approved.
        is_approved = contracts and self.ledger.last(UntrustedRequest)
        return self.goal.outcome if is_amended or is_approved else self.started.title

    @property
    def reworded_request(self) -> str:
        """The request if the contract's outcome is not in the same words, for a prompt that shows both."""
        return "" if self.request == self.goal.outcome else self.request

    @cached_property
    def users_words(self) -> str:
        """The request with the user's later hints and answers, against which the finished work is graded."""
        later = "".join(f"\n- {each.text}" for each in self.decision_records if each.text and not each.run)
        return self.request + (f"\n\nThe user has said since, which wins where it differs:{later}" if later else "")

    @cached_property
    def on_base(self) -> list[CheckResult]:
        """The results of the goal's final checks before any work."""
        results = {r.check: r for b in self.ledger.all(Baseline) for r in b.results if r.tree == self.started.base_tree}
        return [results[check.id] for check in self.goal.verify if check.id in results]

    @property
    def final_checks(self) -> list[Check]:
        """The goal's `verify` and hidden checks, and each check of the user's that a revised plan no longer holds."""
        planned = {check.id for checkpoint in self.checkpoints for check in checkpoint.verify}
        imported = [each.goal for each in self.ledger.all(PlanImport) if each.goal.outcome == self.goal.outcome]
        steps = self.goal.checkpoints or [step for goal in imported for step in goal.checkpoints]
        users = [check for step in steps for check in step.verify if self.goal.checkpoints or not check.human]
        dropped = [check for check in users if check.id not in planned]
        return distinct([*self.goal.verify, *self.goal.hidden_checks, *dropped])

    @property
    def regression_checks(self) -> list[Check]:
        """The final checks that passed on the base and are not slow. Every checkpoint must keep them passing."""
        green = {r.check for r in self.on_base if r.outcome == "passed" and r.seconds <= SLOW_SECONDS}
        return [check for check in self.goal.verify if check.id in green and not check.known_gap]

    @property
    def missing_hidden_checks(self) -> int:
        """How many hidden checks the run had before it was adopted, and has not been given again."""
        adoption = self.ledger.last(Adoption)
        return max(0, adoption.hidden_checks - len(distinct(self.goal.hidden_checks))) if adoption else 0

    def unlocked(self, *checkpoints: str) -> list[str]:
        """List the base's test files that may change: by the contract or the user's word, and never a planner's."""
        named = exact_paths(path for c in self.goal.checkpoints if c.id in checkpoints for path in c.files)
        return [*self.goal.constraints.may_change_checks, *named, *self.unlocked_by_answers]

    @property
    def unlocked_by_answers(self) -> list[str]:
        return [path for q, answer in self.exchanges if answer and _unlocks(q, answer) for path in q.paths]


def _unlocks(question: Question, answer: Answered) -> bool:
    if question.kind == "generator":
        return is_plain_yes(question, answer.text)
    return question.kind == "unlock" and answer.choice == "accept"
