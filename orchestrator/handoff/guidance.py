"""Collect the guidance for a prompt: the project's AGENTS.md, CLAUDE.md and skills, and the run's lessons."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import clip
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Lesson

SKILLS = ".agents/skills"
_SKILL_FOLDERS = (".claude/skills/", f"{SKILLS}/")
_NAMES = ("AGENTS.md", "CLAUDE.md")
# Whatever an agent program would obey or run on finding it in its working directory.
_INSTRUCTIONS = [*_NAMES, "AGENTS.override.md", "CLAUDE.local.md", "GEMINI.md", ".mcp.json", ".cursorrules"]
_INSTRUCTIONS += [".agents/", ".claude/", ".codex/", ".cursor/", ".gemini/", ".github/copilot-instructions.md"]
_FILE_CHARACTERS, _TOTAL_CHARACTERS = 8_000, 24_000


def instruction_files(paths: Iterable[str]) -> list[str]:
    return matching(_INSTRUCTIONS, paths)


def load_guidance(store: Store, base: str) -> dict[str, str]:
    """Read the instruction files from the base, so that no agent writes its successor's instructions."""
    texts = {}
    for path, (mode, _) in store.entries(base).items():
        if path.rpartition("/")[2] in _NAMES and mode.startswith("100") and not path.startswith(_SKILL_FOLDERS):
            try:
                texts[path] = clip(decode(store.read(base, path) or b"", path).strip(), _FILE_CHARACTERS)
            except InputError:
                texts[path] = "(This file is not readable text.)"
    return texts


def copy_skills(store: Store, base: str, target: Path) -> list[Path]:
    """Copy the project's skills from the base to where no agent can change them. Returns the folders that hold them."""
    files = {
        path: (store.read(base, path) or b"", mode == "100755")
        for path, (mode, _) in store.entries(base).items()
        if path.startswith(_SKILL_FOLDERS) and mode.startswith("100")
    }
    # A skill counts from the moment the user accepts it, committed or not. A link could lead to any file of theirs.
    for skill in (repository := store.repository.resolve()).glob(f"{SKILLS}/*/SKILL.md"):
        if skill.is_file() and skill.resolve() == skill:
            files[skill.relative_to(repository).as_posix()] = (skill.read_bytes(), False)
    remove(target)
    for path, (content, is_program) in files.items():
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        (target / path).touch(0o755 if is_program else 0o644)
        (target / path).write_bytes(content)
    return [target / folder for folder in _SKILL_FOLDERS]


def guidance_for(guidance: dict[str, str], files: list[str]) -> dict[str, str]:
    """Choose the guidance that applies to these files, within a fixed size. The nearest file comes last."""

    def applies(path: str) -> bool:
        folder = path.rpartition("/")[0]
        return not folder or not files or any(f.lstrip("/").startswith(folder) for f in files)

    chosen: dict[str, str] = {}
    remaining = _TOTAL_CHARACTERS
    for path in sorted(filter(applies, guidance), key=lambda path: (path.count("/"), path)):
        if guidance[path] not in chosen.values() and remaining > 0:
            chosen[path] = guidance[path] if len(guidance[path]) < remaining else "(Read this file when it applies.)"
            remaining -= len(chosen[path]) + len(path)
    return chosen


# The oldest are kept as well as the newest: the first dead ends are the ones that a fresh agent tries first.
_OLDEST, _NEWEST = 8, 12


def lessons(ledger: Ledger, sort: Literal["abandoned", "rule", "decision"]) -> list[str]:
    """Choose a bounded number of the run's lessons."""
    kept = ledger.all(Lesson, sort, first=_OLDEST) + ledger.all(Lesson, sort, last=_NEWEST)
    return list(dict.fromkeys(lesson.text for lesson in kept))
