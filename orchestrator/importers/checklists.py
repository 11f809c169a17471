"""Find the steps of a Markdown plan: its phases, milestones or groups of tasks."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from nextleg.orchestrator.contract.text import one_line

from .commands import in_block, in_prose, is_check
from .markdown import Block, Section, labelled, points, unticked
from .ordering import ImportedStep, normalise_id
from .plan import paragraphs

ACCEPTANCE = (
    "acceptance|validation|verification|success criteria|definition of done|done when|exit criteria|验收标准|验收"
)
NON_GOALS = (
    r"non.?goals?|(explicit(ly)? )?(out.of.scope|not in scope|excluded|exclusions|not included)|非目标|"
    r"what(.s| is) (excluded|not included|out of scope)|what we(.re| are) not doing"
)
_STEP_ACCEPTANCE = rf"{ACCEPTANCE}|independent test|checkpoint|verify|proof|AC"
# Sections that talk about the work, and may repeat its headings and boxes.
_COMMENTARY = (
    "progress|dependenc(y|ies)|parallel|execution (order|flow)|implementation strategy|format|path conventions|notes|"
    "summary|surprises|decision log|outcomes|artifacts|revision|open questions|task generation|legend|"
    f"scope boundar(y|ies)|{NON_GOALS}|{ACCEPTANCE}"
)
_STATUS = "to.?do|done|completed?|finished|in progress|doing|backlog|open|pending|remaining|(up )?next|later"
_WORK = "plan of work|milestones|implementation|concrete steps|steps|tasks|plan"
_STAGE = re.compile(
    r"\W*(?:(phase|milestone|task|step|stage|part|iteration|user story|阶段|任务)"
    r"\s*#?(\d+(?:\.\d+)*[a-z]?|(?<=\s)(?:(?-i:[A-Z]|[IVX]+)|one|two|three|four|five|six|seven|eight|nine))\b"
    r"|((?:M|T|US)-?\d+(?:\.\d+)*)\b)",
    re.I,
)
_NUMBER = re.compile(r"\W*(\d+(?:\.\d+)*[a-z]?)(?![\d-])[.):、]?")
_TASK_NAME = re.compile(r"\W*([A-Z]{1,4}-?\d+[a-z]?|\d+(?:\.\d+)+|\d+(?=\.\s))\b")
_TIMESTAMP = re.compile(r"^\(\d{4}-\d\d-\d\d[^)]*\)\s*")
_DONE = re.compile(r"✅|\[x\]|[(\[](done|completed?)[)\]]", re.I)
_DEPENDS = re.compile(r"(?:depends on|blocked by)\W*([^\n]*)", re.I)
_FAILURE = re.compile(r"(?<!no )(?<!without )(?<!zero )(?<!0 )\b(fail|error|non-?zero|not\b|never)", re.I)
_REFERENCE = re.compile(r"\b(?:T-?\d+|(?:phase|milestone|task|step) \d+(?:\.\d+)*|\d+\.\d+)\b", re.I)


def work_sections(document: Section) -> list[Section]:
    """Find the sections that each become a checkpoint. A plan that is one flat list has none."""
    found = list(_work_in(document))
    if any(section.is_named("milestone") for section in found):
        # Concrete steps say how to carry the milestones out, and are no further work.
        how = {id(each) for section in document.named("concrete steps") for each in section.walk()}
        found = [section for section in found if id(section) not in how or section.is_named("milestone")]
    if any(map(_is_stage, found)):
        return found
    # Headings such as Done and To do sort the boxes, and are no steps.
    unfinished = [section for section in found if not all(task.ticked for task in section.tasks)]
    is_sorted_by_status = len(unfinished) == 1 or all(section.is_named(_STATUS) for section in found)
    return [] if is_sorted_by_status or len(found) < 2 else found


def _is_stage(section: Section) -> bool:
    return bool(_STAGE.match(section.title) or (_NUMBER.match(section.title) and section.tasks))


def _work_in(parent: Section) -> Iterator[Section]:
    for section in parent.children:
        is_title = section.level == 1 and len(parent.children) == 1 and bool(section.children)
        is_log = bool(re.fullmatch(r"[\W\d]*progress( log| tracking)?\W*", section.title, re.I))
        if _is_stage(section) and not (is_title or is_log):
            yield section
        elif is_title or not section.is_named(_COMMENTARY):
            inner = list(_work_in(section))
            own = [block for block in section.own if block.is_task]
            if own and not is_title and not any(map(_is_stage, inner)):
                yield section
            else:
                yield from inner
        elif not is_log and not section.is_named("dependenc|parallel|implementation strategy|summary"):
            # A plan may put its tasks straight below its validation commands.
            yield from (each for each in section.children if _STAGE.match(each.title) and each.tasks)


def section_step(section: Section, position: int) -> ImportedStep:
    stage, number = _STAGE.match(section.title), _NUMBER.match(section.title)
    words = "-".join(re.findall(r"[^\W_]+", section.title.lower())[:4])
    name = (stage[3] or f"{stage[1]}-{stage[2]}".lower().replace(" ", "-")) if stage else number[1] if number else words
    commands, criteria = commands_and_criteria(labelled(section, _STEP_ACCEPTANCE), from_prose=False)
    tasks = section.tasks
    return ImportedStep(
        id=name or f"step-{position}",
        line=section.line,
        title=unticked(section.title) or f"Step {position}",
        text=unticked(section.source),
        tasks=[unticked(task.text) for task in tasks],
        criteria=criteria,
        commands=commands,
        ticked=all(task.ticked for task in tasks) if tasks else bool(_DONE.search(section.title)),
    )


def joined(steps: list[ImportedStep]) -> list[ImportedStep]:
    """Join the sections that describe the same milestone."""
    kept: dict[str | int, ImportedStep] = {}
    for index, step in enumerate(steps):
        key = step.id if step.id.startswith("milestone-") else index
        if first := kept.get(key):
            step = replace(
                first,
                text=paragraphs(first.text, step.title, step.text),
                tasks=first.tasks + step.tasks,
                criteria=first.criteria + step.criteria,
                commands=first.commands + step.commands,
                ticked=first.ticked and step.ticked,
            )
        kept[key] = step
    return list(kept.values())


def flat_steps(document: Section) -> list[ImportedStep]:
    """Make one step for each box, or for each numbered point of the plan of work, or one for the whole of it."""
    no_work = f"{ACCEPTANCE}|{NON_GOALS}|scope boundar(y|ies)|open questions"
    aside = {id(task) for section in document.named(no_work) for task in section.tasks}
    entries = [task for task in document.tasks if id(task) not in aside]
    work = [each for each in document.walk() if each.level > 1 and each.is_named(_WORK) and each.source]
    if not entries and work:
        entries = [block for block in work[0].blocks if block.kind == "item"]
        if not entries:
            return [section_step(work[0], 1)]
    depth = min((entry.depth for entry in entries), default=0)
    outermost = [entry for entry in entries if entry.depth == depth and unticked(entry.text)]
    steps: list[ImportedStep] = []
    for entry in outermost:
        step = _item_step(entry, len(steps) + 1)
        step = replace(step, ticked=_is_ticked(entry, entries))
        # Kiro often writes 2.1 beside 2, and not indented below it.
        steps.append(_with_part(steps.pop(), step) if steps and step.id.startswith(f"{steps[-1].id}.") else step)
    return steps


def _is_ticked(item: Block, entries: list[Block]) -> bool:
    """Tell whether the item and all the boxes inside it are ticked."""
    inside = takewhile(lambda entry: entry.depth > item.depth, entries[entries.index(item) + 1 :])
    return item.ticked and all(entry.ticked for entry in inside)


def _with_part(step: ImportedStep, part: ImportedStep) -> ImportedStep:
    text = f"{step.text}\n- {part.title}\n{textwrap.indent(part.text, '  ')}".strip()
    return replace(step, text=text, tasks=[*step.tasks, part.title], ticked=step.ticked and part.ticked)


def _item_step(item: Block, position: int) -> ImportedStep:
    title = unticked(item.text)
    name = _TASK_NAME.match(title)
    details = unticked("\n".join(item.source.split("\n")[item.text.count("\n") + 1 :]))
    return ImportedStep(
        id=name[1] if name else f"step-{position}",
        line=item.line,
        title=_TIMESTAMP.sub("", title) or title,
        text=re.sub(r"\n{3,}", "\n\n", details),
        tasks=[line.lstrip("-*+ ") for line in details.split("\n") if line.strip()],
        ticked=item.ticked,
    )


def commands_and_criteria(passages: list[list[Block]], *, from_prose: bool) -> tuple[list[str], list[str]]:
    """Split these passages into commands and criteria. A point that is only a command is no criterion."""
    commands, criteria = [], []
    for blocks in passages:
        commands += [
            line for block in blocks if block.kind == "code" for line in in_block(block.text) if is_check(line)
        ]
        for point in points([block for block in blocks if not _is_only_checks(block)]):
            is_command = re.fullmatch(r"(run:? )?`[^`]+`( passes| succeeds)?\.?", point, re.I) and in_prose(point)
            expects_failure = _FAILURE.search(re.sub("`[^`]*`", "", point))
            commands += in_prose(point) if is_command or (from_prose and not expects_failure) else []
            criteria += [] if is_command else [point]
    return commands, criteria


def _is_only_checks(block: Block) -> bool:
    return block.kind == "code" and all(map(is_check, in_block(block.text))) and "$ " not in block.text


def forward_references(steps: list[ImportedStep]) -> list[str]:
    """Warn of each dependency on a later step, since steps run in the plan's order."""
    place: dict[str, int] = {}
    for index, step in enumerate(steps):
        for name in (step.id, *(found[1] for task in step.tasks if (found := _TASK_NAME.match(task)))):
            place.setdefault(normalise_id(name), index)
    return [
        f"{step.id} depends on {name}, which comes later, in {steps[place[normalise_id(name)]].id}. Check the order."
        for index, step in enumerate(steps)
        for clause in _DEPENDS.findall(f"{step.title}\n{step.text}")
        for name in _REFERENCE.findall(re.sub(r"\(.*?\)", "", one_line(clause)))
        if place.get(normalise_id(name), index) > index
    ]
