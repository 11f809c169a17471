"""Scratch repositories, agents that answer at once, and the bare loop that a round is compared with."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import NOBODY, git
from nextleg.orchestrator.git.folders import write_into

_AGENT = """\
import json, os, sys, time
sys.stdin.read()
brief = json.load(open(os.environ["NEXTLEG_BRIEF"]))
if "criteria" in brief:
    time.sleep(float(sys.argv[2]))
    print(json.dumps({"criteria": [{"id": c["id"], "met": True, "evidence": "ran it"} for c in brief["criteria"]]}))
else:
    time.sleep(float(sys.argv[1]))
    for name in sys.argv[3:]:
        open(name.format(**brief), "w").write(str(brief["round"]))
    print(json.dumps({"summary": "One more.", "abandoned": [f"Route {brief['round']:04} led nowhere."]}))
"""


@dataclass(frozen=True)
class Workload:
    folder: Path
    sleeps: tuple[float, float] = (0, 0)
    """The seconds that the generator and the evaluator take."""
    writes: str = "count.txt {checkpoint}"
    """The generator's files. By default it changes one, and adds one for each checkpoint."""

    @property
    def repository(self) -> Path:
        return self.folder / "repository"

    @property
    def home(self) -> Path:
        return self.folder / "state"

    def agent(self) -> list[str]:
        return [sys.executable, str(self.folder / "agent.py"), *map(str, self.sleeps), *self.writes.split()]

    def flags(self) -> dict[str, Any]:
        spec = f"cmd:{shlex.join(self.agent())}"
        return {"agent": spec, "reviewer": "none", "sandbox": "off", "repository": self.repository, "home": self.home}


def make_workload(folder: Path, files: int, **agents: Any) -> Workload:
    workload = Workload(folder, **agents)
    parts = {f"src/part{number // 100}/file{number}.txt": f"file {number}\n" for number in range(files)}
    write_into(workload.repository, {**parts, "count.txt": "0"})
    (folder / "agent.py").write_text(_AGENT)
    git(workload.repository, "init", "-q")
    git(workload.repository, "add", "-A")
    git(workload.repository, *NOBODY, "commit", "-qm", "Start")
    return workload


def climbing(rounds: int, check: str) -> Goal:
    """One checkpoint whose figure improves each round, and passes in the last."""
    verify = [{"run": check, "at_least": rounds}]
    checkpoint = {"id": "climb", "goal": "The count is high enough.", "verify": verify}
    return Goal.model_validate(
        {"outcome": "Counted.", "verify": verify, "checkpoints": [checkpoint], "budget": {"rounds": rounds}}
    )


def stepping(rounds: int, check: str) -> Goal:
    """A checkpoint for each round, so that every round is evaluated and committed."""
    verify = [{"run": check, "at_least": 1}]
    steps = [{"id": f"step{n}", "goal": "The count goes up.", "verify": verify} for n in range(rounds)]
    return Goal.model_validate(
        {"outcome": "Counted.", "verify": verify, "checkpoints": steps, "budget": {"rounds": rounds}}
    )


def bare_round(workload: Workload, checkout: Path, number: int, checkpoint: str, check: str) -> float:
    """Seconds for what a shell loop does: call the agent, run the check, commit."""
    started, brief = time.perf_counter(), workload.folder / "brief.json"
    brief.write_text(json.dumps({"round": number, "checkpoint": checkpoint}))
    env = {**os.environ, "NEXTLEG_BRIEF": str(brief)}
    subprocess.run(workload.agent(), cwd=checkout, input=b"Go on.", env=env, capture_output=True, check=True)
    subprocess.run(check, shell=True, cwd=checkout, capture_output=True, check=True)
    git(checkout, "add", "-A")
    git(checkout, *NOBODY, "commit", "-qm", f"Round {number}")
    return time.perf_counter() - started
