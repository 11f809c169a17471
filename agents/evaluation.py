"""Prepare the disposable copies in which roles may run things, and have the evaluator grade a change in one."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import Judgement, VerificationRequest
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.verdict import Criterion, Fault, Grades, scored
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.folders import write_into
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.guidance import instruction_files
from nextleg.orchestrator.importers.repository import survey
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.shell import Shell

from .caller import Caller
from .diffs import fit_diff
from .roles.evaluator import DIFF_CHARACTERS, EVALUATOR, EvaluatorInput
from .roles.role import Role

METHODS = (
    "Use the work as its user would, before you read any of it.",
    "Start from the edges and the errors.",
    "Read the whole change first, as if you had to maintain it.",
)


def prepare_copy(copy: Checkout, tree: str, before: str | None = None) -> Checkout:
    """Make the copy hold `tree`, with no handoff files and no history but `before`."""
    parent = copy.store.commit(before, [], "Before") if before else None
    copy.reset(tree)
    copy.show_history(copy.store.commit(tree, [parent], "The work"))
    return copy


def with_dependencies(caller: Caller, copy: Checkout, tree: str) -> tuple[Caller, list[str]]:
    """Make a copy runnable before there is a contract. Returns a caller for it, and the install commands that ran.

    The user's installed packages are copied. With none, the commands are guessed, and run only in the sandbox.
    """
    is_installed = any((copy.store.repository / name).is_dir() for name in (".venv", "node_modules"))
    setup = survey(copy.path, copy.store.entries(tree)).setup if caller.shell.sandbox and not is_installed else []
    goal = Goal(outcome="The copy is runnable.", setup=setup, verify=[Check(run="true")])
    verifier = Verifier(goal, copy.store, caller.shell, caller.meter.ledger, caller.folder.parent)
    return caller.using(verifier.prepare(copy, tree)), setup


def grade_change(
    caller: Caller,
    verifier: Verifier,
    copy: Checkout,
    change: VerificationRequest,
    judgement: Judgement,
    name: str,
    role: Role[EvaluatorInput, Grades] = EVALUATOR,
    rejected_tree: str = "",
    **fields: Any,
) -> Grades:
    """Have a role grade the change from `change.before` to `change.tree`. `fields` fills in the `EvaluatorInput`.

    `rejected_tree` is the work that the last evaluator saw, if this is a second look. The call of this `name`
    is made once.
    """
    store = copy.store
    before, tree = (_with_base_instructions(store, change.base, tree) for tree in (change.before, change.tree))
    # A change to agents' instructions is shown, as part of the diff, only where writing them is the task.
    task = f"{fields['outcome']} {fields['criteria'][0].text}"
    changed = instruction_files(each.path for each in store.changes(change.before, change.tree))
    withheld = [path for path in changed if Path(path).name not in task]
    since = store.diff(_with_base_instructions(store, change.base, rejected_tree), tree) if rejected_tree else ""
    evidence = [result for result in judgement.results if result.tree == change.tree and result.exam == "current"]
    inputs = EvaluatorInput(
        **fields,
        diff=fit_diff(store.diff(change.before, store.overlay(change.tree, change.before, withheld)), DIFF_CHARACTERS),
        diff_since=fit_diff(since, DIFF_CHARACTERS // 2),
        evidence=evidence[:30],
        caveats=[*judgement.caveats, *judgement.gaps, *(f"{p} changed too; you are not shown how." for p in withheld)],
    )
    images = [Path(image) for result in evidence for image in result.images]
    images += _example_images(store, change.base, inputs.criteria, caller.folder.with_name("evidence") / "examples")

    def prepare() -> Shell:
        return _without_run_objects(verifier.prepare(prepare_copy(copy, tree, before), tree), copy, change.base)

    def ask(call: str, method: str = "") -> Grades:
        grades = caller.finished(role, call) or _with_method(caller.using(prepare()), method).ask(
            role, inputs, name=call, cwd=copy.path, subject=inputs.checkpoint, images=images, renew=prepare
        )
        return scored(inputs.criteria, grades)

    # Other roles, and rulings on anything but the goal, are one call.
    if caller.options.panel > 1 and role is EVALUATOR and inputs.criteria[0].id == "goal":
        return panel_grades(caller.options.panel, lambda number, method: ask(f"{name}-member-{number}", method))
    return ask(name)


def _with_method(caller: Caller, method: str) -> Caller:
    """Put a panel member's method at the top of the evaluator's prompt, which may be the user's own."""
    if not method:
        return caller
    prompts = caller.options.prompts
    template = f"{method}\n\n" + prompts.get(EVALUATOR.name, '{% include "evaluator.md" %}')
    return replace(caller, options=caller.options.but(prompts={**prompts, EVALUATOR.name: template}))


def _example_images(store: Store, base: str, criteria: list[Criterion], folder: Path) -> list[Path]:
    """Write out the rubrics' images as the base has them, so that no work can lower the bar that it is held to."""
    names = list(dict.fromkeys(name for criterion in criteria for name in criterion.images))
    contents = store.read_all(base, names)
    if missing := next((name for name in names if name not in contents), None):
        raise Halt("blocked", f"the commit that the work starts from has no {missing}. Take it out of the rubric")
    write_into(folder, contents)
    return [folder / name for name in names]


def _without_run_objects(shell: Shell, copy: Checkout, base: str) -> Shell:
    """Give the copy git objects of its own, and hide the others: they hold the handoff files and commit messages."""
    if not shell.sandbox:
        return shell
    store, own = copy.store, copy.path / ".git/objects"
    shared = copy.path.with_name(f"objects-{base}")  # Most of every copy is the base, so that is packed once.
    if not any(shared.glob("pack/*.idx")):
        _pack(store, [base], shared)
    _pack(store, [(copy.path / ".git/refs/heads/work").read_text().strip(), f"^{base}"], own)
    (own / "info/alternates").write_bytes(os.fsencode(f"{shared}\n"))
    (copy.path / ".git/packed-refs").unlink(missing_ok=True)  # Its tags name commits that are not there.

    def allowed(paths: Sequence[Path]) -> list[Path]:
        return [shared, *(path for path in paths if path not in store.readable)]

    hidden = [*shell.sandbox.hidden, *store.readable]
    sandbox = replace(shell.sandbox, hidden=hidden, readable=allowed(shell.sandbox.readable))
    return replace(shell, sandbox=sandbox, access=replace(shell.access, readable=allowed(shell.access.readable)))


def _pack(store: Store, revisions: list[str], objects: Path) -> None:
    (objects / "pack").mkdir(parents=True, exist_ok=True)
    listing = "".join(f"{revision}\n" for revision in revisions).encode()
    store.git("pack-objects", "-q", "--revs", "--window=0", str(objects / "pack/pack"), stdin=listing)


def _with_base_instructions(store: Store, base: str, tree: str) -> str:
    """Put back the base's AGENTS.md, hooks and the like, so that no generator instructs whoever judges it."""
    return store.overlay(tree, base, instruction_files(store.differences(base, tree)))


def panel_grades(size: int, ask: Callable[[int, str], Grades]) -> Grades:
    """Have evaluators grade apart, each with its number and its method, until one side has won. A tie rejects."""
    accepting: list[Grades] = []
    rejecting: list[Grades] = []
    methods = enumerate(cycle(METHODS), 1)
    while 2 * len(accepting) <= size and 2 * len(rejecting) < size:
        grades = ask(*next(methods))
        (rejecting if grades.reasons_against else accepting).append(grades)
    return _joined(accepting, rejecting) if 2 * len(accepting) > size else _joined(rejecting, [])


def _joined(majority: list[Grades], outvoted: list[Grades]) -> Grades:
    """Keep all that the majority found. What an outvoted member objected to is handed on as minor findings."""
    # Members list the requirements in words of their own, so one list is taken: that which misses most.
    strictest = max(majority, key=lambda grades: sum(not each.met for each in grades.requirements))
    by_id = {grade.id: grade for grades in majority for grade in grades.criteria}
    by_id |= {grade.id: grade for grades in majority for grade in grades.criteria if not grade.met}
    findings = [fault for grades in majority for fault in grades.findings]
    findings += [
        Fault(severity="minor", text=f"An outvoted evaluator objected: {text}")
        for grades in outvoted
        for text in grades.reasons_against
    ]
    unique = {(fault.severity, fault.text, fault.probe): fault for fault in findings}
    return strictest.but(criteria=list(by_id.values()), findings=list(unique.values()))
