"""Before any plan: a contract, a look at an adopted branch, and how the checks stand."""

from typing import Literal

from ...agents.initializer import INITIALIZER, Wish
from ...orchestrator.contract.checks import Check, distinct
from ...orchestrator.contract.five_questions import gaps
from ...orchestrator.contract.paths import outline
from ...orchestrator.contract.text import digest
from ...orchestrator.ledger.activity import Activity, Notice
from ...orchestrator.ledger.plans import Baseline, Contract
from ...orchestrator.workspace.goal_files import finder
from ..context import Run
from ..copies import lay_out
from ..state import RunState
from .adoption import check_adoption


def initializer(state: RunState, run: Run) -> Literal["ready"]:
    if not run.board().contract:
        _draft_contract(run)
    board = run.board()
    take_baseline(run, board.started.base_tree, board.goal.all_checks)
    check_adoption(run)
    return "ready"


def take_baseline(run: Run, tree: str, checks: list[Check]) -> None:
    """Halts if a check cannot run at all, before any model is paid to meet it."""
    checks = distinct(checks)
    name = digest([check.id for check in checks])
    if not run.ledger.get(Baseline, name):
        run.ledger.add(Activity(role="initializer", detail="runs the checks before any work"))
        run.ledger.add(Baseline(name=name, results=run.prover.baseline(tree, checks)))


def _draft_contract(run: Run) -> None:
    started = run.board().started
    paths = run.store.entries(started.base_tree)
    answers: list[str] = []
    while True:
        copy = lay_out(run.checkout("copy-0"), started.base_tree)
        wish = Wish(request=started.title, files=outline(paths), answers=answers)
        caller = run.caller_in(copy, started.base_tree, "planner")
        draft = caller.ask(INITIALIZER, wish, name=f"initializer-{len(answers) + 1}", cwd=copy.path)
        goal = None if draft.questions else draft.as_goal(started.title)
        found = gaps(goal, finder(run.store.repository, goal)) if goal else []
        questions = draft.questions or [f"{gap.question} {gap.text}" for gap in found if gap.severity == "error"]
        if goal and not questions:
            run.ledger.add(Contract(goal=goal), *(Notice(text=f"Advice: {gap.text}") for gap in found))
            return
        text = "\n".join(questions)
        answer = run.ask_person("contract", str(len(answers)), text, "Say what is meant, and how it can be checked.")
        answers = [*answers, f"{text}\nAnswer: {answer.text}"]
