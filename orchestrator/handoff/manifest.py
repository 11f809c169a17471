"""Write and read `run.json`, from which `adopt` continues a run with nothing but its branch."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import Field, ValidationError

from nextleg.orchestrator.contract.checks import Check, distinct, visible
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.goal import Checkpoint, Checkpoints, Goal, OrderError, orderable
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Answered, Decision, Spent
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.plans import Plan, UntrustedRequest
from nextleg.orchestrator.ledger.rounds import Lesson, Probe, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

FORMAT = 1
_LARGEST_NUMBER = 10**15
_NO_EVIDENCE = Judgement()
_HIDDEN_PLACEHOLDER = Check(human="Only hidden checks verify this, and they are not on the branch. Is it met?")


class Manifest(Model):
    format: int = Field(ge=1)
    run: str = Field(pattern="^[a-z0-9]{1,32}$")
    title: str
    base: str | None = Field(default=None, pattern="^[0-9a-f]{40}([0-9a-f]{24})?$")
    goal: Goal
    source: str | None = Field(default=None, pattern=r"^https://\S+/(issues|pull)/\d+$")
    """The address of the stranger's text from which the approved contract was drafted."""
    hidden_checks: int = 0
    """Only their number is published."""
    plan: Plan | None = None
    passed: list[str] = []
    spent: Spent
    rounds: list[Round] = []
    lessons: list[Lesson] = []
    probes: list[Probe] = []
    decisions: list[str] = []
    questions: list[Question] = []
    answers: list[Answered] = []
    hints: list[Decision] = []


def _without_hidden(checkpoints: list[Checkpoint]) -> Checkpoints:
    return [
        c.but(verify=visible(c.verify) or [_HIDDEN_PLACEHOLDER]) if any(check.hidden for check in c.verify) else c
        for c in checkpoints
    ]


def write_manifest(snapshot: RunSnapshot, rounds: list[Round]) -> str:
    goal, plan, ledger = snapshot.goal, snapshot.plan, snapshot.ledger
    spent, untrusted = ledger.last(Spent) or Spent(), ledger.last(UntrustedRequest)
    settled = [(question, answer) for question, answer in snapshot.exchanges if answer]
    manifest = Manifest(
        format=FORMAT,
        run=ledger.run,
        title=snapshot.request,
        base=snapshot.started.base,
        goal=goal.but(
            verify=visible(goal.verify) or [_HIDDEN_PLACEHOLDER], checkpoints=_without_hidden(goal.checkpoints)
        ),
        source=untrusted.url if untrusted else None,
        hidden_checks=len(distinct(goal.hidden_checks)) + snapshot.missing_hidden_checks,
        plan=plan and plan.but(checkpoints=_without_hidden(plan.checkpoints), gates=snapshot.gates_ahead),
        passed=list(snapshot.passed),
        # Whole minutes, so that a resume with nothing to do commits nothing.
        spent=spent.but(seconds=spent.seconds // 60 * 60),
        rounds=[
            r.but(before="", tree="", judgement=_NO_EVIDENCE.but(problems=r.problems), grades=None) for r in rounds
        ],
        lessons=ledger.all(Lesson),
        probes=[probe for checkpoint in snapshot.checkpoints for probe in snapshot.probes(checkpoint.id)],
        decisions=[decision.text for decision in ledger.all(OwnerDecision) if not decision.failed],
        questions=[question for question, _ in settled],
        answers=[answer for _, answer in settled],
        hints=ledger.all(Decision),
    )
    return _as_lines(manifest.model_dump(exclude_defaults=True))


def _as_lines(values: dict[str, Any]) -> str:
    """Write JSON with a line for each key and each round, so that its diffs are short."""

    def shown(value: Any) -> str:
        rows = ",\n  ".join(map(json.dumps, value)) if isinstance(value, list) else None
        return json.dumps(value) if rows is None else f"[\n  {rows}\n ]"

    return "{\n" + ",\n".join(f' "{key}": {shown(value)}' for key, value in values.items()) + "\n}\n"


def read_manifest(content: bytes, name: str) -> Manifest:
    try:
        data = json.loads(content)
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"{name} was written by a newer nextleg (format {data['format']}). Upgrade nextleg.")
        manifest = Manifest.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(name, f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise damaged(name, str(error)) from None
    if fault := next(_contradictions(manifest), None):
        raise damaged(name, fault)
    return manifest


def damaged(name: str, fault: str) -> InputError:
    return InputError(f"{name} is damaged ({one_line(fault, 300)}). Mend it, or adopt an earlier commit of the branch.")


def _contradictions(manifest: Manifest) -> Iterator[str]:
    """Find what fits the types, but what no run would have written."""
    plan, questions = manifest.plan, [question.id for question in manifest.questions]
    checkpoints, answered = plan.checkpoints if plan else [], [answer.question for answer in manifest.answers]
    if plan and not checkpoints:
        yield "plan: it has no checkpoints"
    try:
        orderable(checkpoints)
    except OrderError as error:
        yield f"plan: {error}"

    numbers = [("hidden_checks", manifest.hidden_checks, 0), ("plan.version", plan.version if plan else 1, 1)]
    numbers += [(f"spent.{key}", value or 0, 0) for key, value in manifest.spent]
    numbers += [("a round's number", round_.number, 1) for round_ in manifest.rounds]
    yield from (f"{key} cannot be {value}" for key, value, least in numbers if not least <= value < _LARGEST_NUMBER)

    names: dict[str, list[Any]] = {
        "rounds": [round_.number for round_ in manifest.rounds],
        "passed": manifest.passed,
        "questions": questions,
        "answers": answered,
        # Two texts may have differed only in a secret, which is masked here.
        "lessons": [(r.sort, r.text.casefold()) for r in manifest.lessons if "[secret:" not in r.text],
        "probes": [(r.checkpoint, r.command) for r in manifest.probes if "[secret:" not in r.command],
    }
    for key, listed in names.items():
        yield from (f"{key}: {name!r} is there twice" for name, count in Counter(listed).items() if count > 1)

    ids = {checkpoint.id for checkpoint in checkpoints}
    for key, listed in (("passed", manifest.passed), ("probes", [probe.checkpoint for probe in manifest.probes])):
        yield from (f"{key}: {name!r} is no checkpoint of the plan" for name in listed if name not in ids)
    yield from (f"answers: {name!r} is no question" for name in answered if name not in questions)
    yield from (f"questions: {name!r} has no answer" for name in questions if name not in answered)
    for probe in manifest.probes:
        try:
            Check(run=probe.command)
        except ValidationError:
            yield f"probes: {probe.command!r} is no command"
