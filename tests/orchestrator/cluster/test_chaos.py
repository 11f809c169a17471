"""Three workers take 60 runs while one is killed, one is frozen, and both servers crash and come back."""

import json
import signal
import time
from collections import Counter

import pytest

from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.ledger.activity import Call, StateChanged
from support.cluster import PATIENCE, records_of, stopped, takers
from support.project import steps, until

pytestmark = pytest.mark.cluster
RUNS = 60
# Each agent notes when it began, outside everything that nextleg keeps. A file named after its worker holds it up.
NOTES = """
with open(ROOT / "begun", "a") as file:
    print(json.dumps([brief["checkpoint"], role, brief["round"], time.time()]), file=file)
worker = subprocess.getoutput(f"ps -o ppid= -p {os.getppid()}").strip()  # An agent runs under `sh`.
trap = ROOT / f"trap-{worker}"
if role == "evaluator" and trap.exists():
    write(f"{trap}-sprung", brief["checkpoint"])
    while trap.exists(): time.sleep(0.1)
"""
GENERATOR = NOTES + "if int(brief['checkpoint'][1:]) % 10: write(brief['checkpoint'] + '.txt', brief['checkpoint'])"


def strike_in_a_call(project, worker, number):
    """After the generator's call and during the evaluator's, so that the run has work which is not yet accepted."""
    trap = project.root / f"trap-{worker.pid}"
    trap.touch()
    sprung = trap.with_name(f"{trap.name}-sprung")
    checkpoint = until(lambda: sprung.exists() and sprung.read_text(), PATIENCE)
    worker.send_signal(number)
    trap.unlink()
    return checkpoint


def test_every_run_ends_once_and_rightly_and_no_finished_call_is_repeated(cluster, project, servers):
    cast = {"generator": GENERATOR, "evaluator": NOTES + "verdict(True)", "rounds": 1}
    runs = {f"c{n}": cluster.submit(project.goal(**steps(f"c{n}")), **cast) for n in range(RUNS)}
    killed, frozen, _ = (cluster.worker(slots=2) for _ in range(3))

    def after(count):
        until(lambda: len(project.calls("generator")) >= count, PATIENCE)

    after(6)
    strike_in_a_call(project, killed, signal.SIGKILL)
    of_frozen = runs[strike_in_a_call(project, frozen, signal.SIGSTOP)]
    for server, count in ((servers.temporal, 22), (servers.postgres, 32)):
        after(count)
        server.stop()
        time.sleep(3)
        server.start()
    until(lambda: frozen.pid in takers(of_frozen)[:-1] or time.sleep(1), PATIENCE)
    frozen.send_signal(signal.SIGCONT)

    states = {name: "done" if int(name[1:]) % 10 else "budget-exhausted" for name in runs}
    statuses = {name: stopped(run, states[name]) for name, run in runs.items()}
    cluster.close()

    begun = [json.loads(line) for line in (project.root / "begun").read_text().splitlines()]
    for name, run in runs.items():
        assert [s.state for s in records_of(run, StateChanged) if s.state not in LIVE] == [states[name]]
        assert cluster.in_remote("rev-parse", statuses[name].branch) == statuses[name].commit
        files = cluster.in_remote("ls-tree", "--name-only", statuses[name].branch).split()
        assert (f"{name}.txt" in files, statuses[name].rounds) == (states[name] == "done", 1)
        finished = {call.role: call.at for call in records_of(run, Call)}
        assert set(finished) == ({"generator", "evaluator"} if states[name] == "done" else {"generator"})
        assert [call for call in begun if call[0] == name and call[3] > finished[call[1]]] == []
    handed_on = Counter(pid for run in runs.values() for pid in takers(run)[:-1])
    assert handed_on[killed.pid] and handed_on[frozen.pid]
    cut_off = len(begun) - len({tuple(call[:3]) for call in begun})
    assert cut_off <= handed_on.total()
    print(f"{handed_on.total()} runs changed worker; {cut_off} of {len(begun)} calls were cut off and made again")
