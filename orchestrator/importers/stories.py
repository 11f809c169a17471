"""Ralph's prd.json and feature_list.json: lists of stories, under whatever names their author chose for the keys."""

import re
from collections.abc import Iterator

from ..contract.yaml_tree import LineError, Node
from .commands import in_prose, is_check
from .ordering import Step
from .plan import Plan, bullets, paragraphs

# Keys, in lower case and without separators.
_STORIES = ("userstories", "stories")
_LISTS = (*_STORIES, "features", "featurelist", "tasks", "items", "epics", "phases", "milestones", "categories")
_ID = ("id", "storyid", "featureid", "taskid", "key", "number")
_TITLE = ("title", "name", "feature", "summary", "story", "task", "description", "desc")
_CRITERIA = ("acceptancecriteria", "acceptance", "criteria", "steps", "teststeps", "verificationsteps", "donewhen")
_PROOF = ("verification", "verify", "validation", "tests", "test", "checks", "successcriteria", "definitionofdone")
_COMMANDS = re.compile(r"(test|verify|verification|validation|check|lint|typecheck|build)(command|cmd)s?")
_AFTER = ("dependson", "dependencies", "depends", "deps", "blockedby", "requires", "after", "prerequisites")
_TICK = ("passes", "passed", "passing", "done", "completed", "complete", "implemented", "status", "state")
_DONE = re.compile(r"\W*(true|yes|1|done|completed?|pass(es|ed|ing)?|implemented|verified|finished|closed|✅)\W*", re.I)
_BOOKKEEPING = re.compile(
    r"priority|reviewed|.*complet.*|(created|updated|started|verified|tested)(at|on|by)?|attempts"
)
_NON_GOALS = ("nongoals", "outofscope")
_RULES = ("constraints", "rules")
_GATES = ("qualitygates", "validationcommands")


def read_stories(tree: Node) -> Plan:
    top = _fields(tree)
    found = list(_stories(tree, "", named=False))
    if not found:
        raise LineError(tree.line, "this holds no stories or features; list them under `userStories` or `features`")
    is_ralph = "branchname" in top or any(key in top for key in _STORIES)
    steps = [_step(node, key or f"{'story' if is_ralph else 'feature'}-{n}") for n, (key, node) in enumerate(found, 1)]
    notes = []
    ranks = [_rank(node) for _, node in found]
    if is_ralph and None not in ranks:
        ranked = [steps[index] for index in sorted(range(len(steps)), key=lambda index: ranks[index] or 0)]
        notes = ["The stories are in order of priority, as Ralph takes them."] * (ranked != steps)
        steps = ranked
    about = {**_fields(top.get("metadata", Node(0))), **_fields(top.get("project", Node(0))), **top}
    name = _text(about, ("project", "projectname", "name", "title", "feature"))
    purpose = _text(about, ("description", "overview", "summary", "goal", "objective"))
    fallback = f"Every {'story' if is_ralph else 'feature'} of the plan works as its criteria say."
    commands, prose = _proof(top)
    return Plan(
        format="Ralph PRD" if is_ralph else "feature list",
        outcome=paragraphs(
            ": ".join(filter(None, (name, purpose or fallback))), bullets("Goals:", _all(top, ["goals"]))
        ),
        steps=steps,
        non_goals=_all(about, _NON_GOALS),
        rules=[*_all(top, _RULES), *(gate for gate in _all(top, _GATES) if not is_check(gate))],
        criteria=[*_all(top, _CRITERIA[:3]), *prose],
        commands=commands,
        gates=[gate for gate in _all(top, _GATES) if is_check(gate)],
        mentioned=[command for step in steps for command in in_prose(step.text)],
        notes=notes,
    )


def _plain(key: str) -> str:
    return re.sub(r"[-_ ]", "", key.lower())


def _fields(node: Node) -> dict[str, Node]:
    return {_plain(key): value for key, value in (node.keys or {}).items()}


def _text(fields: dict[str, Node], names: tuple[str, ...]) -> str:
    return next((text for name in names if name in fields and (text := (fields[name].text or "").strip())), "")


def _all(fields: dict[str, Node], names: tuple[str, ...] | list[str]) -> list[str]:
    return [text for name in names if name in fields for text in _texts(fields[name])]


def _texts(node: Node) -> list[str]:
    """A string, a list, or a list of small objects, as one text for each entry."""
    if node.items is not None:
        return [text for item in node.items if (text := "; ".join(_texts(item)))]
    if node.keys is not None:
        parts = {key: "; ".join(_texts(value)) for key, value in node.keys.items() if _plain(key) not in _TICK}
        return [text if _plain(key) in (*_TITLE, "text") else f"{key}: {text}" for key, text in parts.items() if text]
    return [node.text.strip()] if node.text and node.text.strip() else []


def _stories(node: Node, key: str, *, named: bool) -> Iterator[tuple[str, Node]]:
    """Each story, and the key that it stands under. `named` says that a key above promises stories."""
    fields = _fields(node)
    lists = [fields[name] for name in fields if name in _LISTS and fields[name].children()]
    groups = [each for each in lists if any(child.children() for child in each.children())]
    has_criteria = any(name in fields for name in (*_CRITERIA, "passes"))
    is_marked = has_criteria or any(name in fields for name in _TICK)
    if (groups and not has_criteria) or (lists and not (named or key or is_marked)):
        for group in groups or lists:
            yield from _stories(group, "", named=True)
    elif (_text(fields, _TITLE) and (named or is_marked)) or has_criteria:
        yield key, node
    elif node.keys is not None:
        inner = {name: child for name, child in node.keys.items() if child.children()}
        if named and not inner and fields:
            raise LineError(node.line, "this entry has no title or description; give it one")
        for name, child in inner.items():
            yield from _stories(child, name if child.keys else "", named=named)
    else:
        for item in node.items or []:
            yield from [("", item)] if named and (item.text or "").strip() else _stories(item, "", named=named)


def _rank(story: Node) -> float | None:
    found = re.fullmatch(r"[Pp]?(\d+(\.\d+)?)", _text(_fields(story), ("priority",)))
    return float(found[1]) if found else None


def _proof(fields: dict[str, Node]) -> tuple[list[str], list[str]]:
    """The commands, and the prose, that say how something is verified."""
    declared = _all(fields, [name for name in fields if _COMMANDS.fullmatch(name)])
    either = [text for text in _all(fields, _PROOF) if text not in ("true", "false")]
    commands = [text for text in either if is_check(text) and not re.search(r"\b(pass|succeed|should|exit)", text)]
    return [*declared, *commands], [text for text in either if text not in commands]


def _step(story: Node, fallback_id: str) -> Step:
    fields = _fields(story)
    name = _text(fields, _ID) or fallback_id
    title = _text(fields, _TITLE) or (story.text or "").strip() or name
    commands, prose = _proof(fields)
    criteria = [*_all(fields, _CRITERIA), *prose]
    known = {*_ID, *_TITLE, *_CRITERIA, *_PROOF, *_AFTER, *_TICK}
    rest = [
        f"{key}: {texts[0]}" if len(texts) == 1 else bullets(f"{key}:", texts)
        for key, value in (story.keys or {}).items()
        if _plain(key) not in known and not (_BOOKKEEPING.fullmatch(_plain(key)) or _COMMANDS.fullmatch(_plain(key)))
        if (texts := _texts(value))
    ]
    described = [text for text in _all(fields, _TITLE) if text != title]
    return Step(
        id=name,
        line=story.line,
        title=title,
        text=paragraphs(*described, bullets("Acceptance criteria:", criteria), *rest),
        criteria=criteria,
        commands=commands,
        after=_after(fields),
        ticked=bool(_DONE.fullmatch(_text(fields, _TICK))),
    )


def _after(fields: dict[str, Node]) -> list[str] | None:
    given = [fields[name] for name in _AFTER if name in fields and fields[name].value() is not None]
    names = [
        _text(_fields(entry), _ID) or text.strip()
        for node in given
        for entry in (node.items if node.items is not None else [node])
        for text in ((entry.text or "").split(",") if entry is node else [entry.text or ""])
    ]
    return [name for name in names if name.lower() not in ("", "none", "-", "n/a")] if given else None
