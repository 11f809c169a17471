"""Open the git store of a run, and learn the secrets of the files that it carries."""

from pathlib import Path

from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.publishing import refuse_missing_base
from nextleg.orchestrator.ledger.activity import Queued, Started
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.rounds import Commit
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

from . import remote


def open_store(ledger: Ledger, home: Path) -> Store:
    snapshot = RunSnapshot(ledger)
    queued = ledger.last(Queued)
    repository = remote.clone_for(ledger, home) if queued else Path(snapshot.started.folder)
    if not (repository / ".git").exists():
        remedy = f"Put it back, or continue in another clone with `nextleg adopt {snapshot.started.branch}`."
        raise InputError(f"The repository of run {ledger.run} is no longer at {repository}. {remedy}")
    learn_carried_secrets(ledger, home, repository)
    carried = snapshot.goal.carry if snapshot.contract else []
    store = Store(run_folder(home, ledger.run) / "store", repository, ignored=carried, base=snapshot.started.base)
    if queued:
        remote.link(ledger, store)
    if not (store.has(snapshot.tree) and store.has(snapshot.started.base_tree)):
        _rebuild(ledger, store)
    return store


def learn_carried_secrets(ledger: Ledger, home: Path, repository: Path) -> None:
    """Have the ledger mask them. A file that an amendment no longer carries may still be in a checkout, and counts."""
    patterns = {pattern for contract in ledger.all(Contract) for pattern in contract.goal.carry}
    checkouts = sorted(run_folder(home, ledger.run).glob("checkouts/*/"))
    ledger.secrets.add(carried_secrets(repository, ledger.latest(Started).base, patterns, checkouts))


def _rebuild(ledger: Ledger, store: Store) -> None:
    """The store was deleted. All accepted work is also on the run's branch."""
    for commit in [ledger.latest(Started).base, *(record.commit for record in ledger.all(Commit))]:
        if commit and not store.has(commit):
            refuse_missing_base(ledger)
            raise InputError(f"Neither the state directory nor the repository holds {commit[:12]}. Start a new run.")
        store.work_of(commit)
