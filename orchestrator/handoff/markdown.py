"""Escape anyone's text for Markdown so that it stays text, and still reads well as a plain file."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt

from nextleg.orchestrator.contract.text import clip, fenced, one_line, plural

_CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`)"
# What would become a tag, a link or an image, or would undo the escape of one.
_LINKS = r"<(?=[A-Za-z/!?])|\](?=[(:\[])|\\(?=[<\]\\`])|`"
_ACTIVE = re.compile(rf"{_CODE_SPAN}|(?P<active>{_LINKS})")
# Within a line, also what would become emphasis, a struck-out passage or an entity, and what would start a block.
_ACTIVE_IN_LINE = re.compile(
    rf"{_CODE_SPAN}|(?P<active>{_LINKS}|\\(?=[*_~&])|\*(?=.*\*)|(?<![^\W_])_(?=.*_)|~(?=~)|&(?=#?\w+;)"
    r"|^[#>]|^[-+*=](?=[-= ]|$))"
)
# In a pull request, @name would notify someone and "fixes #1" would close an issue.
_REFERENCE = re.compile(rf"{_CODE_SPAN}|(?P<active>@(?=\w)|#(?=\d))")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\r(?=\n)")
# Characters that would not be seen, would reorder the text around them, or cannot be encoded.
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Drop colour codes, and spell out the characters that would not be seen."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], _COLOURS.sub("", text))


def _escape(text: str, marks: re.Pattern[str] = _ACTIVE) -> str:
    return marks.sub(lambda match: f"\\{match[0]}" if match["active"] else match[0], text)


def inline(text: str) -> str:
    """Make one line that cannot start a heading or a block of its own. Only its code spans keep their meaning."""
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", _escape(" ".join(text.split()), _ACTIVE_IN_LINE))


def for_pull_request(text: str) -> str:
    """Escape as `inline` does, and put an invisible word joiner in each reference to a person or an issue."""
    return _REFERENCE.sub(lambda match: f"{match[0]}\u2060" if match["active"] else match[0], inline(visible(text)))


def cell(text: str) -> str:
    # A table is split into cells before code spans are read, so a backslash could undo the escape of a bar.
    return for_pull_request(text.replace("\\|", "\\ |")).replace("|", "\\|")


def paragraphs(text: str) -> str:
    """Escape text for a pull request, and keep its lines and its bullets."""
    return re.sub(r"^( *- )?(.*)", lambda line: (line[1] or "") + for_pull_request(line[2]), text, flags=re.M)


def code(text: str) -> str:
    flat = text.strip().replace("\n", " ⏎ ")
    ticks = "`" * (1 + max((len(run) for run in re.findall("`+", flat)), default=0))
    return f"{ticks} {flat} {ticks}" if "`" in flat else f"`{flat}`"


def block(text: str) -> str:
    """Keep paragraphs, lists and code as written, and move headings below those of the page."""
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


FILTERS: dict[str, Callable[..., str]] = {"words": for_pull_request} | {
    each.__name__: each for each in (block, cell, clip, code, fenced, inline, one_line, paragraphs, plural)
}
