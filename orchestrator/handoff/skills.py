"""Rules that outlive their run, as `SKILL.md` files that the user accepts."""

import json
import re
from pathlib import Path

from ..contract.model import Model
from ..contract.text import digest, one_line
from .guidance import SKILLS


class Skill(Model):
    name: str
    rule: str
    run: str


def offer(rule: str, run: str) -> Skill:
    """The name follows from the rule, so that an accepted rule is not offered again."""
    words = "-".join(re.findall("[a-z0-9]+", rule.lower())[:4])[:50].strip("-")
    return Skill(name=f"{words or 'rule'}-{digest(rule.casefold())[:4]}", rule=rule, run=run)


def skill_file(repository: Path, skill: Skill) -> Path:
    return repository / SKILLS / skill.name / "SKILL.md"


def accept_skill(repository: Path, skill: Skill) -> Path:
    path = skill_file(repository, skill)
    path.parent.mkdir(parents=True, exist_ok=True)
    description = json.dumps(one_line(skill.rule, 1024), ensure_ascii=False)  # A JSON string is a safe YAML one.
    path.write_text(f"---\nname: {skill.name}\ndescription: {description}\n---\n\n{skill.rule}\n", encoding="utf-8")
    return path
