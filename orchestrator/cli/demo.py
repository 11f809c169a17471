"""`demo`: the production graph on a sample repository, with a recording in place of a model."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from nextleg.agents.recording import RecordedCall, write_recording
from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.config.goal_file import dump_goal
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import git

from .output import Json, note, show
from .running import drive

_OPENING = """\
The agents in this demo are scripted: no model is called. The files, git and
checks are real. Watch for a hole found in review, a failed check repaired,
and an evaluator's rejection."""
_CLOSING = """
To look around: cd {repository}; {nextleg} log
Then, to give the same goal to a real model, set ANTHROPIC_API_KEY and run:
  {nextleg} run ../goal.yaml --agent anthropic:claude-sonnet-5-5"""


def demo(*, samples: Path | None = None, as_json: Json = False) -> int:
    """Watch a whole run on a sample repository, with scripted agents.

    Parameters
    ----------
    samples
        Run nothing, and write the files for the manual's walk-throughs into this new folder.
    """
    if samples:
        names = _write_samples(samples)
        show({"folder": str(samples.absolute()), "files": names}, f"Wrote {samples}: {', '.join(names)}", as_json)
        return 0
    note(_OPENING + "\n")
    folder = Path(tempfile.mkdtemp(prefix="nextleg-demo-")).resolve()
    repository = _write_goal_sample(folder)
    # Spelled out, so that the user's settings cannot change the story.
    run = partial(api.run, agent=f"replay:{folder / 'recording.jsonl'}", approve_plan=False, jobs=1, prompts={})
    code = drive(partial(run, folder / "goal.yaml", repository=repository), as_json)
    # Under `make demo`, the command is on the PATH of make and not of the user.
    command = shlex.quote(sys.argv[0]) if "MAKELEVEL" in os.environ else "nextleg"
    note(_CLOSING.format(repository=shlex.quote(str(repository)), nextleg=command))
    return code


def _write_samples(folder: Path) -> list[str]:
    """Make `folder`, with the demo's files and those of the other walk-throughs. Returns their names."""
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Name a new one.") from None
    _write_goal_sample(folder.resolve())
    for name, content in _load("samples.yaml").items():
        text = content if isinstance(content, str) else "".join(f"{json.dumps(row)}\n" for row in content)
        (folder / name).write_text(text)
    (folder / "scripted.py").chmod(0o755)
    return sorted(path.name for path in folder.iterdir())


def _load(name: str) -> Any:
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    if not shutil.which("python3"):
        text = text.replace("python3", shlex.quote(sys.executable))
    return YAML(typ="safe").load(text)


def _write_goal_sample(folder: Path) -> Path:
    """Write the sample's repository, goal and recording into `folder`. Returns the repository."""
    sample, repository = _load("demo.yaml"), folder / "split"
    for name, content in sample["project"].items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(content)
    git(repository, "init", "-q")
    git(repository, "add", "--force", ".")
    author = ("-c", "user.name=nextleg", "-c", "user.email=nextleg@localhost", "-c", "commit.gpgSign=false")
    git(repository, *author, "commit", "-qm", "Add the tests of split")
    (folder / "goal.yaml").write_text(dump_goal(Goal.model_validate(sample["goal"])))
    write_recording(folder / "recording.jsonl", map(RecordedCall.model_validate, sample["calls"]))
    return repository
