"""A checkout of a project's HEAD, with its store."""

import subprocess

from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store


def sh(folder, script):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


class Workspace:
    def __init__(self, project, ignored=()):
        self.store = Store(project.root / "store", project.repo, ignored)
        self.head = project.git("rev-parse", "HEAD")
        self.base = self.store.work_of(self.head)
        self.checkout = Checkout(self.store, project.root / "work")
        self.path = self.checkout.path
        self.checkout.reset(self.base)
        self.checkout.show_history(self.head)

    def after(self, script):
        sh(self.path, script)
        return {change.path: change.status for change in self.store.changes(self.base, self.checkout.snapshot())}
