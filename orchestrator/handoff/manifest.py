"""`run.json`: enough of a run for `adopt` to continue it from the branch alone."""

import json
from typing import Any

from pydantic import Field, ValidationError

from ..contract.checks import Check, distinct, visible
from ..contract.errors import InputError
from ..contract.evidence import Judgement
from ..contract.goal import Checkpoint, Checkpoints, Goal
from ..contract.model import Model
from ..contract.questions import Question
from ..ledger.activity import Answered, Spent
from ..ledger.board import Board
from ..ledger.plans import Plan
from ..ledger.rounds import Lesson, Probe, Round

FORMAT = 1
_NO_EVIDENCE = Judgement()
_STAND_IN = Check(human="Only hidden checks verify this, and they are not on the branch. Is it met?")


class Manifest(Model):
    format: int
    run: str = Field(pattern="^[a-z0-9]{1,32}$")
    title: str
    base: str | None = None
    goal: Goal
    hidden_checks: int = 0
    """How many there are. What they are stays with the user."""
    plan: Plan | None = None
    passed: list[str] = []
    spent: Spent
    rounds: list[Round] = []
    lessons: list[Lesson] = []
    probes: list[Probe] = []
    questions: list[Question] = []
    answers: list[Answered] = []


def _shown(checkpoints: list[Checkpoint]) -> Checkpoints:
    return [checkpoint.but(verify=visible(checkpoint.verify) or [_STAND_IN]) for checkpoint in checkpoints]


def write_manifest(board: Board, rounds: list[Round]) -> str:
    goal, plan, ledger = board.goal, board.plan, board.ledger
    spent = ledger.last(Spent) or Spent()
    settled = [(question, answer) for question, answer in board.exchanges if answer]
    manifest = Manifest(
        format=FORMAT,
        run=ledger.run,
        title=board.started.title,
        base=board.started.base,
        goal=goal.but(verify=visible(goal.verify) or [_STAND_IN], checkpoints=_shown(goal.checkpoints)),
        hidden_checks=len(distinct(goal.hidden_checks)) + board.missing_hidden_checks,
        plan=plan and plan.but(checkpoints=_shown(plan.checkpoints), gates=board.gates_ahead),
        passed=list(board.passed),
        # Whole minutes, so that a resume with nothing to do commits nothing.
        spent=spent.but(seconds=spent.seconds // 60 * 60),
        rounds=[
            r.but(before="", tree="", judgement=_NO_EVIDENCE.but(problems=r.problems), grades=None, best={})
            for r in rounds
        ],
        lessons=ledger.all(Lesson),
        probes=[probe for checkpoint in board.checkpoints for probe in board.probes(checkpoint.id)],
        questions=[question for question, _ in settled],
        answers=[answer for _, answer in settled],
    )
    return _as_lines(manifest.model_dump(exclude_defaults=True))


def _as_lines(values: dict[str, Any]) -> str:
    """JSON with a line for each key and each round, so that its diffs are short."""

    def shown(value: Any) -> str:
        rows = ",\n  ".join(map(json.dumps, value)) if isinstance(value, list) else None
        return json.dumps(value) if rows is None else f"[\n  {rows}\n ]"

    return "{\n" + ",\n".join(f' "{key}": {shown(value)}' for key, value in values.items()) + "\n}\n"


def read_manifest(content: bytes, name: str) -> Manifest:
    try:
        data = json.loads(content)
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"{name} was written by a newer nextleg (format {data['format']}). Upgrade nextleg.")
        return Manifest.model_validate(data)
    except ValueError as error:
        fault = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{name} is damaged ({fault}). Adopt an earlier commit of the branch.") from None
