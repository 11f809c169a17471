"""`make bench-cluster`: how throughput grows with workers, and what a run asks of the database.

The agents are scripted and only sleep, so this measures the cluster and no model.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import psycopg

from nextleg.evals.bench.workloads import Workload, make_workload, stepping
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.tables import DSN_VARIABLE
from nextleg.orchestrator.session.driving import open_ledger

from .servers import running_servers
from .submit import submit

AGENT_SECONDS = 5
RUNS_A_WORKER = 5
WANTED_GAIN = 3.2
_COUNTERS = """
    select xact_commit, pg_current_wal_lsn() - '0/0', (select count(*) from records), pg_total_relation_size('records')
    from pg_stat_database where datname = current_database()
"""


@contextmanager
def _workers(count: int, queue: str, folder: Path, first_run: str) -> Iterator[None]:
    """Start workers, and yield once they have begun on `first_run`."""
    words, processes = [sys.executable, "-P", "-m", "nextleg", "worker", "--queue", queue], []
    try:
        for number in range(count):
            environment = {**os.environ, "NEXTLEG_HOME": str(folder / f"{queue}-{number}")}
            with (folder / f"{queue}-{number}.log").open("wb") as log:
                processes.append(subprocess.Popen(words, env=environment, stdout=log, stderr=log))
        with open_ledger(first_run) as ledger:
            while ledger.latest(StateChanged).state == "waiting":
                _require_alive(processes)
                time.sleep(0.1)
        yield
        _require_alive(processes)
    finally:
        for process in processes:
            process.send_signal(signal.SIGTERM)
        for process in processes:
            process.wait()


def _require_alive(workers: list[subprocess.Popen[bytes]]) -> None:
    if any(worker.poll() is not None for worker in workers):
        raise RuntimeError("a worker has ended early")


def _counters() -> list[float]:
    time.sleep(1.5)  # Sessions report to the statistics as they end.
    with psycopg.connect(os.environ[DSN_VARIABLE]) as connection:
        return [float(value) for value in connection.execute(_COUNTERS).fetchone() or ()]


def _finished(run: str) -> tuple[float, float]:
    """When a worker took the run, and when it was done."""
    with open_ledger(run) as ledger:
        while (latest := ledger.latest(StateChanged)).state in ("waiting", "running"):
            time.sleep(2)
        if latest.state != "done":
            raise RuntimeError(f"run {run} is {latest.state}: {latest.reason}")
        return next(change.at for change in ledger.all(StateChanged) if change.state == "running"), latest.at


def measure(workers: int, workload: Workload) -> dict[str, Any]:
    """The runs are queued first. Time counts from the first that is taken to the last that is done."""
    queue, count = f"bench{workers}", workers * RUNS_A_WORKER
    flags = {name: value for name, value in workload.flags().items() if name != "home"}
    runs = [submit(stepping(1, "cat count.txt"), queue, **flags).run for _ in range(count)]
    before = _counters()
    with _workers(workers, queue, workload.folder, runs[0]):
        psutil.cpu_percent()
        taken, done = zip(*map(_finished, runs), strict=True)
        busy = psutil.cpu_percent()
    transactions, log, records, size = ((now - was) / count for now, was in zip(_counters(), before, strict=True))
    return {
        "workers": workers,
        "runs": count,
        "runs_a_minute": round(60 * count / (max(done) - min(taken)), 2),
        "seconds_a_run": round((sum(done) - sum(taken)) / count, 1),
        "each_run": {"transactions": round(transactions), "wal_bytes": round(log), "records": records, "bytes": size},
        "cpu_percent": busy,
        "load": round(os.getloadavg()[0], 1),
    }


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="nextleg-bench-") as scratch, running_servers() as servers:
        folder = Path(scratch)
        workload = make_workload(folder, 1, sleeps=(AGENT_SECONDS, AGENT_SECONDS))
        os.environ.update(servers.environment, NEXTLEG_HOME=str(workload.home), NEXTLEG_REMOTE=str(folder / "remote"))
        git(folder, "init", "-q", "--bare", "remote")
        one, four = measure(1, workload), measure(4, workload)
    gain = round(four["runs_a_minute"] / one["runs_a_minute"], 2)
    print(json.dumps({"cores": os.cpu_count(), "gain": gain, "measured": [one, four]}, indent=1))
    return int(gain < WANTED_GAIN)


if __name__ == "__main__":
    sys.exit(main())
