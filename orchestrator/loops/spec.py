"""The loop file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from nextleg.orchestrator.config.home import expand_home
from nextleg.orchestrator.config.model_file import load_model, located
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract import units
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Count, Many, Section, Text
from nextleg.orchestrator.contract.goal import OrderError
from nextleg.orchestrator.contract.model import Strict
from nextleg.orchestrator.contract.text import one_line, plural

from .routes import Routes, route_for
from .schedule import valid_cron, valid_zone

SCHEDULE, START = "schedule", "start"
"""The names of the signals that start a cycle of any loop."""
SETTLE_SECONDS = 30
"""How long a file must stay unchanged before it counts, unless the loop file says otherwise."""

Span = Annotated[
    float,
    Field(ge=0, le=10 * 366 * 86400),
    BeforeValidator(lambda value: units.duration(value, "seconds") if isinstance(value, str) else value),
]
_COMMIT_ONLY_KEYS = ("serve", "screenshot", "fast", "junit", "allow_failing", "known_gap", "hidden")


def _require_one_of(model: Strict, keys: tuple[str, ...], what: str) -> str:
    given = [key for key in keys if getattr(model, key) is not None]
    if len(given) != 1:
        raise ValueError(f"{what} needs exactly one of {', '.join(f'`{key}`' for key in keys)}")
    return given[0]


def _works_outside(check: Check) -> Check:
    if given := [key for key in _COMMIT_ONLY_KEYS if getattr(check, key)]:
        raise ValueError(f"`{given[0]}` works only on a commit; move this check into a goal file")
    return check


class Watch(Strict):
    """Something outside that the watcher looks at. Its signals are named by its `id`."""

    id: Text
    """The name of its signals."""
    files: Text | None = None
    """Signals each file that arrives, and those that are there at the first poll."""
    changed: Text | None = None
    """Signals each change to these files after the first poll."""
    link: Text | None = None
    """Signals when this address stops answering."""
    command: Text | None = None
    """Signals when it exits 0 and its result is not that of the poll before."""
    every: Span = 300
    """How often a link or a command is tried, in seconds or as a time such as 1h."""
    settle: Span = SETTLE_SECONDS
    """How long a file must stay unchanged before its signal acts, in seconds or as a time."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        _require_one_of(self, ("files", "changed", "link", "command"), "a watch")
        if self.link and not re.match("https?://", self.link, re.I):
            raise ValueError(f"{self.link!r} is not a whole address; start it with http:// or https://")
        return self


class Wait(Strict):
    files: Text | None = None
    """Wait for files: a pattern or a folder."""
    signal: Text | None = None
    """Wait for the signal of this name."""
    time: Span | None = None
    """Wait for this long."""
    count: Count = 1
    """How many must arrive. A file that is rewritten is still one."""
    settle: Span | None = None
    """How long each file must stay unchanged (default: 30s), or how long to wait on after the signals (0)."""
    fresh: bool = False
    """Count only what arrives after the step began."""
    deadline: Span | None = None
    """How long after the step's start the wait is `overdue`."""
    remind: Text | None = None
    """A command that runs at the deadline, without asking."""
    remind_every: Annotated[Span, Field(gt=0)] | None = None
    """Also remind at this interval. Missed reminders collapse into one."""
    grace: Span = 86400
    """How long after the deadline's reminder the wait is `overdue`, in seconds or as a time."""

    @model_validator(mode="after")
    def _can_end(self) -> Self:
        _require_one_of(self, ("files", "signal", "time"), "a wait")
        if self.remind and self.deadline is None and not self.remind_every:
            raise ValueError("`remind` would never run; add `deadline` or `remind_every`")
        if self.remind_every and not self.remind:
            raise ValueError("`remind_every` has nothing to run; add `remind` with a command")
        return self

    @property
    def name(self) -> str:
        """Of the signals that it waits for."""
        return self.files or self.signal or ""


class Step(Strict):
    id: Text
    """Its name, and that of its folder of outputs."""
    goal: Text | None = None
    """A goal file, which is run as by `nextleg run`."""
    wait: Wait | None = None
    """Files, signals or a time to wait for."""
    run: Text | None = None
    """A command that is safe to repeat."""
    action: Text | None = None
    """A command that changes the outside world. It is never repeated unasked."""
    verify: Many[Annotated[Check, AfterValidator(_works_outside)]] = []
    """Checks that must pass afterwards."""
    ask: bool | None = None
    """Whether an action asks first. Default: `true`."""
    content: Many[Text] = []
    """Patterns of more files that an approval is tied to."""
    back_to: Text | None = None
    """The earlier step that a repair starts from. Actions and waits in between are not repeated."""
    tries: Count = 3
    """How many failures make the step `stuck`."""
    timeout: Annotated[Span, Field(gt=0)] = 600
    """For its command or reminder, in seconds or as a time such as 5m."""
    routes: Section[Routes] = {}
    """Routes for this step alone, by situation."""

    @field_validator("id")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"(?![._])[^/\x00-\x1f]{1,60}", name):
            raise ValueError("an id names a folder; use at most 60 characters, no /, and no . or _ at its start")
        return name

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.kind != "verify" or not self.verify:
            _require_one_of(self, ("goal", "wait", "run", "action"), f"step {self.id!r}")
        if self.wait and self.verify:
            raise ValueError("a wait takes no `verify`; give the checks a step of their own")
        if self.ask is not None and self.kind != "action":
            raise ValueError("only an action takes `ask`; to be asked here, write `routes: {passed: ask}`")
        return self

    @property
    def kind(self) -> Literal["goal", "wait", "run", "action", "verify"]:
        return next((kind for kind in ("goal", "wait", "run", "action") if getattr(self, kind)), "verify")

    @property
    def label(self) -> str:
        if wait := self.wait:
            things = f"{plural(wait.count, 'file' if wait.files else 'signal')} of {wait.name}"
            return f"wait for {things if wait.time is None else format_span(wait.time)}"
        subject = self.goal or self.run or self.action or "; ".join(check.label for check in self.verify)
        return one_line(f"{self.kind} {subject}")


def _in_order(steps: list[Step]) -> list[Step]:
    ids = [step.id for step in steps]
    for index, step in enumerate(steps):
        if step.id.casefold() in map(str.casefold, ids[:index]):
            raise OrderError(index, f"two steps have the id {step.id!r}; rename one")
        if step.back_to and step.back_to not in ids[:index]:
            remedy = f"use one of: {', '.join(ids[:index])}" if index else "remove it"
            raise OrderError(index, f"`back_to` names {step.back_to!r}, which is no earlier step; {remedy}")
    return steps


class LoopSpec(Strict):
    goal: Text | None = None
    """What the loop is for."""
    schedule: Annotated[Text, AfterValidator(valid_cron)] | None = None
    """Cron's five fields, or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`."""
    timezone: Annotated[Text, AfterValidator(valid_zone)] | None = None
    """For the schedule and the day's budget. Default: the machine's."""
    watch: Many[Watch] = []
    """Files, links and commands that give signals."""
    start_on: Many[Text] = []
    """Signals that start a cycle."""
    repository: Text | None = None
    """Where goal steps work. Default: the repository around the file, else around the first tick."""
    workspace: Text | None = None
    """A plain folder, in place of a repository. Each goal step starts from a private copy of it."""
    env: Many[Text] = []
    """Secret-looking variables that the loop's commands may see."""
    budget: Section[Budget] = Field(default_factory=Budget)
    """Limits for all goal steps of one cycle. Default: a run's."""
    daily_budget: Section[Budget] = Field(default_factory=Budget)
    """Limits for one day, which lift at midnight. Default: `usd: 100`."""
    routes: Section[Routes] = {}
    """What to do in each situation, where it differs from the usual route."""
    steps: Annotated[Many[Step], AfterValidator(_in_order)] = Field(min_length=1)
    """The steps, in order."""

    @model_validator(mode="before")
    @classmethod
    def _one_place_to_work(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("repository") and keys.get("workspace"):
            raise ValueError("goal steps work in a `repository` or in a `workspace`; remove one")
        return keys

    @field_validator("watch")
    @classmethod
    def _distinct(cls, watches: list[Watch]) -> list[Watch]:
        for index, watch in enumerate(watches):
            if watch.id in (SCHEDULE, START, *(earlier.id for earlier in watches[:index])):
                raise OrderError(index, f"the signal name {watch.id!r} is taken; rename this watch")
        return watches

    def route(self, step: Step, situation: str) -> str:
        asked = {} if step.ask is None else {"outward": "ask" if step.ask else "act"}
        return route_for(situation, step.routes, asked, self.routes)

    @property
    def watches(self) -> list[Watch]:
        """With one for the files of each wait, named by their pattern."""
        patterns = dict.fromkeys(step.wait.files for step in self.steps if step.wait and step.wait.files)
        return [*self.watch, *(Watch(id=pattern, files=pattern) for pattern in patterns)]

    def settle_of(self, name: str, wait: Wait | None = None) -> float:
        """How long a signal with this name must have been still before it acts."""
        if wait and wait.settle is not None:
            return wait.settle
        return next((watch.settle for watch in self.watches if watch.id == name and (watch.files or watch.changed)), 0)


def load_spec(file: Path) -> LoopSpec:
    spec = load_model(file, LoopSpec, body="goal")
    paths = [("goal", step.goal) for step in spec.steps] + [("workspace", spec.workspace)]
    for key, name in [*paths, ("repository", spec.repository)]:
        is_there = os.path.isfile if key == "goal" else os.path.isdir
        if name and not is_there(file.parent / expand_home(name)):
            text = read_text(file)
            line = next((n for n, words in enumerate(text.split("\n"), 1) if key in words and name in words), 1)
            cause = f"`{key}`: there is no {'file' if key == 'goal' else 'folder'} {name}"
            raise InputError(located(str(file), text, line, f"{cause}; write its path from the loop file's folder"))
    return spec


def format_span(seconds: float) -> str:
    size, unit = next(((n, u) for n, u in ((86400, "d"), (3600, "h"), (60, "m")) if seconds % n == 0), (1, "s"))
    return f"{seconds / size:g}{unit}"
