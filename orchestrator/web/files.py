"""Show the files of questions and cycles whole. They come from models and users, so nothing in them is active."""

import base64
import posixpath
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from nextleg.orchestrator.api.attachments import MARKDOWN, Attachment, attachments_of, outputs_of, wording_of
from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.handoff.markdown import visible
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import Approval
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

Listing = dict[int, Attachment]
"""Files that are shown together, each by the key in its address."""


class Opened(NamedTuple):
    size: int = 0
    text: str | None = None
    drawn: Markup | None = None
    picture: str | None = None
    fault: str = ""


class Files:
    def __init__(self, ledger: Ledger, home: Path, url: str | None) -> None:
        """`url` is that of the run's page. A report has none, and holds its pictures."""
        self._ledger, self._home, self._url = ledger, home, url

    def wording(self, question: Question) -> str:
        return wording_of(self._ledger, question)

    def of(self, question: Question) -> Listing:
        return _listing(question.id, attachments_of(self._ledger, self._home, question))

    def approved(self, question: Question) -> Listing:
        """Return the files of a question that is settled. Only a loop's approval keeps them as they were."""
        return self.of(question) if self._ledger.get(Approval, question.id) else {}

    @cached_property
    def outputs(self) -> Listing:
        return _listing("outputs", outputs_of(self._ledger, self._home))

    def beside(self, key: int) -> Listing:
        """Return the listing that has this key. An address is only ever looked up, so it can name no other file."""
        for question, answer in reversed(RunSnapshot(self._ledger).exchanges):
            if key in (listing := self.approved(question) if answer else self.of(question)):
                return listing
        return self.outputs if key in self.outputs else {}

    def open(self, key: int, listing: Listing) -> Opened:
        if not (file := listing.get(key)):
            return Opened(fault="This file has changed, or is gone.")
        try:
            content = file.read()
        except InputError as error:
            return Opened(fault=str(error))
        try:
            text = visible(decode(content, file.name))
        except InputError:
            text = None
        drawn = self._draw(text, file.name, listing) if text and file.is_markdown else None
        return Opened(len(content), text, drawn, self._source(key, file))

    def _source(self, key: int, file: Attachment) -> str | None:
        if not file.picture_type:
            return None
        if self._url:
            return f"{self._url}/download/{key}"
        try:
            return f"data:{file.picture_type};base64,{base64.b64encode(file.read()).decode()}"
        except InputError:
            return None

    def _draw(self, text: str, name: str, listing: Listing) -> Markup:
        """Draw Markdown. A link becomes its words and its address, and a picture loads only from the listing."""
        keys, addresses = {file.name: key for key, file in listing.items()}, []

        def link_open(tokens: Sequence[Token], at: int, *_: Any) -> str:
            addresses.append("" if tokens[at].markup == "autolink" else str(tokens[at].attrs["href"]))
            return "<u>"

        def link_close(*_: Any) -> str:
            return f"</u> <code>&lt;{escape(address)}&gt;</code>" if (address := addresses.pop()) else "</u>"

        def image(tokens: Sequence[Token], at: int, *_: Any) -> str:
            address, words = str(tokens[at].attrs["src"]), tokens[at].content
            key = keys.get(posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(address))))
            if key is not None and (source := self._source(key, listing[key])):
                return f'<img src="{escape(source)}" alt="{escape(words)}">'
            return f'<span class="warn">[Picture not loaded: {escape(words)} <code>{escape(address)}</code>]</span>'

        renderer, tokens = RendererHTML(), MARKDOWN.parse(text)
        renderer.rules |= {"link_open": link_open, "link_close": link_close, "image": image}  # type: ignore[dict-item]
        for token in tokens:
            token.attrs.pop("style", None)  # A column's alignment, which the content policy would refuse.
        return Markup(visible(renderer.render(tokens, MARKDOWN.options, {})))


def _listing(name: str, files: list[Attachment]) -> Listing:
    return {int(digest(name, file.name, file.version), 16): file for file in files}
