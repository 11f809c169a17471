"""Find ignored files in the user's checkout that a check needs, such as a generated `_version.py`."""

import os
import re
from itertools import islice
from pathlib import Path, PurePosixPath

from nextleg.orchestrator.git.carried import carried_paths, carried_secrets
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.sandbox.credentials import is_dotenv

from .check_evaluation import CheckEvaluation
from .check_run import CheckRun
from .check_runner import RunVariant
from .conventions import SOURCE
from .outcomes import grade

_NEVER_AN_INPUT = re.compile(
    r"(^|/)(node_modules|__pycache__|\.nextleg|\.\w*_cache|\.[nt]ox|htmlcov)(/|$)|\.(pyc|log)$"
)
_MOST_PATHS = 20
_MOST_FILES = 2000


def needed_ignored_files(evaluation: CheckEvaluation) -> list[str]:
    """Run a check that fails on the base once more, with the likeliest ignored files. Returns those that it needs.

    They are returned only the first time. The files may be stale output of the very work that is asked for, and a user
    who resumes the run as it is has chosen to go on without them.
    """
    check, runner, base = evaluation.check, evaluation.runner, evaluation.request.base
    without = evaluation.then.run
    if not (check.run and evaluation.then.reason) or check.known_gap or without.cut_off:
        return []
    variant = RunVariant(carry=tuple(_candidates(runner.builder.repository, runner.builder.goal.carry, without.output)))
    if not variant.carry or runner.known(check, base, variant):
        return []
    with_them = runner.run(check, base, variant, reuse_failure=True)
    no_longer_missed = [path for path in variant.carry if _is_missed(path, without) and not _is_missed(path, with_them)]
    passes = not grade(check, with_them, lambda case: False).reason
    return no_longer_missed or (list(variant.carry) if passes or _tests_run(with_them) > _tests_run(without) else [])


def _candidates(repository: Path, carry: list[str], output: str) -> list[str]:
    """List the ignored paths that are source files or that the output names. None that holds a secret is tried."""
    flags = ("-oiz", "--exclude-standard", "--directory", "--no-empty-directory")
    listing = git(repository, "ls-files", *flags, env={"GIT_OPTIONAL_LOCKS": "0"}).split("\0")[:-1]
    paths = {name.rstrip("/") for name in listing if not _NEVER_AN_INPUT.search(name)} - {
        *carried_paths(repository, carry)
    }
    likely = sorted(path for path in paths if path.endswith(SOURCE) or _pattern(path).search(output))
    return [
        path
        for path in likely[:_MOST_PATHS]
        if _is_small(repository / path)
        and not (is_dotenv(PurePosixPath(path).name) or (repository / path / "pyvenv.cfg").exists())
        and not carried_secrets(repository, None, [path])
    ]


def _is_small(path: Path) -> bool:
    files = (name for _, _, names in os.walk(path) for name in names)
    return not path.is_symlink() and path.stat().st_size < 2**26 and not any(islice(files, _MOST_FILES, None))


def _pattern(path: str) -> re.Pattern[str]:
    """An import names a source file without its suffix."""
    name = PurePosixPath(path).stem if path.endswith(SOURCE) else PurePosixPath(path).name
    return re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")


def _is_missed(path: str, run: CheckRun) -> bool:
    complaints = re.findall(
        r"(?im)^.*(?:no such|no module|not found|not exist|cannot|can't|ENOENT|resolve).*", run.output
    )
    return any(map(_pattern(path).search, complaints))


def _tests_run(run: CheckRun) -> int:
    return sum(case.ran for case in run.report.cases) if run.report else 0
