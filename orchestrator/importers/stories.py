"""Read Ralph's prd.json, feature_list.json and task-master's tasks.json, under whatever keys their author chose."""

import re
from collections.abc import Iterator
from typing import Any

from nextleg.orchestrator.config.parsing import LineError, Parsed, Place
from nextleg.orchestrator.contract.text import listed, one_line

from .commands import in_prose, is_check
from .ordering import ImportedStep
from .plan import ImportedPlan, bullets, paragraphs

# Keys, in lower case and without separators.
_STORIES = ("userstories", "stories")
_LISTS = (*_STORIES, "features", "featurelist", "tasks", "items", "epics", "phases", "milestones", "categories")
_ID = ("id", "storyid", "featureid", "taskid", "key", "number")
_TITLE = ("title", "name", "feature", "summary", "story", "task", "description", "desc")
_CRITERIA = ("acceptancecriteria", "acceptance", "criteria", "steps", "teststeps", "verificationsteps", "donewhen")
_SUBTASKS, _TEST_STRATEGY = "subtasks", "teststrategy"
_PROOF = ("verification", "verify", "validation", "tests", "test", "checks", "successcriteria", "definitionofdone")
_COMMANDS = re.compile(r"(test|verify|verification|validation|check|lint|typecheck|build)(command|cmd)s?")
_AFTER = ("dependson", "dependencies", "depends", "deps", "blockedby", "requires", "after", "prerequisites")
_TICK = ("passes", "passed", "passing", "done", "completed", "complete", "implemented", "status", "state")
_DONE = re.compile(r"\W*(true|yes|1|done|completed?|pass(es|ed|ing)?|implemented|verified|finished|closed|✅)\W*", re.I)
_DROPPED = re.compile(r"\W*(cancell?ed|deferred|postponed|dropped|obsolete|won.?t.?(do|fix))\W*", re.I)
_BOOKKEEPING = re.compile(
    r"priority|reviewed|.*complet.*|(created|updated|started|verified|tested)(at|on|by)?|attempts|assignee|parent(task)?id"
)
_NON_GOALS = ("nongoals", "outofscope", "excluded", "exclusions")
# A rule about keeping the list itself is for the tool that reads the list.
_ABOUT_THE_LIST = re.compile(
    r"feature.?list|prd\.json|this (file|list)|in.progress|at a time|per session"
    r"|(?<![a-z])(passes|status)[`'\"]? ?(:|=|field|to)"
    r"|(mark|set|remove|edit|delete|reorder)\w* (\w+ ){0,2}(features?|stor(y|ies))\b",
    re.I,
)
_GATES = ("qualitygates", "validationcommands")


def read_stories(file: Parsed, current_tag: str = "master") -> ImportedPlan:
    """`current_tag` chooses among the separate lists of a task-master file."""
    tags = [name for name, value in _keys(file.value).items() if _is_tag(value)]
    tag = next((name for name in (current_tag, "master", *tags) if name in tags), None)
    content = file.value[tag] if tag else file.value
    top = _fields(content)
    found = list(_stories(file, content, (tag,) if tag else (), "", named=False))
    if not found:
        raise LineError(
            file.lines[()], "this holds no stories or features; list them under `userStories` or `features`"
        )
    is_ralph = "branchname" in top or any(key in top for key in _STORIES)
    is_task_master = bool(tag) or any(_TEST_STRATEGY in _fields(story) for _, _, story in found)
    noun = "story" if is_ralph else "task" if is_task_master else "feature"
    steps = [_step(story, line, key or f"{noun}-{n}") for n, (key, line, story) in enumerate(found, 1)]
    rules, settings = _rules(top)
    notes = [f"Left out, as settings of the list and no rules for the work: {listed(settings, 6)}."] * bool(settings)
    if others := [name for name in tags if name != tag]:
        notes.append(
            f"Only the tag {tag} is read, not {listed(others, 20)}. `task-master use-tag NAME` chooses another."
        )
    ranks = [_rank(story) for _, _, story in found]
    if is_ralph and None not in ranks:
        ranked = [steps[index] for index in sorted(range(len(steps)), key=lambda index: ranks[index] or 0)]
        notes += ["The stories are in order of priority, as Ralph takes them."] * (ranked != steps)
        steps = ranked
    about = {**_fields(top.get("metadata")), **_fields(top.get("project")), **top}
    name = _text(about, ("project", "projectname", "name", "title", "feature"))
    purpose = _text(about, ("description", "overview", "summary", "goal", "objective"))
    purpose = "" if purpose == f"Tasks for {tag} context" else purpose  # What task-master writes by itself.
    fallback = f"Every {noun} of the plan works as its criteria say."
    commands, prose = _proof(top)
    return ImportedPlan(
        format={"story": "Ralph PRD", "task": "task-master list", "feature": "feature list"}[noun],
        outcome=paragraphs(
            ": ".join(filter(None, (name, purpose or fallback))), bullets("Goals:", _all(top, ["goals"]))
        ),
        steps=steps,
        non_goals=_all(about, _NON_GOALS),
        rules=[*rules, *(gate for gate in _all(top, _GATES) if not is_check(gate))],
        criteria=[*_all(top, _CRITERIA[:3]), *prose],
        commands=commands,
        gates=[gate for gate in _all(top, _GATES) if is_check(gate)],
        mentioned=[command for step in steps for command in in_prose(step.text)],
        is_certain=bool({*top} & {*_LISTS}) or any({*_fields(story)} & {*_TICK} for _, _, story in found),
        notes=notes,
    )


def _is_tag(value: Any) -> bool:
    """Tell a list of task-master, which numbers its tasks by itself, from a group of a larger plan."""
    tasks = _children(_keys(value).get("tasks"))
    is_marked = "metadata" in _keys(value) or any({_TEST_STRATEGY, _SUBTASKS} & set(_fields(task)) for task in tasks)
    return is_marked and set(value) - {"metadata"} == {"tasks"}


def _rules(top: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Split the rules for the work from the list's own settings, which a mapping under `rules` holds."""
    settings = _keys(top.get("rules"))
    texts = _all(top, ["constraints"] if settings else ["constraints", "rules"])
    rules = [text for text in texts if not _ABOUT_THE_LIST.search(text)]
    return rules, [*settings, *(one_line(text, 60) for text in texts if text not in rules)]


def _plain(key: str) -> str:
    return re.sub(r"[-_ ]", "", key.lower())


def _keys(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _fields(value: Any) -> dict[str, Any]:
    return {_plain(key): inner for key, inner in _keys(value).items()}


def _children(value: Any) -> list[Any]:
    return value if isinstance(value, list) else list(_keys(value).values())


def _words(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def _text(fields: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((text for name in names if (text := _words(fields.get(name)))), "")


def _all(fields: dict[str, Any], names: tuple[str, ...] | list[str]) -> list[str]:
    return [text for name in names if name in fields for text in _texts(fields[name])]


def _texts(value: Any) -> list[str]:
    """Turn a string, a list, or a list of small objects into one text for each entry."""
    if isinstance(value, list):
        return [text for item in value if (text := "; ".join(_texts(item)))]
    if isinstance(value, dict):
        parts = {key: "; ".join(_texts(inner)) for key, inner in value.items() if _plain(key) not in _TICK}
        return [text if _plain(key) in (*_TITLE, "text") else f"{key}: {text}" for key, text in parts.items() if text]
    return [_words(value)] if _words(value) else []


def _stories(file: Parsed, value: Any, place: Place, key: str, *, named: bool) -> Iterator[tuple[str, int, Any]]:
    """Yield each story's key, line and value. `named` says that a key above it promises stories."""
    fields = _fields(value)
    inner = {name: child for name, child in _keys(value).items() if _children(child)}
    lists = [name for name in inner if _plain(name) in _LISTS]
    groups = [name for name in lists if any(map(_children, _children(inner[name])))]
    has_criteria = any(name in fields for name in (*_CRITERIA, "passes"))
    is_marked = has_criteria or any(name in fields for name in _TICK)
    if (groups and not has_criteria) or (lists and not (named or key or is_marked)):
        for name in groups or lists:
            yield from _stories(file, inner[name], (*place, name), "", named=True)
    elif (_text(fields, _TITLE) and (named or is_marked)) or has_criteria:
        yield key, file.lines[place], value
    elif isinstance(value, dict):
        if named and not inner and fields:
            raise LineError(file.lines[place], "this entry has no title or description; give it one")
        for name, child in inner.items():
            yield from _stories(file, child, (*place, name), name if _keys(child) else "", named=named)
    else:
        for index, item in enumerate(_children(value)):
            if named and _words(item):
                yield "", file.lines[*place, index], item
            else:
                yield from _stories(file, item, (*place, index), "", named=named)


def _rank(story: Any) -> float | None:
    found = re.fullmatch(r"[Pp]?(\d+(\.\d+)?)", _text(_fields(story), ("priority",)))
    return float(found[1]) if found else None


def _proof(fields: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the commands, and the prose, that say how something is verified."""
    declared = _all(fields, [name for name in fields if _COMMANDS.fullmatch(name)])
    either = [text for text in _all(fields, _PROOF) if text not in ("true", "false")]
    commands = [text for text in either if is_check(text) and not re.search(r"\b(pass|succeed|should|exit)", text)]
    return [*declared, *commands], [text for text in either if text not in commands]


def _step(story: Any, line: int, fallback_id: str) -> ImportedStep:
    fields = _fields(story)
    name = _text(fields, _ID) or fallback_id
    title = _text(fields, _TITLE) or _words(story) or name
    commands, prose = _proof(fields)
    criteria = [*_all(fields, [*_CRITERIA, _TEST_STRATEGY]), *prose]
    known = {*_ID, *_TITLE, *_CRITERIA, *_PROOF, *_AFTER, *_TICK, _TEST_STRATEGY, _SUBTASKS}
    parts = [part for each in _children(fields.get(_SUBTASKS)) if not (part := _step(each, line, "")).dropped]
    subtasks = bullets("Subtasks:", (paragraphs(part.title, part.text) for part in parts))
    rest = [
        f"{key}: {texts[0]}" if len(texts) == 1 else bullets(f"{key}:", texts)
        for key, value in _keys(story).items()
        if _plain(key) not in known and not (_BOOKKEEPING.fullmatch(_plain(key)) or _COMMANDS.fullmatch(_plain(key)))
        if (texts := _texts(value))
    ]
    described = [text for text in _all(fields, _TITLE) if text != title]
    return ImportedStep(
        id=name,
        line=line,
        title=title,
        text=paragraphs(*described, bullets("Acceptance criteria:", criteria), *rest, subtasks),
        criteria=criteria,
        commands=commands,
        after=_after(fields),
        ticked=bool(_DONE.fullmatch(_text(fields, _TICK))),
        dropped=any(map(_DROPPED.fullmatch, _all(fields, _TICK))),
    )


def _after(fields: dict[str, Any]) -> list[str] | None:
    values = [fields[name] for name in _AFTER if fields.get(name) is not None]
    lists = [
        value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
        for value in values
    ]
    names = [_text(_fields(entry), _ID) or _words(entry) for entries in lists for entry in entries]
    return [name for name in names if name.lower() not in ("", "none", "-", "n/a")] if values else None
