"""The receipt: what was proved, by which command on which commit, and what was not."""

from ..contract.evidence import CheckResult, Judgement
from ..contract.model import Model
from ..contract.text import one_line
from .activity import Configured
from .board import Board
from .ledger import Record
from .rounds import Commit, Proved, Round

FINAL = "final checks"


class Ground(Model):
    checkpoint: str
    commit: str | None
    """None inside the very commit that it is about."""
    check: str
    outcome: str
    tests: int | None = None
    figure: float | None = None
    log: str = ""


class Receipt(Record, kind="receipt"):
    proved: list[Ground] = []
    known_gaps: list[str] = []
    evaluator_alone: list[str] = []
    """What no check proves."""
    caveats: list[str] = []
    not_proved: list[str] = []
    """Checkpoints that have not passed, each with its last failure."""


def make_receipt(board: Board) -> Receipt:
    judged = _judgements(board)
    proved = [ground for name, tree, judgement in judged for ground in _grounds(board, name, tree, judgement)]
    options = board.ledger.latest(Configured).options
    caveats = [caveat for _, _, judgement in judged for caveat in judgement.caveats]
    caveats += [f"{name} {m.why}" for name, m in board.passed.items() if m.round is None]
    caveats += [f"The {seat} was switched off." for seat in options.switched_off]
    # The final checks cover every earlier one, so only their gaps are still current.
    current = judged[-1:] if judged and judged[-1][0] == FINAL else judged
    return Receipt(
        proved=proved,
        known_gaps=list(dict.fromkeys(gap for _, _, judgement in current for gap in judgement.gaps)),
        evaluator_alone=_evaluator_alone(board, judged) if options.plays("evaluator") else [],
        caveats=list(dict.fromkeys(caveats)),
        not_proved=[_not_proved(board, checkpoint.id) for checkpoint in board.to_do],
    )


def _judgements(board: Board) -> list[tuple[str, str, Judgement]]:
    rounds = [board.ledger.get(Round, str(milestone.round)) for milestone in board.passed.values()]
    judged = [(round_.checkpoint, round_.tree, round_.judgement) for round_ in rounds if round_]
    if not board.to_do and (final := board.ledger.get(Proved, board.tree)):
        judged.append((FINAL, final.tree, final.judgement))
    return judged


def _grounds(board: Board, name: str, tree: str, judgement: Judgement) -> list[Ground]:
    commit = next((record.commit for record in board.ledger.all(Commit, tree, first=1)), None)
    own = board.checks_of(name) if name != FINAL else board.goal.verify
    ids = {check.id for check in own}

    def counts(result: CheckResult) -> bool:
        return result.exam == "current" and result.tree == tree and (name == FINAL or result.check in ids)

    results = {result.check: result for result in judgement.results if counts(result)}
    grounds = [
        Ground(
            checkpoint=name, commit=commit, check=r.label, outcome=r.outcome, tests=r.tests, figure=r.figure, log=r.log
        )
        for r in results.values()
    ]
    asked = [check.label for check in own if check.human]
    return grounds + [Ground(checkpoint=name, commit=commit, check=q, outcome="approved by a person") for q in asked]


def _evaluator_alone(board: Board, judged: list[tuple[str, str, Judgement]]) -> list[str]:
    if not judged:
        return []
    unproved = [name for name, _, judgement in judged if name != FINAL and not judgement.was_red]
    rewritten = sorted({path for _, _, judgement in judged for path in judgement.rewritten_exam})
    return [
        *(f"Checkpoint {name}: none of its checks failed without the work." for name in unproved),
        *(f"Rule: {rule}" for rule in board.goal.constraints.rules),
        *(f"Non-goal: {non_goal}" for non_goal in board.goal.non_goals),
        *([f"No test was weakened in: {', '.join(rewritten)}"] if rewritten else []),
    ]


def _not_proved(board: Board, checkpoint: str) -> str:
    failed = [round_ for round_ in board.recent_rounds(checkpoint, 1) if round_.problems]
    if failed:
        return f"{checkpoint}: round {failed[0].number}: {one_line(failed[0].problems[0].text, 300)}"
    return f"{checkpoint}: {'its work is not judged yet' if board.attempt(checkpoint) else 'not started'}"
