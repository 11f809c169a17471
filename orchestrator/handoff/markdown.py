"""Putting anyone's text into Markdown so that it stays text, and still reads well as a plain file."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt

from ..contract.text import fenced

_CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`)"
# What would become a tag, a link or an image, or would undo the escape of one.
_ACTIVE = re.compile(rf"{_CODE_SPAN}|(?P<active><(?=[A-Za-z/!?])|\](?=[(:\[])|\\(?=[<\]\\`])|`)")


def _escape(text: str) -> str:
    return _ACTIVE.sub(lambda match: f"\\{match[0]}" if match["active"] else match[0], text)


@lru_cache(maxsize=1024)
def inline(text: str) -> str:
    """One line, which cannot start a heading or a block of its own."""
    return re.sub(r"^(?=#|>|~~~)", "\\\\", _escape(" ".join(text.split())))


@lru_cache(maxsize=1024)
def code(text: str) -> str:
    flat = text.strip().replace("\n", " ⏎ ")
    ticks = "`" * (1 + max((len(run) for run in re.findall("`+", flat)), default=0))
    return f"{ticks} {flat} {ticks}" if "`" in flat else f"`{flat}`"


@lru_cache(maxsize=1024)
def block(text: str) -> str:
    """Paragraphs, lists and code as written. Headings sink below those of the page."""
    lines = text.splitlines()
    tokens = MarkdownIt().disable("html_block").parse("\n".join(lines)) if "```" in text or "~~~" in text else []
    parts, position = [], 0
    for token in tokens:
        if token.type == "fence" and token.map:
            # Fenced anew, so that it is closed and nothing around it can change where it ends.
            parts += [_prose(lines[position : token.map[0]]), fenced(token.content, re.split(r"\W", token.info)[0])]
            position = token.map[1]
    return "\n\n".join(filter(None, [*parts, _prose(lines[position:])]))


def _prose(lines: list[str]) -> str:
    text = _escape("\n".join(lines).strip("\n").rstrip()).replace("~~~", "\\~\\~\\~")
    return re.sub(r"^#{1,3}(?= )", "###", text, flags=re.M)
