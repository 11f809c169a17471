"""A scratch repository and a verifier for it, driven in this process."""

from nextleg.orchestrator.contract.evidence import VerificationRequest
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.shell import Shell

from .project import FILES, PYTHON, Project

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q"


class Bench:
    def __init__(self, root, verify, files=FILES, secrets=None, shell=None, **keys):
        self.project = Project(root, files)
        self.folder = root / "state/run"
        self.goal = Goal.model_validate({"outcome": "It works.", "verify": verify, **keys})
        self.store = Store(self.folder / "store", self.project.repo)
        self.ledger = Ledger(open_tables(root / "state"), "run", Secrets.of(secrets or {}))
        self.shell = Shell(self.folder / "jobs", **(shell or {}))
        self.base = self.store.work_of(self.project.git("rev-parse", "HEAD") if files else None)
        self.restart()

    def restart(self):
        self.verifier = Verifier(self.goal, self.store, self.shell, self.ledger, self.folder)

    def tree(self, files, on=None):
        """The base, or `on`, with these files. None deletes one."""
        saved = {
            name: None if text is None else ("100755", self.store.save(text.encode())) for name, text in files.items()
        }
        return self.store.edit(on or self.base, saved)

    def baseline(self):
        return self.verifier.baseline(self.base, self.goal.verify)

    def judge(self, files, **claim):
        keys = {"base": self.base, "before": self.base, "checks": self.goal.verify} | claim
        return self.verifier.judge(VerificationRequest(tree=self.tree(files, keys["before"]), **keys))

    def refusal(self, files, **claim):
        """The kind of the problem with this work, at its checkpoint or at the final checks. None if it is done."""
        self.problems = self.judge(files, **claim).problems or self.judge(files, final=True, **claim).problems
        return self.problems[0].kind if self.problems else None

    @property
    def runs(self):
        return len(self.ledger.all(Activity))
