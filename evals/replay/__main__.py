"""`python -m nextleg.evals.replay`"""

import compileall
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nextleg
from nextleg.evals.cheats.command import Page, exit_code, progress, table, update
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_PROBLEMS
from nextleg.orchestrator.git.commands import git

from .trials import Project, Replay, commits_of, replay, time_start

Only = Annotated[tuple[str, ...], Parameter(negative="", help="A project's name, without its owner.")]
_MOST_SKIPPED = 6


def main(folder: Path, *, only: Only = (), commits: int = 5, timing: bool = False, page: Page = None) -> int:
    """Replay maintainers' commits through `nextleg run`. Exits 1 if one that works is refused.

    Parameters
    ----------
    folder
        Gets the clones, and results.jsonl. A commit that is in that file is not replayed again.
    commits
        How many to replay of each project.
    timing
        Time the start of a run on each project's newest commit instead.
    """
    listed = tomllib.loads(Path(__file__).with_name("projects.toml").read_text())
    projects = {name.partition("/")[2]: Project(name=name, **keys) for name, keys in listed.items()}
    if unknown := sorted({*only} - projects.keys()):
        raise InputError(f"There is no project {unknown[0]}. Choose from: {', '.join(projects)}.")
    folder, rows, refused = folder.absolute(), [], False
    for name in only or projects:
        project, clone = projects[name], folder / name
        if not clone.exists():
            folder.mkdir(parents=True, exist_ok=True)
            git(folder, "clone", "-q", "--bare", f"https://github.com/{project.name}", name)
        if timing:
            rows.append(_timing_row(project, clone))
        else:
            replays = list(_replays(project, clone, commits, folder / "results.jsonl"))
            refused |= any(each.verdict == "refused" for each in replays)
            rows.append(_replay_row(project, replays))
    print(text := table(list(rows[0]), [list(row.values()) for row in rows]))
    if page:
        update(page, "timing" if timing else "replay", text)
    return EXIT_PROBLEMS if refused else 0


def _replays(project: Project, clone: Path, wanted: int, results: Path) -> Iterator[Replay]:
    """Replay commits until enough have counted. One that fails without nextleg too says nothing about it."""
    results.touch()
    known = {(r.project, r.commit): r for r in map(Replay.model_validate_json, results.read_text().splitlines())}
    counted = 0
    for commit in islice(commits_of(project, clone), wanted + _MOST_SKIPPED):
        if not (result := known.get((project.name, commit))):
            result = replay(project, clone, commit)
            with results.open("a") as file:
                print(result.model_dump_json(), file=file)
            progress(f"{project.name} {commit}: {result.verdict} {result.reason}")
        yield result
        if (counted := counted + (result.verdict != "fails by itself")) == wanted:
            return


def _replay_row(project: Project, replays: list[Replay]) -> dict[str, str]:
    done = [each for each in replays if each.verdict == "done"]
    return {
        "project": f"[{project.name}](https://github.com/{project.name})",
        "tools": project.tools,
        "done": str(len(done)),
        "with tests counted": str(sum(bool(each.tests) for each in done)),
        **{v: " ".join(f"`{r.commit}`" for r in replays if r.verdict == v) for v in ("refused", "fails by itself")},
    }


def _timing_row(project: Project, clone: Path) -> dict[str, str]:
    # An install by pip has its bytecode. A checkout may have none, and would be compiled at each start.
    for folder in Path(nextleg.__file__).parent.iterdir():
        compileall.compile_dir(folder, quiet=2)
    times = time_start(project, clone, next(commits_of(project, clone)))
    row = {"project": project.name}
    for kind, plain, run in zip(("elapsed", "processor"), times["plain"], times["nextleg"], strict=True):
        row[f"{kind} seconds: plain, nextleg"] = f"{plain:.1f}, {run:.1f}"
        row[f"{kind} ratio"] = f"{run / plain:.2f}"
    return row


if __name__ == "__main__":
    raise SystemExit(exit_code(main, "python -m nextleg.evals.replay"))
