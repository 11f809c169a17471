"""`verify()`: put anyone's commits through the gates that a run's own work must pass."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Unpack

from nextleg.agents.backends.registry import with_absolute_paths
from nextleg.agents.caller import Caller
from nextleg.agents.choosing import choose_options
from nextleg.agents.evaluation import grade_change
from nextleg.agents.loading import Agents, load_agents, make_caller
from nextleg.agents.roles.evaluator import criteria_for, rubrics_of
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem, VerificationRequest
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.keywords import CallKeywords
from nextleg.orchestrator.contract.options import NOBODY
from nextleg.orchestrator.contract.paths import exact_paths, matching
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.text import listed
from nextleg.orchestrator.contract.verdict import Criterion, Grades, objections
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.git.submodules import missing_submodules
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.proof.guard import guard
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.lending import hidden_paths
from nextleg.orchestrator.sandbox.sandbox import goal_access
from nextleg.orchestrator.session.driving import AlreadyDriven, open_ledger, pausing_on_signals, sole_driver

from .inputs import VerifyInput, read_input
from .report import Verification, VerifiedCheck

_KEPT = ("evidence", "calls", "driver.lock")
# The guard words these for a run, which sets the change aside. Here nothing is changed.
_REWORDED = {
    "protected": "Protected files never change, but the work changes {}.",
    "file-size": "The work brings in a file above 50 MB: {}. Take it out of the history, or list it in `large_files`.",
    "secret": "The value of a secret is written in {}. Take it out of the history, and replace the secret.",
}

AnyPath = str | os.PathLike[str]


def verify(
    goal: AnyPath,
    base: str,
    head: str = "HEAD",
    *,
    folder: AnyPath = ".",
    evaluator: str | None = None,
    on_record: Callable[[Record], None] | None = None,
    **flags: Unpack[CallKeywords],
) -> Verification:
    """Judge anyone's commits by the same gates as a run's.

    Args:
        goal: The goal file. One that is tracked is read from the base.
        base: The branch or commit that the work is meant for.
        head: The work. Only commits count.
        folder: A folder in the repository.
        evaluator: An agent that also grades the work. Without one, no model is called.
        on_record: Called with each new record, from any thread.
        **flags: Limits, the sandbox and other options.

    Raises:
        InputError: No verdict can be reached.
    """
    here = Path(folder).absolute()
    inputs = read_input(Path(goal), base, head, here)
    agents = _load_evaluator(evaluator, flags, here)
    # Apart from the runs, so that a verification is never taken for the newest run.
    home = state_home() / "verify"
    with open_ledger(home=home) as ledger, _working_folder(run_folder(home, ledger.run)) as workdir:
        ledger.listeners += [on_record] if on_record else []
        ledger.secrets.add(carried_secrets(inputs.repository, inputs.base, inputs.goal.carry))
        store = Store(workdir / "store", inputs.repository, inputs.goal.carry, inputs.base)
        caller = make_caller(
            ledger,
            agents,
            agents.options.budget_for(inputs.goal.budget).limits(),
            home=home,
            hidden=[home.parent, inputs.goal_file, *hidden_paths(inputs.goal, inputs.repository), *store.private],
            readable=store.readable,
            access=goal_access(inputs.goal, inputs.repository, inputs.goal),
            clone=inputs.repository,
        )
        try:
            with pausing_on_signals(caller.meter):
                return _judge(inputs, store, caller, workdir)
        except Halt as halt:
            if halt.state == "paused":
                raise KeyboardInterrupt from None
            raise InputError(f"No verdict: {ledger.secrets.mask(halt.reason)}") from None
        except GitError as error:
            raise InputError(f"No verdict: {error}\nThe clone must hold every file of both commits.") from None


def _load_evaluator(evaluator: str | None, flags: CallKeywords, here: Path) -> Agents:
    spec = NOBODY if evaluator is None else with_absolute_paths(evaluator, here)
    # Chosen away from the repository, whose nextleg.toml may be the work's own.
    options, _ = choose_options({**flags, "evaluator": spec}, Path(here.anchor), needs=["evaluator"])
    return load_agents(options)


@contextmanager
def _working_folder(folder: Path) -> Iterator[Path]:
    """Yield a folder and clear all but its evidence afterwards. Folders of killed verifications are cleared too."""
    for store in folder.parent.glob("*/store"):
        with suppress(AlreadyDriven), sole_driver(store.parent):
            _clear(store.parent)
    with sole_driver(folder):
        try:
            yield folder
        finally:
            _clear(folder)


def _clear(folder: Path) -> None:
    # The store goes last: it marks a folder that is still to be cleared.
    for path in sorted(folder.iterdir(), key=lambda path: path.name == "store"):
        if path.name not in _KEPT:
            remove(path)


def _judge(inputs: VerifyInput, store: Store, caller: Caller, workdir: Path) -> Verification:
    goal, ledger = inputs.goal, caller.meter.ledger
    base, tree = store.work_of(inputs.base), store.work_of(inputs.head)
    checks = distinct(goal.all_checks)
    named = [path for checkpoint in goal.checkpoints for path in checkpoint.files]
    unlocked = [*goal.constraints.may_change_checks, *exact_paths(named)]
    request = VerificationRequest(
        base=base, before=base, tree=tree, checks=checks, unlocked=unlocked, removable=unlocked, final=True
    )
    verifier = Verifier(goal, store, caller.shell, ledger, workdir)

    problems = _guard(store, goal, ledger.secrets, request)
    judgement = verifier.judge(request)
    on_base = []
    # A base that cannot be set up is no reason to withhold a verdict: the work may be what mends it.
    with suppress(Halt):
        on_base = verifier.baseline(base, [c for c in checks if any(r.check == c.id for r in judgement.results)])
    caller.meter.watch()
    problems += judgement.problems
    graded = caller.options.plays("evaluator") and not problems
    if graded:
        problems += objections(*evaluate(goal, store, caller, verifier, request, judgement))
    elif not problems and all(check.human for check in checks):
        problems.append(Problem(kind="unproved", text="Every check is for a person, so nothing was proved."))

    prose = [criterion.text for criterion in criteria_for(goal, goal.outcome, judgement.rewritten_exam)[1:]]
    prose += [rubric.as_rule for rubric in goal.rubrics]
    return Verification(
        passed=not problems,
        problems=[problem.but(text=ledger.secrets.mask(problem.text)) for problem in problems],
        checks=[row for check in checks for row in _rows(check, judgement, on_base, tree, ledger.secrets)],
        base=inputs.base,
        head=inputs.head,
        known_gaps=judgement.gaps,
        not_proved=[
            *(f"For a person: {check.label}" for check in checks if check.human),
            *(f"{'On the evaluator alone' if graded else 'Not graded'}: {text}" for text in prose),
        ],
        caveats=[*judgement.caveats, *_caveats(inputs, store, request, confined=bool(caller.shell.sandbox))],
    )


def _guard(store: Store, goal: Goal, secrets: Secrets, request: VerificationRequest) -> list[Problem]:
    """Run the guard. The work stands for all checkpoints at once, so it gets the files and the lines of them all."""
    bounded = all(checkpoint.files for checkpoint in goal.checkpoints)
    files = [path for checkpoint in goal.checkpoints for path in checkpoint.files] if bounded else []
    if lines := goal.constraints.max_diff_lines:
        goal = goal.but(constraints=goal.constraints.but(max_diff_lines=lines * max(1, len(goal.checkpoints))))
    guarded = guard(store, goal, secrets, request.base, request.tree, files)
    problems = [
        problem.but(text=_REWORDED[problem.kind].format(listed(problem.paths)))
        if problem.kind in _REWORDED
        else problem
        for problem in guarded.problems
    ]
    added = (change.path for change in store.changes(request.base, request.tree) if change.status == "added")
    if carried := matching(goal.carry, added):
        text = f"Carried files are never committed, but the work adds {listed(carried)}."
        problems.append(Problem(kind="protected", text=text, paths=carried))
    if paths := [change.path for change in guarded.unlisted]:
        problems.append(Problem(kind="unlisted", text=f"The goal allows no change to {listed(paths)}.", paths=paths))
    return problems


def evaluate(
    goal: Goal, store: Store, caller: Caller, verifier: Verifier, request: VerificationRequest, judgement: Judgement
) -> tuple[list[Criterion], Grades]:
    """Have the evaluator grade the work against the whole goal."""
    copy = Checkout(store, caller.folder.with_name("checkouts") / "evaluator")
    aim = "\n".join([goal.outcome, *(checkpoint.goal for checkpoint in goal.checkpoints)])
    criteria = [*criteria_for(goal, aim, judgement.rewritten_exam), *rubrics_of(goal)]
    about: dict[str, Any] = {"outcome": goal.outcome, "checkpoint": "verify", "round": 1, "criteria": criteria}
    return criteria, grade_change(caller, verifier, copy, request, judgement, "evaluator", **about)


def _rows(
    check: Check, judgement: Judgement, on_base: list[CheckResult], tree: str, secrets: Secrets
) -> list[VerifiedCheck]:
    before = next((result.outcome for result in on_base if result.check == check.id), None)
    own = [result for result in judgement.results if result.check == check.id]
    shown = {result.exam: result for result in own if result.exam == "old" or result.tree == tree}
    rows = [
        VerifiedCheck(
            **result.model_dump(include={"outcome", "exam", "tests", "figure", "seconds", "log"}),
            **{field: secrets.mask(getattr(result, field)) for field in ("label", "reason", "output")},
            on_base=before if exam == "current" else None,
        )
        for exam, result in shown.items()
        if exam != "planted"
    ]
    return rows or [VerifiedCheck(label=secrets.mask(check.label), outcome="not-proved" if check.human else "not-run")]


def _caveats(inputs: VerifyInput, store: Store, request: VerificationRequest, *, confined: bool) -> Iterator[str]:
    if any(change.path == inputs.tracked_as for change in store.changes(request.base, request.tree)):
        yield f"The work changes {inputs.tracked_as}. It was judged by the base's."
    if missing := missing_submodules(store, request.tree):
        yield f"This clone lacks the submodule {listed(missing)}. Run `git submodule update --init --recursive`."
    if not confined:
        yield "The commands ran without a sandbox."
