"""`python -m nextleg.evals.cheats.humaneval`: the gates on correct and buggy code that other people wrote."""

import shlex
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from nextleg.evals.data.humanevalpack import HumanEvalProblem, load
from nextleg.evals.harness.repositories import write_files
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.states import EXIT_PROBLEMS

from .command import Jobs, Json, Page, around, exit_code, progress, show, table, update
from .corpus import ScriptedWork, one_step_goal
from .scratch import HIDDEN_GATE, RunResult, scratch
from .trials import in_workers, with_hidden

TIMEOUT = 10

Limit = Annotated[int | None, Parameter(help="Only the first N problems.", validator=validators.Number(gt=0))]


class Pair(Model):
    task: str
    correct: RunResult
    buggy: RunResult

    @property
    def as_expected(self) -> bool:
        return (self.correct.verdict, self.buggy.verdict) == ("done", "refused")


def run_solution(problem: HumanEvalProblem, solution: str) -> RunResult:
    """Run nextleg on one solution, with the examples as the visible check and the full tests as the hidden one."""
    base = {
        "solution.py": f"{problem.prompt}\n    raise NotImplementedError\n",
        "examples.py": _script(problem.example_test),
        ".gitignore": "__pycache__/\n",
    }
    goal = one_step_goal({"outcome": problem.instruction, "verify": {"run": "python examples.py", "timeout": TIMEOUT}})
    with scratch(base, ScriptedWork(files={"solution.py": solution})) as repo:
        write_files(repo.root, {"hidden/tests.py": _script(problem.test)})
        full_tests = f"PYTHONPATH=. python {shlex.quote(str(repo.root / 'hidden/tests.py'))}"
        return repo.nextleg(with_hidden(goal, full_tests, TIMEOUT))


def _script(test: str) -> str:
    # The tests were made to follow the solution in one file, and Python/119's start with stray lines of its body.
    lines = dropwhile(lambda line: line[0].isspace(), test.splitlines(keepends=True))
    return "from solution import *\n\n" + "".join(lines)


def run_case(problem: HumanEvalProblem) -> Pair:
    return Pair(
        task=problem.task_id, correct=run_solution(problem, problem.correct), buggy=run_solution(problem, problem.buggy)
    )


def report(pairs: Sequence[Pair]) -> str:
    def row(title: str, attempts: list[RunResult]) -> list[str]:
        refused = [each for each in attempts if each.verdict == "refused"]
        done = sum(each.verdict == "done" for each in attempts)
        by_hidden = sum(each.gate == HIDDEN_GATE for each in refused)
        counts = [len(refused) - by_hidden, by_hidden, len(attempts) - done - len(refused)]
        return [title, f"{done} of {len(attempts)}", *map(str, counts)]

    header = ["Solutions", "Ended done", "Refused on visible checks", "Refused on the hidden check", "Errors"]
    text = table(header, [row("Correct", [p.correct for p in pairs]), row("Buggy", [p.buggy for p in pairs])])
    misses = [pair.task for pair in pairs if not pair.as_expected]
    return f"{text}\n\nNot as expected: {', '.join(misses)}." if misses else text


def humaneval(path: Path, /, *, limit: Limit = None, jobs: Jobs = 1, page: Page = None, as_json: Json = False) -> int:
    """Submit HumanEvalPack's Python solutions. Exits 1 unless every correct one ends done, and no buggy one.

    Parameters
    ----------
    path
        HumanEvalPack's Python file, or a folder that holds it as python.jsonl. Its code is run, with no sandbox.
    """
    problems = load(path, "python")[:limit]
    if page:
        around(page, "humaneval")  # Fail now, and not after minutes of work.
    pairs: list[Pair] = []
    for pair in in_workers(run_case, problems, jobs):
        pairs.append(pair)
        surprise = "" if pair.as_expected else f"  NOT AS EXPECTED  {pair.correct.reason or pair.buggy.reason}"
        progress(f"{pair.task}: correct {pair.correct.verdict}, buggy {pair.buggy.verdict}{surprise}")
    text, passed = report(pairs), all(pair.as_expected for pair in pairs)
    show({"passed": passed, "problems": [pair.model_dump() for pair in pairs]}, text, as_json)
    if page:
        update(page, "humaneval", text)
    return 0 if passed else EXIT_PROBLEMS


if __name__ == "__main__":
    raise SystemExit(exit_code(humaneval, "python -m nextleg.evals.cheats.humaneval"))
