"""Moving the run's branch while the graph walks on and the next checkout is laid out."""

from concurrent.futures import Future, ThreadPoolExecutor

from ..orchestrator.handoff.branch import publish
from ..orchestrator.ledger.ledger import Ledger
from ..orchestrator.workspace.store import Store


class Publisher:
    """Wait for it before an agent is called and before the next commit. A crash is made good by `recover`."""

    def __init__(self, ledger: Ledger, store: Store) -> None:
        self._ledger, self._store = ledger, store
        self._thread = ThreadPoolExecutor(1)
        self._last: Future[None] | None = None

    def start(self) -> None:
        self._last = self._thread.submit(publish, self._ledger, self._store)

    def wait(self) -> None:
        """Raises what went wrong."""
        if self._last:
            self._last.result()

    def close(self) -> None:
        self._thread.shutdown()
