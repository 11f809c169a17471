"""A check: one piece of outside evidence that a goal asks for."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from .fields import Figure, Many, Seconds, Text
from .model import Strict
from .text import digest

CheckKind = Literal["run", "file", "url", "human"]

_KEYS_OF_KIND: dict[CheckKind, set[str]] = {
    "run": {"fast", "junit", "allow_failing", "at_most", "at_least"},
    "file": {"contains"},
    "url": {"serve", "contains", "screenshot", "at_most"},
    "human": set(),
}


class Check(Strict):
    """Has exactly one of `run`, `file`, `url` and `human`. A plain string is a `run`."""

    run: Text | None = None
    """A shell command that must exit 0."""
    file: Text | None = None
    """A file that must exist."""
    url: Text | None = None
    """An address that must answer."""
    human: Text | None = None
    """A question for a person."""
    contains: Text | None = None
    """Text that the file or the page must hold."""
    serve: Text | None = None
    """A command that serves `url` while the check runs."""
    screenshot: Text | None = None
    """A reference image for `url`. The figure is the share of pixels that differ."""
    at_most: Figure | None = None
    """Upper bound on the last number printed."""
    at_least: Figure | None = None
    """Lower bound on the last number printed."""
    fast: Text | None = None
    """A quick sample that must pass before `run` is tried."""
    junit: Text | None = None
    """Where the command writes its JUnit XML report."""
    allow_failing: Literal["base"] | Many[Text] = []
    """Tests that may fail: their ids, or `base` for those that already failed."""
    retries: int = Field(default=0, ge=0, le=10)
    """Further tries after a failure, up to 10. A late pass is recorded as flaky."""
    timeout: Seconds = 600
    """Seconds, or a time such as 5m."""
    known_gap: bool = False
    """May fail. Its figure is recorded, and may not get worse."""
    hidden: bool = False
    """Kept from every agent, from the handoff files and from git."""

    @model_validator(mode="before")
    @classmethod
    def _from_command(cls, value: Any) -> Any:
        return {"run": value} if isinstance(value, str) else value

    @field_validator("allow_failing")
    @classmethod
    def _names_tests(cls, tests: str | list[str]) -> str | list[str]:
        if tests in (["true"], ["false"], ["yes"], ["no"], ["*"]):
            raise ValueError("this names no test; write `base` for those that already fail, or list their ids")
        return "base" if tests == ["base"] else tests

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KEYS_OF_KIND) != 1:
            raise ValueError("a check needs exactly one of run, file, url and human; give each its own list item")
        foreign = set().union(*_KEYS_OF_KIND.values()) - _KEYS_OF_KIND[self.kind]
        if given := sorted(key for key in foreign if getattr(self, key) not in (None, [])):
            raise ValueError(f"a {self.kind} check takes no {' or '.join(given)}; remove it")
        return self

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.at_most is not None and self.at_least is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most, so this check can never pass; swap them")
        if self.url and "://" not in self.url:
            raise ValueError(f"{self.url!r} is not a whole address; start it with http:// or https://")
        if self.url and self.at_most is not None and not self.screenshot:
            raise ValueError("at_most bounds the pixels that differ from a picture; add screenshot, or remove it")
        if self.screenshot and self.at_most is not None and not 0 <= self.at_most < 1:
            raise ValueError("at_most is the share of pixels that may differ; write 0 to below 1, such as 0.01 for 1%")
        if self.human and (given := [key for key in ("hidden", "known_gap", "retries") if getattr(self, key)]):
            raise ValueError(f"a person is asked once, in the open, so a human check takes no {given[0]}; remove it")
        return self

    @property
    def kind(self) -> CheckKind:
        return next(kind for kind in _KEYS_OF_KIND if getattr(self, kind) is not None)

    @property
    def id(self) -> str:
        """The same for equal checks, wherever they are listed."""
        return digest(self.model_dump_json(exclude_defaults=True))

    @property
    def label(self) -> str:
        """The check in words. Safe to show to anyone: a hidden check gives nothing away."""
        if self.hidden:
            return "a hidden check"
        subject = self.run or self.human or (f"{self.file} exists" if self.file else f"{self.url} answers")
        terms = [
            self.contains and f"contains {self.contains!r}",
            self.screenshot and f"looks like {self.screenshot}",
            self.at_most is not None and f"at most {self.at_most:g}",
            self.at_least is not None and f"at least {self.at_least:g}",
        ]
        details = ", ".join(term for term in terms if term)
        return f"{subject} ({details})" if details else subject


def distinct(checks: list[Check]) -> list[Check]:
    return list({check.id: check for check in checks}.values())


def visible(checks: list[Check]) -> list[Check]:
    return [check for check in checks if not check.hidden]
