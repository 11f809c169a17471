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
from nextleg.orchestrator.contract.text import digest, duration
from nextleg.orchestrator.handoff import markdown
from nextleg.orchestrator.handoff.files import TEMPLATES

_FOLDER = Path(__file__).with_name("templates")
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
        loader=FileSystemLoader([_FOLDER, TEMPLATES]),
        autoescape=select_autoescape(["html"]),
        finalize=lambda value: markdown.visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"asset": asset, "policy": policy, "LIVE": LIVE}
    templates.filters |= {"prose": _prose, "clock": _clock, "sentence": _sentence}
    templates.filters |= markdown.FILTERS | {"digest": digest, "duration": duration}
    templates.filters |= {"basename": lambda path: Path(path).name}
    return templates


def _prose(text: str) -> Markup:
    """Escape text for HTML. Backticks are the only markup that is kept."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(markdown.visible(text)))))


def _clock(seconds: float) -> str:
    return time.strftime("%b %d, %H:%M", time.localtime(seconds))


def _sentence(text: str) -> str:
    """End with a full stop, and capitalise a common first word. Another may be a checkpoint's id or a path."""
    text = re.sub(
        r"^(the|its?|an?|paused|cancelled|only|no|every)\b(?= )", lambda found: found[0].capitalize(), text.strip()
    )
    return text + "." * text[-1:].isalnum()
