"""Carry out what the page's buttons ask for."""

from collections.abc import Callable, Mapping
from pathlib import Path

from nextleg.orchestrator.api import control, pull_request
from nextleg.orchestrator.api.run import resume_in_background
from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.ledger.activity import Started

Form = Mapping[str, str]


def answer(run: str, form: Form, home: Path) -> None:
    words = form.get("text", "").replace("\r\n", "\n").strip()
    status = control.answer(run, form.get("choice", ""), words, question=form.get("question", ""), home=home)
    with control.open_run(run, home=home) as ledger:
        is_goal = ledger.latest(Started).what == "goal"
    if "resume" in form and is_goal and status.state == "needs-input" and not status.question:
        resume_in_background(run, home=home)


def resume(run: str, form: Form, home: Path) -> None:
    flags = [f"--{name}={form[name].strip()}" for name in Limits.model_fields if form.get(name, "").strip()]
    resume_in_background(run, flags, home=home)


def pr(run: str, form: Form, home: Path) -> None:
    with control.open_run(run, home=home) as ledger:
        repository = ledger.latest(Started).folder
    pull_request.pr(run, draft="draft" in form, repository=repository, home=home)


def pause(run: str, form: Form, home: Path) -> None:
    control.pause(run, home=home)


def cancel(run: str, form: Form, home: Path) -> None:
    control.cancel(run, home=home)


ACTIONS: dict[str, Callable[[str, Form, Path], None]] = {
    act.__name__: act for act in (answer, resume, pr, pause, cancel)
}
