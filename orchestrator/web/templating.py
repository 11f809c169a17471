"""Fill templates so that anyone's text stays text."""

import base64
import hashlib
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.contract.text import digest, duration, one_line, plural
from nextleg.orchestrator.handoff import markdown

_FOLDER = Path(__file__).with_name("templates")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)")
# Characters that would not be seen, would reorder the text around them, or cannot be encoded.
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")


def render(template: str, /, **variables: Any) -> str:
    return _templates().get_template(template).render(**variables)


@cache
def asset(name: str) -> Markup:
    return Markup((_FOLDER / name).read_text(encoding="utf-8"))


@cache
def policy(served: bool) -> str:
    """Build the content security policy: the page's own style and script, and nothing from elsewhere."""
    scripted = f"script-src {_hash('page.js')}; connect-src 'self'; img-src 'self' data:; form-action 'self'"
    rest = scripted if served else "img-src data:; form-action 'none'"
    return f"default-src 'none'; base-uri 'none'; style-src {_hash('page.css')}; {rest}"


def _hash(name: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(asset(name).encode()).digest()).decode()}'"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=select_autoescape(["html"]),
        finalize=lambda value: _visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"asset": asset, "policy": policy, "LIVE": LIVE}
    templates.filters |= {"prose": _prose, "clock": _clock, "sentence": _sentence, "words": _words, "cell": _cell}
    templates.filters |= {"code": markdown.code, "digest": digest, "duration": duration}
    templates.filters |= {"one_line": one_line, "plural": plural, "basename": lambda path: Path(path).name}
    return templates


def _visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], _COLOURS.sub("", text))


def _prose(text: str) -> Markup:
    """Escape text for HTML. Backticks are the only markup that is kept."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(_visible(text)))))


def _clock(seconds: float) -> str:
    return time.strftime("%b %d, %H:%M", time.localtime(seconds))


def _sentence(text: str) -> str:
    """End with a full stop, and capitalise a common first word. Another may be a checkpoint's id or a path."""
    text = re.sub(
        r"^(the|its?|an?|paused|cancelled|only|no|every)\b(?= )", lambda found: found[0].capitalize(), text.strip()
    )
    return text + "." * text[-1:].isalnum()


def _words(text: str) -> str:
    return markdown.for_pull_request(_visible(text))


def _cell(text: str) -> str:
    # A table is split into cells before code spans are read, so a backslash could undo the escape of a bar.
    return _words(text.replace("\\|", "\\ |")).replace("|", "\\|")
