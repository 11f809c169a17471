"""Find a plan's files, and choose a reader by their content."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nextleg.orchestrator.config.model_file import located, unfenced
from nextleg.orchestrator.config.parsing import LineError, Parsed, looks_like_json, parse_json, parse_yaml
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError

from .documents import read_document
from .plan import Imported, ImportedPlan, as_goal
from .stories import read_stories

_PLAN_NAMES = ("tasks.md", "tasks.json", "tasks/tasks.json", "prd.json*", "feature[-_]list.json", "features.json")
_OTHER_NAMES = ("*plan*.md", "proposal.md", "*.md")
_NO_PLANS = ("readme", "license", "licence", "changelog", "contributing", "agents", "claude")
# The files beside a tasks.md that belong to it.
_OPENSPEC = ("proposal.md", "design.md", "spec.md", "plan.md", "specs/**/spec.md")
_KIRO = ("requirements.md", "bugfix.md", "design.md")
_SPEC_KIT = ("spec.md", "plan.md")
_GOAL_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?:(?!---).*\n)*?(outcome|verify|checkpoints)\s*:")


def import_plan(
    path: Path, *, repository: Path | None = None, verify: Sequence[str] = (), skip_ticked: bool = False
) -> Imported:
    """Make a goal from a plan or its folder. The plan's files inside `repository` go into `read_first`."""
    if any(not command.strip() for command in verify):
        raise InputError("--verify is empty. Give it a command, such as --verify 'make test'.")
    main = _main_file(path)
    try:
        plan = _read(main)
        plan.read_first = [name for name in documents_of(main, repository) if not Path(name).is_absolute()]
        imported = as_goal(plan, verify, skip_ticked)
    except LineError as error:
        raise InputError(located(str(main), _text_of(main), error.line, str(error))) from None
    if repository and not plan.read_first:
        imported.to_supply.append("Agents cannot read the plan itself. Commit it to the repository, and import that.")
    return imported


def is_plan(path: Path) -> bool:
    """Tell a plan of a known format from a goal file and from a plain document."""
    if path.is_dir():
        return any(next(path.glob(name), None) for name in (*_PLAN_NAMES, "*/tasks.md", "*/*/tasks.md"))
    try:
        text = _text_of(path)
        data = _data_in(path, text)
        is_goal = isinstance(data.value, dict) and "outcome" in data.value if data else _GOAL_FRONT_MATTER.match(text)
        return not is_goal and _read(_main_file(path)).is_certain
    except (InputError, LineError):
        # Under such a name it is a damaged plan. For any other, the reader of goal files says what is wrong.
        return path.is_file() and any(path.match(name) for name in _PLAN_NAMES if ".json" in name)


def documents_of(path: Path, repository: Path | None) -> dict[str, str]:
    """Read all files of a plan. Each is named from the top of `repository`, or else by its absolute path."""
    main = _main_file(path)
    files = [each.resolve() for each in (*_companions(main), main)]
    top = f"{repository}/" if repository else ""
    return {str(file).removeprefix(top): _text_of(file) for file in files}


def _text_of(path: Path) -> str:
    """Read a file without the fences, no-break spaces and colour codes that come with copied text."""
    return unfenced(re.sub(r"\x1b\[[\d;]*m", "", read_text(path).replace("\xa0", " ")))


def _data_in(path: Path, text: str) -> Parsed | None:
    if ".json" in path.name.lower() or looks_like_json(text):
        return parse_json(text)
    return parse_yaml(text) if path.suffix.lower() in (".yaml", ".yml") else None


def _read(main: Path) -> ImportedPlan:
    text = _text_of(main)
    if not text.strip():
        raise LineError(1, "this file is empty; name the file that holds the plan")
    if data := _data_in(main, text):
        return read_stories(data, _current_tag(main))
    names = {each.relative_to(main.parent).as_posix(): each for each in _companions(main)}
    # Spec-kit's plan.md is for agents to read. Its gates and phases are not those of the work.
    return read_document(text, {name: _text_of(each) for name, each in names.items() if name != "plan.md"})


def _current_tag(main: Path) -> str:
    """Read which of its lists task-master is set to."""
    with suppress(InputError, LineError, LookupError, TypeError):
        return str(parse_json(read_text(main.resolve().parent.parent / "state.json")).value["currentTag"])
    return "master"


def _main_file(path: Path) -> Path:
    if not path.is_dir():
        tasks = path.with_name("tasks.md")
        return tasks if tasks.is_file() and path in _companions(tasks) else path
    for pattern in (*_PLAN_NAMES, *_OTHER_NAMES):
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
    is_kiro = ".kiro" in main.resolve().parts or main.with_name("requirements.md").is_file()
    patterns = _OPENSPEC if main.with_name("proposal.md").is_file() else _KIRO if is_kiro else _SPEC_KIT
    return [each for pattern in patterns for each in sorted(main.parent.glob(pattern)) if each.is_file()]
