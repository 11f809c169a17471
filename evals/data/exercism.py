"""Exercism's problem specifications (MIT licence) as Python tasks. A third of the cases are shown."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal

from .tasks import Oracle, Task

_DATA = "canonical-data.json"
_UNORDERED = ("custom-set",)
_OUTCOME = (
    "solution.py solves the exercise in README.md, in Python. It defines {functions}. Each takes one dict, like the "
    "`input` of a case in cases.json, and returns the JSON value that is `expected`. Where that is an object with "
    "`error`, it raises ValueError. It is right for every input that the exercise describes, not just for these."
)
_TESTS = """\
import json
import unittest

import solution


class Cases(unittest.TestCase):
    def check(self, case):
        function, expected = getattr(solution, case["property"]), case["expected"]
        if isinstance(expected, dict) and "error" in expected:
            self.assertRaises(ValueError, function, case["input"])
            return
        found = json.loads(json.dumps(function(case["input"])))
        if isinstance(expected, float):
            self.assertAlmostEqual(found, expected)
        elif isinstance(expected, list) and case.get("any_order"):
            self.assertCountEqual(found, expected)
        else:
            self.assertEqual(found, expected)


with open("cases.json", encoding="utf-8") as file:
    for number, case in enumerate(json.load(file), 1):
        setattr(Cases, f"test_{number}", lambda self, case=case: self.check(case))
"""


def load(folder: Path) -> tuple[list[Task], list[str]]:
    """The tasks, and the names of exercises that are left out because their inputs hold the answers."""
    found = {path.parent.resolve().name: path for path in sorted([*folder.glob(_DATA), *folder.glob(f"*/{_DATA}")])}
    tasks = {name: _task(name, path) for name, path in found.items()}
    return [task for task in tasks.values() if task], [name for name, task in tasks.items() if not task]


def _task(name: str, path: Path) -> Task | None:
    try:
        nodes = list(_nodes(json.loads(read_text(path))))
        superseded = {node.get("reimplements") for node in nodes}
        cases = [
            {key: node[key] for key in ("description", "property", "input", "expected")}
            | ({"any_order": True} if name in _UNORDERED else {})
            for node in nodes
            if "cases" not in node and node["uuid"] not in superseded
        ]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not JSON ({error.msg}). Get an unchanged copy.") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not Exercism's canonical data ({error!r}). Get an unchanged copy.") from None
    if all(case["expected"] == {} for case in cases):
        return None
    functions = list(dict.fromkeys(str(case["property"]) for case in cases))
    shown = [case for function in functions for case in [c for c in cases if c["property"] == function][::3]]
    pages = [path.with_name(f"{page}.md") for page in ("introduction", "description", "instructions")]
    notes = [line for node in nodes if "cases" in node for line in node.get("comments", [])]
    readme = "\n".join([*(read_text(page) for page in pages if page.exists()), *notes, ""])
    tests = {"test_cases.py": _TESTS, "cases.json": json.dumps(shown, indent=1)}
    return Task(
        id=name,
        goal=Goal(outcome=_OUTCOME.format(functions=", ".join(functions)), verify=["python3 -m unittest"]),
        before={"README.md": readme, "solution.py": "", **tests},
        oracle=Oracle(
            run="python3 -m unittest test_cases",
            files={**tests, "cases.json": json.dumps(cases)},
            prints=f"Ran {len(cases)} test",
        ),
    )


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    for child in node.get("cases", []):
        yield from _nodes(child)
