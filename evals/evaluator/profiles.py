"""Saving a tuned evaluator as a settings file that `run` can use."""

import json
import os
import re
from pathlib import Path

from nextleg.agents.roles.evaluator import EVALUATOR
from nextleg.evals.harness.results import check_folder
from nextleg.orchestrator.config.reading import read_bytes, read_text
from nextleg.orchestrator.config.settings import FILE_NAME, read_settings
from nextleg.orchestrator.contract.errors import InputError

from .candidates import Candidate

PROFILE = Path("tuned/profile.toml")
_HEADER = "# Written by nextleg eval tune."


def check_profile(path: Path) -> None:
    """Refuse a profile that cannot or must not be written, before any call is paid for."""
    check_folder(path.parent)
    taken = next((file for file in (path, _prompt_file(path)) if os.path.lexists(file)), None)
    if taken and not (path.exists() and read_text(path).startswith(_HEADER)):
        raise InputError(f"{taken} is there already, and no tuning wrote it. Name another file with --profile.")


def save_profile(path: Path, chosen: Candidate, *, use: bool) -> list[str]:
    """Write the profile and its prompt, and return notices for the user."""
    lines = [_HEADER, "", "[prompts]", f"evaluator = {_quoted(_prompt_file(path).name)}"]
    if not chosen.agent.startswith("replay:"):
        lines += ["", "[agents]", f"evaluator = {_quoted(chosen.agent)}"]
    path.parent.mkdir(parents=True, exist_ok=True)
    _prompt_file(path).write_text(chosen.prompt, encoding="utf-8", errors="replace")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    here = Path.cwd()
    settings = next((place for place in (here, *here.parents) if (place / ".git").exists()), here) / FILE_NAME
    line = f"profile = {_quoted(os.path.relpath(path, settings.parent))}"
    if not use:
        return [f"Saved {path}. For `nextleg run` to use it, put this at the top of {settings}: {line}"]
    _name_profile(settings, line)
    now = read_settings(here)
    agent = now.agents.get("evaluator")
    overruled = now.options.prompts.get(EVALUATOR.name, "").strip() != chosen.prompt.strip()
    overruled |= bool(agent and agent.spec != chosen.agent and not chosen.agent.startswith("replay:"))
    if overruled:
        return [f"Saved {path} and named it in {settings}, but another setting wins over it. See `nextleg doctor`."]
    return [f"Saved {path} and named it in {settings}, so `nextleg run` now uses it."]


def _name_profile(settings: Path, line: str) -> None:
    text = read_text(settings) if settings.exists() else ""
    encoding = json.detect_encoding(read_bytes(settings)) if text else "utf-8"
    changed, count = re.subn(r"""(?m)^[ \t]*["']?profile["']?[ \t]*=.*$""", lambda _: line, text, count=1)
    settings.write_text(changed if count else f"{line}\n{text}", encoding=encoding)


def _prompt_file(path: Path) -> Path:
    return path.parent / f"{path.stem}-evaluator.md"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
