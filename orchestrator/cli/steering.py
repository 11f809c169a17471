"""`answer`, `tell`, `pause`, `cancel`, `amend` and `rewind`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api import control
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.questions import OPTIONS
from nextleg.orchestrator.contract.states import LIVE

from .flags import RunId
from .lines import status_text
from .output import Json, show

Run = Annotated[str, Parameter(help="A run's id, or a unique prefix.")]


def answer(
    run: Run,
    choice: Annotated[str, Parameter(help="One of the question's choices, or your words if it has none.")] = "",
    text: Annotated[str, Parameter(help="Your own words, for the plan and the next round.")] = "",
    /,
    *,
    question: Annotated[str | None, Parameter(help="Answer only if this is still the open question.")] = None,
    as_json: Json = False,
) -> int:
    # A choice alone is for the newest run.
    status = control.answer(run if choice else None, choice or _as_choice(run), text, question=question)
    more = status_text(status) if status.question else f"Next: {status.next}" if status.next else ""
    show(status.model_dump(), f"Recorded.\n{more}".strip(), as_json)
    return 0


def _as_choice(word: str) -> str:
    """Refuse a single word that is no choice, since it may be a run's id. Several words never are."""
    if len(word.split()) < 2 and not any(word in options for options in OPTIONS.values()):
        raise InputError(f"Give a run and a choice, as in: nextleg answer {word} accept")
    return word


def tell(
    run: Run,
    text: Annotated[str, Parameter(help="The hint.", allow_leading_hyphen=True)] = "",
    /,
    *,
    as_json: Json = False,
) -> int:
    # Several words alone are for the newest run.
    status = control.tell(None, run) if " " in run and not text else control.tell(run, text)
    more = "The next call to an agent gets it." if status.state in LIVE else f"Next: {status.next}"
    show(status.model_dump(), f"Recorded.\n{more}", as_json)
    return 0


def pause(run: RunId = None, /, *, as_json: Json = False) -> int:
    status = control.pause(run)
    going = f"Run {status.run} is pausing. Go on with: nextleg resume {status.run}"
    show(
        status.model_dump(), going if status.state in LIVE else f"Run {status.run} is already {status.state}.", as_json
    )
    return 0


def cancel(run: RunId = None, /, *, as_json: Json = False) -> int:
    status = control.cancel(run)
    state = "being cancelled" if status.state in LIVE else status.state
    has_work = status.branch and any(checkpoint.state == "passed" for checkpoint in status.checkpoints)
    kept = f" Accepted work stays on {status.branch}." if has_work else ""
    if status.branch_fault:
        kept = f" But {status.branch_fault}"
    if status.branch and any(checkpoint.state == "active" for checkpoint in status.checkpoints):
        kept += f"\nFor its unfinished work: nextleg diff {status.run} --attempt"
    show(status.model_dump(), f"Run {status.run} is {state}.{kept}", as_json)
    return 0


def amend(run: Run, goal: Annotated[Path, Parameter(help="The new goal file.")], /, *, as_json: Json = False) -> int:
    from nextleg.orchestrator.api import amend as amending

    change = amending.amend(run, goal)
    facts = {name: getattr(change, name) for name in ("changed", "reopened", "added", "removed", "kept")}
    lines = [f"{name:9} {', '.join(names)}" for name, names in facts.items() if names]
    lines += ["The planner will revise the checkpoints that this touches."] if change.replan else []
    lines += [f"No longer a final check: {label}" for label in change.dropped_checks]
    lines.append(
        "The run takes this in before its next step." if change.pending else f"Next: nextleg resume {change.run}"
    )
    text = "\n".join(lines) if change.changed else "The goal is the same."
    show({**control.status(change.run).model_dump(), **change.model_dump()}, text, as_json)
    return 0


def rewind(
    run: Run,
    checkpoint: Annotated[str, Parameter(help="The last checkpoint to keep.")],
    /,
    *,
    as_json: Json = False,
) -> int:
    from nextleg.orchestrator.api import amend as amending

    status = amending.rewind(run, checkpoint)
    show(status.model_dump(), status_text(status), as_json)
    return 0
