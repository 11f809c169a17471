"""Putting anyone's text into Markdown so that it stays text, and still reads well as a plain file."""

import re

_CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`)[^\n]+?(?<!`)(?P=ticks)(?!`)"
# What would become a tag, a link or an image, or would undo the escape of one.
_ACTIVE = re.compile(rf"{_CODE_SPAN}|(?P<active><(?=[A-Za-z/!?])|\](?=[(:\[])|\\(?=[<\]\\`])|`)")
_FENCED = re.compile(r"^(?P<fence>```+)[\w+-]*\n.*?^(?P=fence)$", re.M | re.S)


def _escape(text: str) -> str:
    return _ACTIVE.sub(lambda match: f"\\{match[0]}" if match["active"] else match[0], text)


def inline(text: str) -> str:
    """One line, which cannot start a heading or a block of its own."""
    return re.sub(r"^(?=#|>|~~~)", "\\\\", _escape(" ".join(text.split())))


def code(text: str) -> str:
    flat = text.strip().replace("\n", " ⏎ ")
    ticks = "`" * (1 + max((len(run) for run in re.findall("`+", flat)), default=0))
    return f"{ticks} {flat} {ticks}" if "`" in flat else f"`{flat}`"


def block(text: str) -> str:
    """Paragraphs, lists and code as written. Headings sink below those of the page."""
    parts, position = [], 0
    for fence in [*_FENCED.finditer(text), None]:
        prose = _escape(text[position : fence.start() if fence else None]).replace("~~~", "\\~~~")
        parts += [re.sub(r"^#{1,3}(?= )", "###", prose, flags=re.M), fence[0] if fence else ""]
        position = fence.end() if fence else position
    return "".join(parts).strip()
