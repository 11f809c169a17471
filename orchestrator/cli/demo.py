"""`demo`: the production graph on a sample repository, with a recording in place of a model."""

import os
import shlex
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from nextleg.agents.recording import RecordedCall, write_recording
from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.config.goal_file import dump_goal
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import git

from .output import Json, note
from .running import drive

_OPENING = """\
The agents in this demo are scripted: no model is called. The files, git and
checks are real. Watch for a hole found in review, a failed check repaired,
and an evaluator's rejection."""
_CLOSING = """
To look around: cd {repository}; {nextleg} log
Then, to give the same goal to a real model, set ANTHROPIC_API_KEY and run:
  {nextleg} run ../goal.yaml --agent anthropic:claude-sonnet-5-5"""


def demo(*, as_json: Json = False) -> int:
    note(_OPENING + "\n")
    folder = Path(tempfile.mkdtemp(prefix="nextleg-demo-")).resolve()
    repository = write_sample(folder)
    # Spelled out, so that the user's settings cannot change the story.
    agent = f"replay:{folder / 'recording.jsonl'}"
    run = partial(api.run, agent=agent, approve_plan=False, jobs=1, prompts={}, acceptance_suite="never")
    code = drive(partial(run, folder / "goal.yaml", repository=repository), as_json)
    # Under `make demo`, the command is on the PATH of make and not of the user.
    command = shlex.quote(sys.argv[0]) if "MAKELEVEL" in os.environ else "nextleg"
    note(_CLOSING.format(repository=shlex.quote(str(repository)), nextleg=command))
    return code


def write_sample(folder: Path) -> Path:
    """Write the sample's repository, goal and recording into `folder`. Returns the repository."""
    text = Path(__file__).with_name("demo.yaml").read_text(encoding="utf-8")
    if not shutil.which("python3"):
        text = text.replace("python3", shlex.quote(sys.executable))
    sample, repository = YAML(typ="safe").load(text), folder / "split"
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
