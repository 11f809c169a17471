"""Carry out what the page's buttons ask for."""

from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import ValidationError

from nextleg.orchestrator.api import amend as amending
from nextleg.orchestrator.api import apply as applying
from nextleg.orchestrator.api import control, pull_request
from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.api.run import resume_in_background
from nextleg.orchestrator.config.goal_file import dump_goal, parse_goal
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.ledger.activity import Configured, Started
from nextleg.orchestrator.ledger.status import used_of
from nextleg.orchestrator.sandbox.lending import lent_by

from .experiment_view import overrule

Form = Mapping[str, str]
LIMIT_LABELS = {"rounds": "Total rounds", "minutes": "Total minutes", "usd": "Total dollars", "tokens": "Total tokens"}


def _words(form: Form, required: bool = True) -> str:
    """Return what was typed. An empty box is refused here, since the API's remedy is for a terminal."""
    if not (words := form.get("text", "").replace("\r\n", "\n").strip()) and required:
        raise InputError("The box is empty. Write something in it first.")
    return words


def _start_of(run: str, home: Path) -> Started:
    with control.open_run(run, home=home) as ledger:
        return ledger.latest(Started)


def answer(run: str, form: Form, home: Path) -> None:
    words = _words(form, required=form.get("choice") == "answer")
    status = control.answer(run, form.get("choice", ""), words, question=form.get("question", ""), home=home)
    if (
        "resume" in form
        and _start_of(run, home).what == "goal"
        and status.state == "needs-input"
        and not status.question
    ):
        resume_in_background(run, home=home)


def resume(run: str, form: Form, home: Path) -> None:
    """Resume with the totals in the form, each of which must leave something to spend."""
    typed = {name: form[name].strip() for name in LIMIT_LABELS if form.get(name, "").strip()}
    try:
        totals = Budget.model_validate(typed).model_dump(exclude_none=True)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        number = "a whole number" if name in ("rounds", "tokens") else "a number"
        raise InputError(f'{LIMIT_LABELS[name]} cannot be "{typed[name]}". Give {number} above 0.') from None
    status = control.status(run, home=home)
    if form.get("state", status.state) != status.state:  # Resuming a cycle that has since blocked may repeat an action.
        raise InputError("The run has moved on since this page was drawn. Look at it again.")
    used = used_of(status)
    for name in (name for name, total in totals.items() if total <= used[name]):
        spent = f"{used[name]:,.2f}".removesuffix(".00")
        raise InputError(f"{LIMIT_LABELS[name]} must be above {spent}, which the run has used. The total includes it.")
    resume_in_background(run, [f"--{name}={text}" for name, text in typed.items()], home=home)


def tell(run: str, form: Form, home: Path) -> None:
    status = control.tell(run, _words(form), home=home)
    if "resume" in form and status.state not in LIVE:
        resume_in_background(run, home=home)


def amend(run: str, form: Form, home: Path) -> None:
    """Amend a contract, unless that would lend the sandbox more, which takes a terminal."""
    old, new = control.goal(run, home=home), parse_goal(form.get("text", "").encode(), "contract")
    remedy = f"Edit what `nextleg goal {run}` prints, and pass it to `nextleg amend`."
    if old.hidden_checks:
        raise InputError(f"This would drop the run's hidden checks. {remedy}")
    root = Path(_start_of(run, home).folder)
    new_paths = set(lent_by(new, root, new)) - set(lent_by(old, root, old))
    added = [name for key in ("read", "env", "carry") for name in getattr(new, key) if name not in getattr(old, key)]
    # The ledger would put the secret itself in place of its mark.
    if new_paths or added or new.network > old.network or "[secret:" in dump_goal(new):
        raise InputError(f"The page lends no new path, variable, carried file, secret or network. {remedy}")
    amending.amend(run, new, home=home)


def follow(run: str, form: Form, home: Path) -> str:
    """Start a follow-up with this run's agents and options. Returns its id."""
    with control.open_run(run, home=home, what="goal") as ledger:
        options, repository = ledger.latest(Configured).options, ledger.latest(Started).folder
    request, flags = _words(form), dict(options.but(record=None))
    started = api.run(request, from_run=run, repository=repository, home=home, drive=False, **flags)
    return resume_in_background(started.run, home=home).run


def apply(run: str, form: Form, home: Path) -> None:
    applying.apply(run, repository=_start_of(run, home).folder, home=home)


def pr(run: str, form: Form, home: Path) -> None:
    pull_request.pr(run, draft="draft" in form, repository=_start_of(run, home).folder, home=home)


def pause(run: str, form: Form, home: Path) -> None:
    control.pause(run, home=home)


def cancel(run: str, form: Form, home: Path) -> None:
    control.cancel(run, home=home)


ACTIONS: dict[str, Callable[[str, Form, Path], str | None]] = {
    act.__name__: act for act in (answer, tell, amend, follow, resume, apply, pr, pause, cancel, overrule)
}
"""An action that starts another run returns its id, and the page goes there."""
