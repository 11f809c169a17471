"""Read Markdown plans: spec-kit's tasks.md, an OpenSpec change, a Kiro spec, Codex-style plans and checklists."""

import re
from collections.abc import Mapping

from nextleg.orchestrator.config.parsing import LineError
from nextleg.orchestrator.contract.text import listed, one_line

from .checklists import (
    ACCEPTANCE,
    NON_GOALS,
    commands_and_criteria,
    flat_steps,
    forward_references,
    joined,
    section_step,
    work_sections,
)
from .commands import in_block, in_prose, is_check
from .markdown import Block, Section, labelled, parse, points, unticked
from .ordering import ImportedStep
from .plan import ImportedPlan, bullets, paragraphs

SPEC_KIT, OPENSPEC, KIRO = "spec-kit task list", "OpenSpec change", "Kiro spec"
EXECPLAN, CHECKLIST = "Codex-style plan", "Markdown plan"
_PURPOSE = "purpose|big picture|overview|goals?(?!\\W+non)|objectives?|what changes"
_NEGATION = r"\b(no|not|never|out of|outside|excludes?|excluded|deferred)\b"
_GATES = "(validation|verification|test) commands?|quality gates?"


def read_document(text: str, beside: Mapping[str, str]) -> ImportedPlan:
    """`beside` holds the documents that belong to the plan, such as proposal.md, by their relative paths."""
    text, optional = _without_optional(text)
    document = parse(text)
    others = {name: parse(content) for name, content in beside.items()}
    form = _format(document, others)
    sections = work_sections(document)
    notes = [f"Left out, as optional: {listed(optional, 20)}. To keep one, remove its star."] * bool(optional)
    if form == SPEC_KIT and (idle := [each for each in sections if not each.tasks and not each.children]) != sections:
        idle = [each for each in idle if re.match(r"\W*phase", each.title, re.I)]
        notes += [f"{each.title!r} on line {each.line} has no tasks, and is left out." for each in idle]
        sections = [each for each in sections if each not in idle]
    steps = joined([section_step(each, position) for position, each in enumerate(sections, 1)]) or flat_steps(document)
    if not steps:
        raise LineError(1, "this holds no tasks; a plan has `- [ ]` items, or headings such as `## Milestone 1`")
    frame = _without(document, sections)
    about = [frame, *others.values()]
    commands, criteria = _acceptance(frame, form)
    if sections:
        criteria += _loose_tasks(frame, criteria, form)
    for name, other in others.items():
        criteria += _requirements(other) + [text for each in other.named("success criteria") for text in each.points()]
        if name == "requirements.md":
            criteria += _numbered_requirements(other) or [beside[name].strip()]
    # Boxes under Progress only name the steps. What they involve is told in the plan of work.
    work = [f"{each.title}:\n{each.source}" for each in frame.named("plan of work") if not sections and not each.tasks]
    introduction = others["requirements.md"].named("introduction") if "requirements.md" in others else []
    purpose = [text for each in introduction for text in points(each.own)]
    outcome = _outcome(others.get("proposal.md", frame), steps, purpose, with_intro=form != SPEC_KIT)
    return ImportedPlan(
        format=form,
        outcome=paragraphs(outcome, *(work if document.tasks else [])),
        why=paragraphs(*(each.source for part in about for each in part.named("why|motivation"))),
        steps=steps,
        non_goals=list(dict.fromkeys([*_points(about, NON_GOALS), *_scope_limits(about)])),
        rules=[text for each in frame.named("constraints|rules") for text in each.points()],
        criteria=criteria,
        commands=commands,
        gates=[command for each in frame.named(_GATES) for command in _declared(each.blocks)],
        mentioned=in_prose(text),
        is_certain=form in (SPEC_KIT, KIRO) or bool(others) or _is_laid_out_as_plan(document, steps, text),
        notes=[*notes, *forward_references(steps), *_open_questions(about)],
    )


def _without_optional(text: str) -> tuple[str, list[str]]:
    """Blank out the optional tasks, so that other lines keep their numbers. Also return their names."""
    lines, names = text.split("\n"), []
    for task in parse(text).tasks:
        name = unticked(task.text.replace("\\*", "*", 1))
        number = name.partition(" ")[0].rstrip(".")
        if task.is_optional or (number[:1].isdigit() and number.rpartition(".")[0] in names):
            length = task.source.count("\n") + 1
            lines[task.line - 1 : task.line - 1 + length] = [""] * length
            names.append(number if number[:1].isdigit() else one_line(name, 40))
    return "\n".join(lines), names


def _is_laid_out_as_plan(document: Section, steps: list[ImportedStep], text: str) -> bool:
    """Tell a plan from a specification that has a list of tasks or of phases somewhere in it."""
    in_steps = sum(len(step.title) + len(step.text) for step in steps)
    is_mostly_steps = max(len(steps), len(document.tasks)) > 1 and 2 * in_steps > len(unticked(text))
    return is_mostly_steps or bool(document.named("plan of work|validation commands|concrete steps"))


def _format(document: Section, others: Mapping[str, Section]) -> str:
    tasks = [unticked(task.text) for task in document.tasks]
    if "proposal.md" in others:
        return OPENSPEC
    if "requirements.md" in others or any("_Requirements:" in task.source for task in document.tasks):
        return KIRO
    if any(re.match(r"\W*T-?\d{2,}", task) for task in tasks):
        return SPEC_KIT
    if document.named("plan of work|purpose|milestone|validation commands|concrete steps"):
        return EXECPLAN
    return OPENSPEC if any(re.match(r"\d+\.\d", task) for task in tasks) else CHECKLIST


def _without(section: Section, steps: list[Section]) -> Section:
    """Cut the steps out of the document, which leaves what frames them."""
    gone = {id(step) for step in steps}
    children = [_without(child, steps) for child in section.children if id(child) not in gone]
    return Section(section.title, section.level, section.line, section.source, section.own, children)


def _points(documents: list[Section], pattern: str) -> list[str]:
    found = [text for document in documents for blocks in labelled(document, pattern) for text in points(blocks)]
    return list(dict.fromkeys(found))


def _scope_limits(documents: list[Section]) -> list[str]:
    """Read the non-goals under Scope Boundaries, a heading that may also say what is in scope."""
    limits = []
    for section in (each for document in documents for each in document.named("scope boundar(y|ies)")):
        limits += [text for each in section.named("out|deferred") for text in each.points()]
        if not labelled(section, f"in|included|{NON_GOALS}"):
            # Unlike a list there, a paragraph often says what the work covers.
            limits += points([b for b in section.own if b.kind == "item" or re.search(_NEGATION, b.text, re.I)])
    return limits


def _outcome(document: Section, steps: list[ImportedStep], purpose: list[str], *, with_intro: bool) -> str:
    top = next((each for each in document.children if each.level == 1), document)
    title = re.sub(
        r"^(tasks|(implementation )?plan|exec ?plan|change|proposal)\s*([:：]\s*|$)", "", top.title, flags=re.I
    )
    purpose = [*purpose, *(unticked(each.source) for each in top.named(_PURPOSE))]
    intro = [block.source for block in top.own if block.kind == "text" and with_intro]
    told = paragraphs(*(purpose or intro))
    return paragraphs(title, told or bullets("All of this is delivered:", (step.title for step in steps)))


def _acceptance(frame: Section, form: str) -> tuple[list[str], list[str]]:
    # Spec-kit's own checklist is about the task list, not about the work.
    skipped = f"{_GATES}|validation checklist" if form == SPEC_KIT else _GATES
    passages = [each.blocks for each in frame.named(ACCEPTANCE) if not each.is_named(skipped)]
    commands, criteria = commands_and_criteria(passages, from_prose=True)
    code = [block for each in frame.named("concrete steps") for block in each.blocks if block.kind == "code"]
    return commands or [line for block in code for line in in_block(block.text) if is_check(line)], criteria


def _declared(blocks: list[Block]) -> list[str]:
    """Read the commands under a heading that promises some, where all code counts as a command."""
    commands = []
    for block in blocks:
        if block.kind == "code":
            commands += in_block(block.text)
        elif alone := re.match(r"(?:[^`:]{1,30}: )?`([^`]*[^`\s][^`]*)`\s*($|[-–—(#])", unticked(block.text)):
            commands.append(alone[1])
        else:
            commands += [block.text] if block.kind == "item" and is_check(block.text) else in_prose(block.text)
    return commands


def _loose_tasks(frame: Section, criteria: list[str], form: str) -> list[str]:
    """Collect the open boxes outside every step, such as those of a progress log."""
    aside = f"open questions|{NON_GOALS}|scope boundaries|format|legend" + "|validation checklist" * (form == SPEC_KIT)
    skipped = {id(task) for each in frame.named(aside) for task in each.tasks}
    boxes = [task for task in frame.tasks if id(task) not in skipped and unticked(task.text) != task.text]
    texts = [unticked(task.text) for task in boxes if not task.ticked]
    return [text for text in texts if text and not any(text in criterion for criterion in criteria)]


def _requirements(spec: Section) -> list[str]:
    """List OpenSpec's requirements, each with its scenarios."""
    removed = {id(each) for section in spec.named("removed") for each in section.walk()}
    return [
        paragraphs(f"{'Removed: ' * (id(each) in removed)}{each.title}", re.sub(r"^#+ ", "", each.source, flags=re.M))
        for each in spec.named(r"requirement(?=:)")
    ]


def _numbered_requirements(spec: Section) -> list[str]:
    """List Kiro's acceptance criteria, under the numbers by which its tasks cite them."""
    criteria = []
    for section in spec.walk():
        if number := re.match(r"\W*requirement\s+(\d+)", section.title, re.I):
            stated = [text for blocks in labelled(section, ACCEPTANCE) for text in points(blocks)]
            criteria += [f"Requirement {number[1]}.{n}: {text}" for n, text in enumerate(stated, 1)]
            criteria += [] if stated else [paragraphs(section.title, section.source)]
    return criteria


def _open_questions(documents: list[Section]) -> list[str]:
    asked = [text for text in _points(documents, "open questions") if not re.match(r"\W*(none|n/a|无)\b", text, re.I)]
    return [bullets("The plan has open questions. Settle them before you run it:", asked)] if asked else []
