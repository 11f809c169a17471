"""The git attributes that say how a file is stored, fixed at the base so that no edit to `.gitattributes` moves them.

They go into the store's `info/attributes`, which overrules every `.gitattributes` in a checkout.
"""

import re
from collections.abc import Iterable, Iterator

_CONVERSIONS = ("filter", "ident", "working-tree-encoding")
# The work may not choose a program to run, hide a file's lines from the diff, or make git give up.
_NONE = "!filter !ident !working-tree-encoding !diff !merge"
_RULE = re.compile(r'\s*("(?:\\.|[^"\\])*"|[^\s#]\S*)\s+(.*)')
_MACRO = "[attr]"


def fixed_attributes(files: Iterable[tuple[str, str]], submodules: Iterable[str]) -> str:
    """Merge the conversions of attributes files into one. Each is a folder and its text, the weakest first."""
    rules = [(folder, *rule) for folder, text in files for rule in _rules(text)]
    # Git takes no macro from a subfolder.
    rules = [rule for rule in rules if not (rule[0] and rule[1].startswith(_MACRO))]
    wanted = {*_CONVERSIONS, *(pattern.removeprefix(_MACRO) for _, pattern, _ in rules if pattern.startswith(_MACRO))}
    lines = [f"* {_NONE}"]
    for folder, pattern, attributes in rules:
        kept = [word for word in attributes if word.lstrip("-!").partition("=")[0] in wanted]
        if any(word.startswith("filter=") for word in kept):
            kept += ["-text", "-merge"]  # Either would garble what the filter has stored.
        if kept or pattern.startswith(_MACRO):
            lines.append(" ".join([_from_the_top(folder, pattern), *kept]))
    lines += [f"{_from_the_top(path, '**')} {_NONE}" for path in submodules]
    return "".join(f"{line}\n" for line in lines)


def _rules(text: str) -> Iterator[tuple[str, list[str]]]:
    for line in text.removeprefix("\ufeff").split("\n"):
        if (rule := _RULE.match(line)) and not rule[1].startswith(("!", '"!')):  # Git ignores a negative pattern.
            yield rule[1], rule[2].split()


def _from_the_top(folder: str, pattern: str) -> str:
    """Rewrite a pattern of the `.gitattributes` in `folder`, so that it means the same in the top folder."""
    if not folder:
        return pattern
    inner = pattern[1:-1] if pattern.startswith('"') else _quoted(pattern)
    anywhere = "" if "/" in inner.removesuffix("/") else "**/"
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", folder)
    return f'"/{_quoted(literal)}/{anywhere}{inner.removeprefix("/")}"'


def _quoted(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
