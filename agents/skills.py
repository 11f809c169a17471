"""Find skills, which are folders with a `SKILL.md`, and list them in a prompt for the role to read on demand."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.prompts import render_prompt

SKILL_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?)\n---\s*", re.S)
_ALL_DESCRIPTIONS, _LONGEST, _SHORTEST = 8_000, 1024, 100
"""In characters. Many skills share the first figure, so that the list stays short and none is left out."""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path


def find_skills(folders: Iterable[Path]) -> list[Skill]:
    """Find the skills in folders that each are a skill, or hold skills. Of two with one name, the later counts."""
    by_name = {}
    for folder in folders:
        for file in [folder / SKILL_FILE] if (folder / SKILL_FILE).exists() else sorted(folder.glob(f"*/{SKILL_FILE}")):
            by_name[file.parent.name] = Skill(file.parent.name, _description(file), file.parent.resolve())
    return list(by_name.values())


def _description(file: Path) -> str:
    """Read the description from the front matter. Without one, the skill's first words describe it."""
    try:
        text = read_text(file)
        head = _FRONT_MATTER.match(text)
        keys = YAML(typ="base").load(head[1]) if head else None
    except InputError:
        return "(This file is not readable text.)"
    except YAMLError:
        return text
    description = keys.get("description") if isinstance(keys, dict) else None
    return description if isinstance(description, str) else text


def skills_section(skills: Sequence[Skill]) -> str:
    """Render the list of skills that is added to a prompt, also to one that the user wrote."""
    if not skills:
        return ""
    length = min(_LONGEST, max(_SHORTEST, _ALL_DESCRIPTIONS // len(skills)))
    rows = [(skill.name, skill.folder / SKILL_FILE, one_line(skill.description, length)) for skill in skills]
    return "\n" + render_prompt("partials/skills", {"skills": rows})
