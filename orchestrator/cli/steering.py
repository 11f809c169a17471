"""`question`, `answer`, `tell`, `pause`, `cancel`, `amend` and `rewind`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from rich.console import Console
from rich.markdown import Markdown

from nextleg.orchestrator.api import control
from nextleg.orchestrator.api.attachments import MARKDOWN, Attachment, attachments_of, origin_of, wording_of
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.questions import OPTIONS
from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.handoff.markdown import visible
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.status import status_of

from .flags import RunId
from .lines import question_lines, status_text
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


def question(run: RunId = None, /, *, as_json: Json = False) -> int:
    with open_run(run) as ledger:
        status = status_of(ledger)
        if not (asked := status.to_answer):
            raise InputError(f"Run {ledger.run} has no open question. See `nextleg status {ledger.run}`.")
        files = attachments_of(ledger, state_home(), asked)
        entries = [_entry(file, ledger.run) for file in files]
        lines = question_lines(asked.but(text=wording_of(ledger, asked)))
        lines += [f"  Also about: {path}" for path in asked.paths if path not in asked.text]
        asker, own = origin_of(ledger, asked)
        if own.traits.is_about_work and asker.latest(Started).what == "goal":
            lines.append(f"  The work: nextleg diff {asker.run}{' --attempt' * bool(own.checkpoint)}")
    show({"run": status.run, "question": asked.model_dump(), "files": entries}, visible("\n".join(lines)), as_json)
    if not as_json:
        for file, entry in zip(files, entries, strict=True):
            print(visible(f"\n==> {file.name} <=="))
            _print(visible(entry["note"] or entry["text"]), file.is_markdown and not entry["note"])
        print(f"\nNext: {status.next}")
    return 0


def _entry(file: Attachment, run: str) -> dict[str, Any]:
    """Describe a file by its text or, if it has none, by a note that says how to open it."""
    entry = {"name": file.name, "path": file.path and str(file.path), "text": None, "note": ""}
    try:
        content = file.read()
    except InputError as error:
        return entry | {"note": str(error)}
    try:
        return entry | {"text": decode(content, file.name)}
    except InputError:
        what = f"{'A picture' if file.picture_type else 'Not text'}, {len(content):,} bytes."
        ways = [*([file.path.as_uri()] if file.path else []), f"`nextleg serve {run}`"]
        return entry | {"note": f"{what} Open it with {' or '.join(ways)}"}


def _print(text: str, is_markdown: bool) -> None:
    tokens = MARKDOWN.parse(text) if is_markdown and sys.stdout.isatty() else []
    # Drawing would cut a table's long cells, and leave out where a picture comes from.
    if tokens and "![" not in text and not any(token.type == "table_open" for token in tokens):
        drawn = Markdown("", hyperlinks=False)  # So each link's address is shown.
        drawn.parsed = tokens  # Its own parser would drop HTML unseen.
        Console().print(drawn)
    else:
        print(text.rstrip("\n"))
