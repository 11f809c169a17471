"""Has the initializer draft a contract: from a sentence, from a stranger's text, or around an imported plan."""

from dataclasses import replace

from nextleg.agents.evaluation import prepare_copy, with_dependencies
from nextleg.agents.roles.initializer import INITIALIZER, InitializerInput, InitializerReply
from nextleg.orchestrator.config.goal_file import dump_goal, path_checker
from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.checks import distinct
from nextleg.orchestrator.contract.five_questions import BOUNDARIES, gaps
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.guesses import riskiest_first
from nextleg.orchestrator.contract.paths import outline
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.importers.repository import survey
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.plans import Contract, Inherited, PlanImport, UntrustedRequest
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT
from nextleg.orchestrator.ledger.status import limits_of

from .context import RunContext

_ROUNDS_A_STEP = 3


def draft_contract(run: RunContext) -> None:
    """Record a contract, once the user has answered what it leaves open and approved it if that is needed."""
    title, untrusted = run.snapshot().started.title, run.ledger.last(UntrustedRequest)
    answers: list[str] = []
    while True:
        if untrusted and untrusted.checks and not answers:  # With the user's own checks, there is nothing to draft.
            sole = Checkpoint(id=SOLE_CHECKPOINT, goal=title, verify=untrusted.checks)
            draft, goal = InitializerReply(), Goal(outcome=title, verify=untrusted.checks, checkpoints=[sole])
        elif (draft := _ask_initializer(run, title, answers, may_run=not untrusted)).questions:
            answers = [*answers, _answer_to(run, draft.questions, len(answers))]
            continue
        else:
            goal = _completed(run, draft, title)
        advice = gaps(goal, path_checker(run.store.repository, goal))
        if inherited := run.ledger.last(Inherited):
            goal = inherited.added_to(goal).goal
        if errors := [f"{gap.question} {gap.text}" for gap in advice if gap.severity == "error"]:
            answers = [*answers, _answer_to(run, errors, len(answers))]
        elif untrusted and (objection := _objection(run, untrusted, goal, len(answers))):
            answers = [*answers, objection]
        else:
            break
    contract = Contract(goal=goal, derived=True)
    if not run.ledger.last(PlanImport):
        contract = contract.but(one_checkpoint=draft.one_checkpoint, guesses=riskiest_first(draft.guesses))
    if not untrusted:
        contract = contract.but(author="initializer", foreseen_tests=draft.unlocks)
    # A draft has only the boundaries that the request sets, and most requests set none.
    run.ledger.add(contract, *(Notice(text=f"Advice: {gap.text}") for gap in advice if gap.question != BOUNDARIES))
    run.meter.limits = limits_of(run.snapshot())


def _answer_to(run: RunContext, questions: list[str], attempt: int) -> str:
    text = "\n".join(questions)
    answer = run.ask_person("contract", str(attempt), text, "Say what is meant, and how it can be checked.")
    return f"{text}\nAnswer: {answer.text}"


def _ask_initializer(run: RunContext, title: str, answers: list[str], *, may_run: bool) -> InitializerReply:
    tree = run.snapshot().started.base_tree
    copy, paths = prepare_copy(run.checkout("copy-0"), tree), run.store.entries(tree)
    caller = run.caller_in(copy, tree, "planner")
    decisions = run.snapshot().decision_records
    request = InitializerInput(
        request=title,
        files=outline(paths),
        briefing=run.briefing,
        decisions=[each.words for each in decisions if each.text and (each.run or not each.question)][-50:],
        answers=answers,
    )
    if may_run:
        caller, setup = with_dependencies(caller, copy, tree)
        role, request = INITIALIZER, request.but(tried_setup=setup, is_plan=bool(run.ledger.last(PlanImport)))
    else:
        # With tools, it could be talked into running a stranger's commands before the user has seen them.
        guess = survey(copy.path, paths)
        role = replace(INITIALIZER, tools="none")
        request = request.but(untrusted=True, guesses=guess.setup + guess.tests)
    return caller.ask(role, request, name=f"initializer-{len(answers) + 1}", cwd=copy.path)


def _completed(run: RunContext, reply: InitializerReply, title: str) -> Goal:
    """Add what a person gave. Of a draft for an imported plan, only the commands and the reading list count."""
    draft = reply.as_goal(title)
    if untrusted := run.ledger.last(UntrustedRequest):
        # The user approves the tests that may change along with the rest.
        constraints = draft.constraints.but(may_change_checks=reply.unlocks)
        return draft.but(verify=distinct([*untrusted.checks, *draft.verify]), constraints=constraints)
    if not (imported := run.ledger.last(PlanImport)):
        return draft
    plan, checks = imported.goal, distinct([*imported.goal.verify, *draft.verify])
    rounds = _ROUNDS_A_STEP * len(plan.checkpoints)
    needs_more = rounds > Limits().rounds and not run.options.default_budget.rounds
    return plan.but(
        setup=draft.setup,
        read_first=list(dict.fromkeys([*plan.read_first, *draft.read_first])),
        budget=plan.budget.but(rounds=rounds if needs_more else None),
        verify=[check for check in checks if not check.human] or checks,
        checkpoints=[],
    )


def _objection(run: RunContext, untrusted: UntrustedRequest, goal: Goal, attempt: int) -> str:
    """Show the user the whole contract. Return what they have against it, or nothing if they approve."""
    contract = dump_goal(goal)
    text = f"Run this contract? It comes from {untrusted.url}, which others wrote. None of it has run.\n\n{contract}"
    advice = "Read each command and the outcome first. To have it drafted again, reject it and say what to change."
    answer = run.ask_person("draft", digest(attempt, contract), text, advice)
    return "" if answer.choice == "approve" else f"This draft was rejected:\n{contract}\nAnswer: {answer.text}"
