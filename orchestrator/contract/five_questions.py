"""The five questions that a contract must answer before work starts."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from .checks import Check, distinct
from .goal import Checkpoint, Constraints, Goal
from .model import Model
from .paths import matching
from .text import one_line

DELIVER = "Is there something observable to deliver?"
BOUNDARIES = "Are non-goals and public boundaries stated?"
READ_FIRST = "What is read first?"
VERIFIED = "How is each checkpoint verified?"
FAILURES = "Where do failures and partial results go?"
QUESTIONS = (DELIVER, BOUNDARIES, READ_FIRST, VERIFIED, FAILURES)

_GLOB = re.compile(r"[*?\[]")
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"")
_IDLE = re.compile(r"((/usr)?/bin/)?(true|:|exit 0|pwd|(echo|printf|sleep)( [^<>$`|&]*)?)")
_REPORTING_RUNNER = re.compile(r"\b(pytest|unittest|node --test)\b")
_PLACEHOLDER = re.compile(
    r"\W*(todo|tbd|fixme|xxx)(\W*|(\s*[:(–—]|\s+-+\s|\s+(describe|fill|write|say)\b).*)|<[^<>]* [^<>]*>", re.I | re.S
)
_VAGUE = re.compile(r"(improve|clean ?up|polish|optimi[sz]e|look (at|into)|work on|make \w+ (better|nicer))\b", re.I)


class Gap(Model):
    question: str
    severity: Literal["error", "advice"]
    """An error makes the goal unverifiable."""
    text: str


def gaps(goal: Goal, exists: Callable[[str], bool]) -> list[Gap]:
    """List where the goal leaves a question unanswered. `exists` says whether a path is in the repository."""
    found = [*_deliver(goal), *_boundaries(goal, exists), *_reading(goal, exists), *_verified(goal), *_failures(goal)]
    images = (example.image for rubric in goal.rubrics for example in rubric.examples)
    remedy = "Commit it, and give its path from the top of the repository."
    found += [
        _error(VERIFIED, f"A rubric's image {path} is missing. {remedy}")
        for path in images
        if path and not exists(path)
    ]
    return list({gap.text: gap for gap in found}.values())


def _error(question: str, text: str) -> Gap:
    return Gap(question=question, severity="error", text=text)


def _advice(question: str, text: str) -> Gap:
    return Gap(question=question, severity="advice", text=text)


def _deliver(goal: Goal) -> Iterator[Gap]:
    if _PLACEHOLDER.fullmatch(goal.outcome) or not re.search(r"\w", goal.outcome):
        yield _error(DELIVER, "`outcome` is a placeholder. Say what can be observed once the work is done.")
    elif _VAGUE.match(goal.outcome) and len(goal.outcome.split()) < 8:
        yield _advice(DELIVER, "`outcome` names an activity. Say what can be observed once it is done.")
    fields = {
        "`why`": [goal.why or ""],
        "`non_goals`": goal.non_goals,
        "`setup`": goal.setup,
        "`rules`": goal.constraints.rules,
        "`verify`": [check.run or check.human or "" for check in goal.all_checks],
        **{f"Checkpoint {step.id}": [step.goal] for step in goal.checkpoints},
    }
    for name, texts in fields.items():
        for text in filter(_PLACEHOLDER.fullmatch, texts):
            yield _error(DELIVER, f"{name} holds the placeholder `{one_line(text, 60)}`. Fill it in, or take it out.")


def _boundaries(goal: Goal, exists: Callable[[str], bool]) -> Iterator[Gap]:
    limits = goal.constraints
    if not goal.non_goals:
        yield _advice(BOUNDARIES, "Nothing is out of scope. List what to leave alone in `non_goals`.")
    if not (limits.may_change or limits.protected or limits.rules or any(step.files for step in goal.checkpoints)):
        yield _advice(BOUNDARIES, "Any file may change. Set `may_change`, `protected` or `rules` under `constraints`.")
    for path in limits.protected:
        if "/" in path.strip("/") and not _GLOB.search(path) and path[0] != "!" and not exists(_bare(path)):
            yield _advice(BOUNDARIES, f"The protected path {path} is not in the repository. Check its spelling.")
    for step in goal.checkpoints:
        yield from _closed_files(step, limits, exists)


def _closed_files(step: Checkpoint, limits: Constraints, exists: Callable[[str], bool]) -> Iterator[Gap]:
    wanted = [pattern for pattern in step.files if not pattern.startswith("!")]
    closed = [p for p in wanted if _is_protected(p, limits.protected) or _is_outside(p, limits, exists)]
    cause = f"{', '.join(closed)}: protected, or outside `may_change`. Change its `files` or the constraints."
    if closed and closed == wanted:
        yield _error(BOUNDARIES, f"Checkpoint {step.id} may change none of its files. It lists {cause}")
    elif closed:
        yield _advice(BOUNDARIES, f"Checkpoint {step.id} lists {cause}")


def _bare(pattern: str) -> str:
    return pattern.removeprefix("./").strip("/")


def _is_protected(pattern: str, protected: list[str]) -> bool:
    has_exceptions = any(line.startswith("!") for line in protected)
    return not has_exceptions and bool(matching(protected, [pattern.removeprefix("./").lstrip("/")]))


def _is_outside(pattern: str, limits: Constraints, exists: Callable[[str], bool]) -> bool:
    """Only when no path can match both. A pattern with no slash matches at any depth, unless it names a real file."""
    allowed = [line for line in (*limits.may_change, *limits.may_change_checks) if not line.startswith("!")]
    path = _bare(pattern)
    if not limits.may_change or ("/" not in pattern.rstrip("/") and not exists(path)) or matching(allowed, [path]):
        return False
    if not _GLOB.search(path) and re.search(r"\w\.\w+$", path):
        return not any(_bare(line).startswith(path) for line in allowed)
    stem = _GLOB.split(path)[0]
    stems = [_GLOB.split(_bare(line))[0] if "/" in line.rstrip("/") else "" for line in allowed]
    return not any(stem.startswith(other) or other.startswith(stem) for other in stems)


def _reading(goal: Goal, exists: Callable[[str], bool]) -> Iterator[Gap]:
    if not goal.read_first:
        yield _advice(READ_FIRST, "Every agent starts cold. List the files that explain this work in `read_first`.")
    for entry in goal.read_first:
        if not re.search(r"[*?\s]|://", entry) and not exists(_bare(re.sub(r"(#.*|:\d[-\d]*)$", "", entry))):
            yield _advice(READ_FIRST, f"{entry} is not in the repository. Commit it, or correct the path.")


def _verified(goal: Goal) -> Iterator[Gap]:
    remedy = "Add a check that fails until the work is done."
    if not any(can_fail(check) for check in goal.all_checks):
        reasons = "; ".join(f"`{one_line(c.label, 60)}` {_why_harmless(c)}" for c in distinct(goal.all_checks)[:3])
        yield _error(VERIFIED, f"No check can fail, so nothing would prove the outcome: {reasons}. {remedy}")
        return
    if not any(can_fail(check) for check in goal.verify):
        yield _advice(VERIFIED, f"No final check can fail, so only the checkpoints prove the outcome. {remedy}")
    earlier: set[str] = set()
    for step in goal.checkpoints:
        own = {check.id for check in step.verify if can_fail(check)}
        if not own - earlier:
            cause = "only repeats earlier checks" if own else "has no check that can fail"
            yield _advice(VERIFIED, f"Checkpoint {step.id} {cause}, so it rests on the evaluator. {remedy}")
        earlier |= own
    if asking := [s.id for s in goal.checkpoints if any(check.human for check in s.verify)]:
        names = one_line(", ".join(asking), 80)
        yield _advice(VERIFIED, f"The run will wait for a person at {names}. Commands there would let it run alone.")
    if all(check.human for check in goal.verify):
        yield _advice(VERIFIED, "Only a person judges the result. Add a command to `verify`, such as the test suite.")


def _failures(goal: Goal) -> Iterator[Gap]:
    if not goal.budget.model_dump(exclude_none=True):
        limits = goal.budget.limits()
        default = f"{limits.rounds} rounds, {limits.minutes:g} minutes and ${limits.usd:g}"
        yield _advice(FAILURES, f"With no `budget`, failing work may use {default}, or what your settings say.")
    for check in distinct(goal.all_checks):
        name, code = f"`{one_line(check.label, 60)}`", _QUOTED.sub("''", check.run or "")
        if check.known_gap and not _is_bounded(check):
            yield _advice(FAILURES, f"The known gap {name} has no figure to hold. Add `at_most` or `at_least`.")
        if not _is_bounded(check) and re.search(r"\|\|\s*(true|:)\s*$|\|\s*(tee|tail|head|cat)\b[^|;&]*$", code):
            yield _advice(FAILURES, f"{name} hides its exit code. End it with the command that can fail.")
        elif "\n" in code and not re.search(r"set -\w*e|<<|\\\n|&&\s*\n|\b(fi|done)$", code):
            yield _advice(FAILURES, f"Only the last line of {name} decides it. Start it with `set -e`.")


def _is_bounded(check: Check) -> bool:
    return check.at_most is not None or check.at_least is not None or check.screenshot is not None


def can_fail(check: Check) -> bool:
    return not _why_harmless(check)


def _why_harmless(check: Check) -> str:
    if check.known_gap:
        return "is a known gap"
    if not check.run or check.fast or check.junit or _is_bounded(check) or _REPORTING_RUNNER.search(check.run):
        return ""
    code = re.sub(r"(^|\s)#.*", "", _QUOTED.sub("''", check.run)).strip(" \n;")
    if re.search(r"\b(set -|exit (?!0\b)|exec |trap )", code):
        return ""
    last = re.split(r"[;\n]|\|\|", code)[-1]
    return "always exits 0" if not code or all(_IDLE.fullmatch(part.strip()) for part in last.split("&&")) else ""
