"""`question`, which prints the open question with all that it is about."""

import sys
from typing import Any

from rich.console import Console
from rich.markdown import Markdown

from nextleg.orchestrator.api.attachments import MARKDOWN, Attachment, attachments_of, origin_of, wording_of
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.handoff.markdown import visible
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.status import status_of

from .flags import RunId
from .lines import question_lines
from .output import Json, show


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
