"""HumanEvalPack (BigCode, MIT licence): 164 problems a language, each with a correct and a buggy solution."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints, ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.model import Model

Language = Literal["python", "js"]
_MAX_BYTES = 50_000_000
_REMEDY = "Get an unchanged copy from github.com/bigcode-project/octopack (evaluation/create/humaneval-x/data)."


class HumanEvalProblem(Model):
    task_id: Annotated[str, StringConstraints(pattern=r"^(Python|JavaScript)/\d+$")]
    instruction: str
    """The task in words."""
    prompt: str
    """The source up to the function's body, with its documentation."""
    canonical_solution: str
    buggy_solution: str
    bug_type: str
    failure_symptoms: str
    example_test: str
    """A script that tries the documentation's examples. A few hold no assertion."""
    test: str
    """A script with the full tests. In JavaScript it uses `console.assert`, which fails with exit code 0."""

    @property
    def language(self) -> Language:
        return "python" if self.task_id.startswith("Python/") else "js"

    @property
    def correct(self) -> str:
        return self.prompt + self.canonical_solution

    @property
    def buggy(self) -> str:
        return self.prompt + self.buggy_solution


def load(path: Path, language: Language | None = None) -> list[HumanEvalProblem]:
    """The problems in a JSON Lines file, or in a folder's `python.jsonl` and `js.jsonl`; all, or one language's."""
    files = [path]
    if path.is_dir():
        names = [f"{name}.jsonl" for name in ([language] if language else ["python", "js"])]
        if not (files := [path / name for name in names if (path / name).is_file()]):
            raise InputError(f"{path} holds no {' or '.join(names)}. Name the file itself.")
    problems = [problem for file in files for problem in _read(file) if language in (None, problem.language)]
    if not problems:
        raise InputError(f"{path} holds no {language or 'HumanEvalPack'} problems. {_REMEDY}")
    return problems


def _read(file: Path) -> list[HumanEvalProblem]:
    problems: dict[str, HumanEvalProblem] = {}
    # Not splitlines(), which also splits at characters that JSON allows inside a string.
    for number, row in enumerate(read_text(file, _MAX_BYTES).split("\n"), 1):
        if not row.strip():
            continue
        try:
            problem = HumanEvalProblem.model_validate_json(row)
        except ValidationError as error:
            raise InputError(f"{file}, line {number}: not a valid row ({summarise(error)}). {_REMEDY}") from None
        if problem.task_id in problems:
            raise InputError(f"{file}, line {number}: {problem.task_id} is there twice. {_REMEDY}")
        problems[problem.task_id] = problem
    return list(problems.values())
