"""Write the message of a checkpoint's commit, so that it can be merged as it is."""

import re
import textwrap
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePosixPath

from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.git.store import Store

_WIDTH = 72
_LONGEST_SUBJECT = 100
"""A generator's first line that is longer than this is a paragraph."""
_LONGEST_GOAL = 1500
_TYPED = re.compile(r"(feat|fix|docs|test|refactor|perf|style|build|ci|chore|revert)(\([^)]*\))?!?: ")
_CLAUSE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?](?=\s|$)|。|[;:] | [(—–]|, (?=so|which|because|with|and)\b|$")
_REPAIRS = re.compile(r"\b(fix(es|ed)?|bug|crash(es)?|no longer|regression)\b", re.I)


@lru_cache(maxsize=1)
def recent_subjects(store: Store, base: str | None) -> list[str]:
    """Read the subjects that show the repository's style."""
    return store.git("log", "-30", "--no-merges", "--format=%s", base).split("\n") if base else []


def describe(message: str, goal: str, summary: str, paths: list[str], earlier: list[str]) -> tuple[str, str]:
    """Return a subject and a body: the generator's `message` if it wrote one, or else made from the goal."""
    first, _, rest = message.strip().partition("\n")
    if 0 < len(first) <= _LONGEST_SUBJECT:
        return first.strip(), rest.strip()
    subject = subject_for(goal, paths, earlier)
    paragraphs = goal.strip().split("\n\n")
    kept = [text for text, end in zip(paragraphs, accumulate(map(len, paragraphs)), strict=True) if end < _LONGEST_GOAL]
    unsaid = [text for text in kept if text.rstrip(".").casefold() not in subject.casefold()]
    return subject, _wrapped("\n\n".join(filter(None, [*unsaid, message.strip() or summary])))


def subject_for(goal: str, paths: list[str], earlier: list[str]) -> str:
    """Make a whole subject in the style of the `earlier` ones: the goal's opening words, or else what it changes."""

    def is_usual(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(subject)) for subject in earlier) > len(earlier)

    prefix = ""
    if is_usual(_TYPED.match) and not _TYPED.match(goal):
        is_docs = bool(paths) and all(path.endswith((".md", ".rst")) for path in paths)
        prefix = "docs: " if is_docs else "fix: " if _REPAIRS.search(goal.partition("\n")[0]) else "feat: "
    subject = _opening(goal, _WIDTH - len(prefix)) or _changes(paths, _WIDTH - len(prefix))
    # A first word with other capitals or signs in it is a name, which keeps its spelling.
    if re.match(r"[A-Z][a-z]*\s", subject) and is_usual(lambda each: _TYPED.sub("", each)[:1].islower()):
        subject = subject[0].lower() + subject[1:]
    return prefix + subject + "." * is_usual(lambda each: each.endswith("."))


def _opening(goal: str, width: int) -> str:
    """Return the goal's first sentence, or as many of its clauses as fit."""
    first = goal.strip().split("\n\n")[0]
    line = re.sub(r"^(#+|\d+\.) ", "", " ".join(re.split(r"\n(?=\s*[-*] )", first)[0].split()))
    opening = ""
    for end in _CLAUSE_END.finditer(line):
        words = line[: end.start()].rstrip(":")
        is_whole = end[0] in ("", ".", "!", "?", "。")
        if len(words) > width:
            break
        if words.count("`") % 2 == 0 and words.count("(") == words.count(")") and (is_whole or words.count(" ") > 1):
            opening = words
            if is_whole:
                break
    return opening


def _changes(paths: list[str], width: int) -> str:
    names = list(dict.fromkeys(" ".join(PurePosixPath(path).name.split()) for path in paths))
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    choices = (listed, f"{names[0]} and {plural(len(paths) - 1, 'other file')}" if names else "")
    fitting = (text for text in choices if text and len(f"Update {text}") <= width)
    return f"Update {next(fitting, plural(len(paths), 'file') if paths else 'the plan')}"


def _wrapped(text: str) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(line if line[:1].isspace() else wrapper.fill(line) for line in text.split("\n"))
