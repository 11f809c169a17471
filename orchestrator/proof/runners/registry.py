"""Finds the adapters: those in this folder, and those of plug-ins."""

import pkgutil
import re
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.proof.reports import RunnerReport
from nextleg.orchestrator.proof.trees import TreeFiles

from .protocol import Runner

ENTRY_POINT_GROUP = "nextleg.runners"


@cache
def all_runners() -> list[Runner]:
    """Plug-ins come first, so that one can take over a kind of file."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    built_in = [runner for name in names for runner in getattr(import_module(f".{name}", __package__), "RUNNERS", [])]
    return [*map(_load_plug_in, entry_points(group=ENTRY_POINT_GROUP)), *built_in]


def _load_plug_in(plug_in: EntryPoint) -> Runner:
    try:
        runner: Runner = plug_in.load()()
    except Exception as error:
        raise InputError(f"The plug-in {plug_in.value} cannot be loaded ({error!r}). Reinstall its package.") from None
    return runner


def runner_of(path: str, report: RunnerReport | None = None) -> Runner:
    """The adapter for a file of tests, by preference one that reported. With none, the defaults."""
    fitting = [runner for runner in all_runners() if path.endswith(runner.suffixes)]
    reported = [runner for runner in fitting if report and runner.name in report.runners]
    return next(iter(reported + fitting), Runner())


def runner_of_mixed(path: str, *trees: TreeFiles) -> Runner | None:
    """The adapter that can tell this file's tests from its code, if it holds both in one of these trees."""
    return next((runner for runner in all_runners() for tree in trees if runner.is_mixed(path, tree)), None)


def is_suite_file(path: str) -> bool:
    return any(re.search(runner.suite_files, path) for runner in all_runners())
