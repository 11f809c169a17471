"""Find a plan's files, and choose a reader by their content."""

import re
from collections.abc import Sequence
from pathlib import Path

from nextleg.orchestrator.config.model_file import located, unfenced
from nextleg.orchestrator.config.parsing import LineError, looks_like_json, parse_json, parse_yaml
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError

from .documents import read_document
from .plan import Imported, ImportedPlan, as_goal
from .stories import read_stories

_PLAN_NAMES = ("tasks.md", "prd.json*", "feature[-_]list.json", "features.json", "*plan*.md", "proposal.md", "*.md")
_COMPANIONS = ("proposal.md", "design.md", "spec.md", "plan.md", "specs/**/spec.md")
_NO_PLANS = ("readme", "license", "licence", "changelog", "contributing", "agents", "claude")


def import_plan(
    path: Path, *, repository: Path | None = None, verify: Sequence[str] = (), skip_ticked: bool = False
) -> Imported:
    """Make a goal from a plan or its folder. The plan's files inside `repository` go into `read_first`."""
    if any(not command.strip() for command in verify):
        raise InputError("--verify is empty. Give it a command, such as --verify 'make test'.")
    main = _main_file(path)
    text = unfenced(_text_of(main))
    beside = _companions(main)
    try:
        plan = _read(main, text, beside)
        inside = [each.resolve() for each in (*beside, main) if repository and repository in each.resolve().parents]
        plan.read_first = [each.relative_to(repository or "").as_posix() for each in inside]
        if repository and not inside:
            plan.notes.append("Agents cannot read the plan itself. Commit it to the repository, and import it there.")
        return as_goal(plan, verify, skip_ticked)
    except LineError as error:
        raise InputError(located(str(main), text, error.line, str(error))) from None


def _text_of(path: Path) -> str:
    """Read a file without the no-break spaces and colour codes that come with text copied from a page or a terminal."""
    return re.sub(r"\x1b\[[\d;]*m", "", read_text(path).replace("\xa0", " "))


def _read(main: Path, text: str, beside: list[Path]) -> ImportedPlan:
    if not text.strip():
        raise LineError(1, "this file is empty; name the file that holds the plan")
    if ".json" in main.name.lower() or looks_like_json(text):
        return read_stories(parse_json(text))
    if main.suffix.lower() in (".yaml", ".yml"):
        return read_stories(parse_yaml(text))
    names = {each.relative_to(main.parent).as_posix(): each for each in beside}
    # Spec-kit's plan.md is for agents to read. Its gates and phases are not those of the work.
    return read_document(text, {name: _text_of(each) for name, each in names.items() if name != "plan.md"})


def _main_file(path: Path) -> Path:
    if not path.is_dir():
        tasks = path.with_name("tasks.md")
        return tasks if path.name in _COMPANIONS and path.is_file() and tasks.is_file() else path
    for pattern in _PLAN_NAMES:
        plans = sorted(each for each in path.glob(pattern) if each.is_file() and each.stem.lower() not in _NO_PLANS)
        if len(plans) == 1:
            return plans[0]
        if plans:
            break
    plans = plans or sorted(each.parent for depth in (1, 2, 3) for each in path.glob("*/" * depth + "tasks.md"))
    if plans:
        raise InputError(f"{path} is not one plan. Name one of: {', '.join(map(str, plans[:10]))}.")
    raise InputError(f"{path} holds no plan. Name a prd.json, a feature_list.json, a tasks.md or a Markdown plan.")


def _companions(main: Path) -> list[Path]:
    if main.name.lower() != "tasks.md":
        return []
    patterns = _COMPANIONS if main.with_name("proposal.md").is_file() else ("spec.md", "plan.md")
    return [each for pattern in patterns for each in sorted(main.parent.glob(pattern)) if each.is_file()]
