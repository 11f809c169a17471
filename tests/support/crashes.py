"""Kills a run at a chosen side effect or moment, resumes it, and compares it with one that was left alone.

`make crashes` tries every boundary and 200 random moments. The test suite tries a seeded sample.
"""

import errno
import itertools
import os
import random
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil

import nextleg
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.runtime.checkpointer import Checkpointer
from nextleg.orchestrator.session.driving import open_ledger
from support.driving import READERS, agents
from support.forking import PROCESSES
from support.project import Project, step

ROLES = ("planner", "generator", "evaluator", *READERS)
PLAN = [step(name, [f"grep -q right {name}.txt"], files=[f"{name}.txt"]) for name in "abc"]
# What each agent does follows from what it is given, never from how often it has been called.
SCRIPTS = {
    "planner": f"say(design='Three files.', checkpoints={PLAN})",
    "generator": """
        name, again = brief['checkpoint'], 'was not accepted' in prompt
        write(name + '.txt', 'wrong' if name == 'a' and not again else 'right, mended' if again else 'right')
        name == 'c' and write('extra.txt', 'unlisted')
        say(summary='Done.', usage=dict(usd=1))
    """,
    "evaluator": """
        fine = brief['checkpoint'] != 'b' or 'mended' in Path('b.txt').read_text()
        verdict(fine, *[dict(severity='blocking', text='unmended', probe='grep -q mended b.txt')] * (not fine))
    """,
}
# Git commands that only read, or only add objects that nothing refers to yet, leave no state of their own.
GIT_WRITES = {"init", "read-tree", "clean", "add", "update-index", "commit-tree", "unpack-objects", "update-ref"}


def _drive(root, flags, fault, counted):
    """In a child process: start the run, or resume it if it exists."""
    os.environ.update(NEXTLEG_HOME=str(root / "state"), XDG_CONFIG_HOME=str(root), GIT_CONFIG_GLOBAL=os.devnull)
    kind, when = fault
    count = itertools.count(1)

    def boundary():
        counted.value = now = next(count)
        if kind == "kill" and now == when:
            os.kill(os.getpid(), signal.SIGKILL)
        if kind == "full disk" and now >= when:
            raise OSError(errno.ENOSPC, "No space left on device")

    def after_boundary(owner, name, applies=lambda *_: True):
        real = getattr(owner, name)

        def patched(*args, **kwargs):
            if applies(*args):
                boundary()
            return real(*args, **kwargs)

        setattr(owner, name, patched)

    after_boundary(SqliteTables, "append")
    after_boundary(Checkpointer, "put")
    after_boundary(psutil.Popen, "__init__")
    after_boundary(subprocess.Popen, "__init__", lambda _, argv: argv[0] == "git" and GIT_WRITES.intersection(argv))
    if kind == "moment":
        threading.Timer(when, os.kill, [os.getpid(), signal.SIGKILL]).start()
    try:
        _start_or_resume(root, flags)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    os._exit(0)


def _start_or_resume(root, flags):
    try:
        nextleg.status(repository=root / "repo")
    except nextleg.InputError:
        nextleg.run(root / "goal.yaml", repository=root / "repo", on_drift="record", **flags)
    else:
        nextleg.resume(repository=root / "repo")


def trial(root, *faults):
    """Drive a run through these faults and then to its end. Returns what must not depend on them."""
    project = Project(root)
    project.goal(verify=["grep -q right c.txt"], checkpoints=None)
    flags, counted = agents(project, **SCRIPTS), PROCESSES.Value("i", 0, lock=False)
    for fault in [*faults, (None, None)]:
        started = time.monotonic()
        child = PROCESSES.Process(target=_drive, args=(root, flags, fault, counted))
        child.start()
        child.join()
        assert child.exitcode in (0, -9), f"{fault} ended with {child.exitcode}"
    status = nextleg.status(repository=project.repo, home=root / "state")
    with open_ledger(status.run, root / "state") as ledger:
        rounds, calls = ledger.all(Round), ledger.all(Call)
    return {
        "result": {
            "state": status.state,
            "files": [row for row in project.git("ls-tree", status.branch).splitlines() if ".nextleg" not in row],
            "commits": project.git("log", "--format=%s", f"main..{status.branch}").splitlines(),
            "rounds": [(round_.number, round_.checkpoint, round_.outcome) for round_ in rounds],
            "finished calls": sorted(call.role for call in calls),
            "branches": len(project.git("branch").splitlines()),
        },
        "calls": {role: len(project.calls(role)) for role in ROLES},
        "usd": status.spent.usd,
        "boundaries": counted.value,
        "seconds": time.monotonic() - started,
    }


def compare(calm, crashed, faults=1):
    assert crashed["result"] == calm["result"]
    repeated = {role: crashed["calls"][role] - calm["calls"][role] for role in ROLES}
    # The three readers are in flight together.
    in_flight = max(repeated[role] for role in READERS) + sum(repeated[role] for role in ROLES[:3])
    assert min(repeated.values()) >= 0 and in_flight <= faults, repeated
    assert calm["usd"] <= crashed["usd"] <= calm["usd"] + repeated["generator"]


def main(seed=0):
    with tempfile.TemporaryDirectory() as folder:
        trial(Path(folder) / "warm")
        calm, chance = trial(Path(folder) / "calm"), random.Random(seed)
        boundaries = range(1, calm["boundaries"] + 1)
        faults = [("kill", number) for number in boundaries]
        faults += [("moment", chance.uniform(0, calm["seconds"])) for _ in range(200)]
        faults += [("full disk", number) for number in chance.sample(boundaries, 40)]
        failed = 0
        for number, fault in enumerate(faults):
            try:
                compare(calm, trial(Path(folder) / str(number), fault))
            except Exception as error:
                failed += 1
                print(fault, repr(error), flush=True)
    print(f"{len(boundaries)} boundaries, 200 moments, 40 full disks\n{len(faults) - failed} passed, {failed} failed")
    return bool(failed)
