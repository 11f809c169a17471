"""What a project tells its agents: AGENTS.md, CLAUDE.md and accepted skills."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath

from ..contract.errors import InputError
from ..contract.paths import matching
from ..contract.reading import decode
from ..contract.text import clip
from ..workspace.store import Store

SKILLS = ".agents/skills"
_NAMES = ("AGENTS.md", "CLAUDE.md")
# Whatever an agent program would obey or run on finding it in its working directory.
_INSTRUCTIONS = [*_NAMES, "AGENTS.override.md", "CLAUDE.local.md", "GEMINI.md", ".mcp.json", ".cursorrules"]
_INSTRUCTIONS += [".agents/", ".claude/", ".codex/", ".cursor/", ".gemini/", ".github/copilot-instructions.md"]
_FILE_CHARACTERS, _TOTAL_CHARACTERS = 8_000, 24_000


def instruction_files(paths: Iterable[str]) -> list[str]:
    return list(filter(_is_instruction, paths))


@lru_cache(maxsize=4096)
def _is_instruction(path: str) -> bool:
    """Each round asks about all that the run has changed."""
    return bool(matching(_INSTRUCTIONS, [path]))


def load_guidance(store: Store, base: str) -> dict[str, str]:
    """Text by path, from the base, so that no agent writes its successor's instructions."""
    entries = store.entries(base)
    paths = [p for p in entries if PurePosixPath(p).name in _NAMES or PurePosixPath(p).match(f"{SKILLS}/*/SKILL.md")]
    found = {path: store.read(base, path) or b"" for path in paths if entries[path][0] != "120000"}
    # A skill counts from the moment the user accepts it, committed or not.
    for skill in sorted((store.repository / SKILLS).glob("*/SKILL.md")):
        found[skill.relative_to(store.repository).as_posix()] = skill.read_bytes()
    texts = {}
    for path, content in found.items():
        try:
            texts[path] = clip(decode(content, path).strip(), _FILE_CHARACTERS)
        except InputError:
            texts[path] = "(This file is not readable text.)"
    return texts


def guidance_for(guidance: dict[str, str], files: list[str]) -> dict[str, str]:
    """What applies to work on these files, within a fixed size. The nearest file comes last."""

    def applies(path: str) -> bool:
        folder = path.rpartition("/")[0]
        return (
            not folder or folder.startswith(SKILLS) or not files or any(f.lstrip("/").startswith(folder) for f in files)
        )

    chosen: dict[str, str] = {}
    room = _TOTAL_CHARACTERS
    for path in sorted(filter(applies, guidance), key=lambda path: (path.count("/"), path)):
        if guidance[path] not in chosen.values() and room > 0:
            chosen[path] = guidance[path] if len(guidance[path]) < room else "(Read this file when it applies.)"
            room -= len(chosen[path]) + len(path)
    return chosen
