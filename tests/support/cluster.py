"""Workers as processes with state directories of their own, and a project whose work travels by a bare remote."""

import os
import signal
import subprocess

import nextleg
from nextleg.orchestrator.cluster.submit import submit
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.session.driving import open_ledger

from .driving import SEATS, agents
from .project import NEXTLEG, until

PATIENCE = 300


class Cluster:
    def __init__(self, project, servers):
        self.project, self.servers, self.workers = project, servers, []
        self.queue, self.remote = f"test-{os.urandom(4).hex()}", project.root / "remote.git"
        project.git("init", "-q", "--bare", str(self.remote))
        project.git("remote", "add", "origin", str(self.remote))

    def worker(self, slots=1, **environment):
        home = self.project.root / f"worker-{len(self.workers)}"
        home.mkdir()
        with (home / "log").open("wb") as log:
            process = subprocess.Popen(
                [NEXTLEG, "worker", "--queue", self.queue, "--slots", str(slots)],
                env={**os.environ, "NEXTLEG_HOME": str(home), **environment},
                cwd=home,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        process.log = (home / "log").read_text
        self.workers.append(process)
        return process

    def submit(self, goal=None, **given):
        """The id of a new run. A keyword that names a slot is its script; any other is a flag."""
        scripts = {slot: given.pop(slot) for slot in SEATS if slot in given}
        flags = {**agents(self.project, **scripts), **given.pop("specs", {}), **given}
        return submit(goal or self.project.goal(), self.queue, repository=self.project.repo, **flags).run

    def in_remote(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.remote, text=True).strip()

    def close(self):
        for process in self.workers:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self.workers:
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            print(process.log())
        self.workers = []


def stopped(run, state):
    status = until(lambda: (now := nextleg.status(run)).state not in ("running", "waiting") and now, PATIENCE)
    assert status.state == state, status.reason
    return status


def records_of(run, kind):
    with open_ledger(run) as ledger:
        return ledger.all(kind)


def takers(run):
    """The process ids of the workers that have taken this run, in order."""
    taken = [notice.text.split()[1] for notice in records_of(run, Notice) if "has taken the run" in notice.text]
    return [int(name.partition("@")[0]) for name in taken]
