"""`make bench`: what nextleg itself costs, each figure beside its yardstick in the same run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import psutil

from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.ledger.activity import Call, Started
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.rounds import Attempt
from nextleg.orchestrator.session.driving import open_ledger

from .workloads import Workload, bare_round, climbing, make_workload, stepping

INSTANT, ONE_SECOND = "cat count.txt", "sleep 1; cat count.txt"
LONG = 1000


class Measurement(NamedTuple):
    measure: str
    value: float
    target: float
    detail: str
    at_least: bool = False

    @property
    def row(self) -> str:
        met = self.value >= self.target if self.at_least else self.value <= self.target
        target = f"{'at least' if self.at_least else 'at most'} {self.target:g}"
        return f"| {self.measure} | {self.value:.2f} | {target} | {'yes' if met else 'NO'} | {self.detail} |"


class Rounds(NamedTuple):
    run: str
    ratios: list[float]
    """Each round's time over that of a bare round made right before it, so that a busy machine slows both."""
    seconds: list[float]
    bare: list[float]
    memory: list[int]


def timed_rounds(workload: Workload, goal: Goal, check: str, **flags: Any) -> Rounds:
    checkout = Path(mkdtemp(dir=workload.folder))
    git(workload.folder, "clone", "-q", str(workload.repository), str(checkout))
    opened, resumed, bare, memory = [], [], [], []

    def take_turns(record: Record) -> None:
        if isinstance(record, Attempt) and record.stage == "working":
            opened.append(time.perf_counter())
            bare.append(bare_round(workload, checkout, time.time_ns(), record.checkpoint, check))
            memory.append(psutil.Process().memory_info().rss)
            resumed.append(time.perf_counter())

    def on_record(ledger: Ledger, record: Record) -> None:
        if isinstance(record, Started):  # The run waits for the ledger's own listeners, and not for its stream.
            ledger.listeners.append(take_turns)

    run = api.run(goal, on_record=on_record, **workload.flags(), **flags).run
    seconds = [end - start for start, end in zip(resumed, opened[1:], strict=False)]
    return Rounds(run, [ours / theirs for ours, theirs in zip(seconds, bare, strict=False)], seconds, bare, memory)


def one_round(
    workload: Workload, title: str, check: str, rounds: int, runs: int, target: float
) -> Iterator[Measurement]:
    kinds: dict[str, tuple[Goal, dict[str, str]]] = {
        "sent back by its check": (climbing(rounds, check), {}),
        "committed with no evaluator": (stepping(rounds, check), {"evaluator": "none"}),
        "evaluated and committed": (stepping(rounds, check), {}),
    }
    for kind, (goal, flags) in kinds.items():
        timed = [timed_rounds(workload, goal, check, **flags) for _ in range(runs)]
        # The first two rounds make the checkouts.
        warm = [row for run in timed for row in zip(run.ratios[2:], run.seconds[2:], run.bare[2:], strict=False)]
        ratio, ours, theirs = map(median, zip(*warm, strict=True))
        detail = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
        yield Measurement(f"{title}: a round {kind}, in bare rounds", ratio, target, detail)


def small(folder: Path) -> Iterator[Measurement]:
    return one_round(make_workload(folder, 20), "20 files, instant check", INSTANT, rounds=24, runs=5, target=5)


def large(folder: Path) -> Iterator[Measurement]:
    return one_round(make_workload(folder, 50_000), "50,000 files, 1 s check", ONE_SECOND, rounds=9, runs=1, target=2)


def long(folder: Path) -> Iterator[Measurement]:
    workload, goal = make_workload(folder, 20), climbing(LONG + 100, INSTANT)
    timed = timed_rounds(workload, goal, INSTANT, rounds=LONG + 1)
    early, late = median(timed.ratios[10:30]), median(timed.ratios[-20:])
    yield Measurement(
        "round 1,000 against round 20: time", late / early, 1.3, f"{late:.2f} and {early:.2f} bare rounds"
    )
    with open_ledger(timed.run, workload.home) as ledger:
        sizes = [call.prompt_bytes for call in ledger.all(Call)]
    yield Measurement(
        "the same: prompt size", sizes[LONG - 1] / sizes[19], 1.2, f"{sizes[LONG - 1]:,} and {sizes[19]:,} bytes"
    )
    megabytes = [size / 1e6 for size in timed.memory]
    yield Measurement(
        "the same: memory", megabytes[-1] / megabytes[19], 1.2, f"{megabytes[-1]:.0f} and {megabytes[19]:.0f} MB"
    )
    yield Measurement("peak memory, MB", max(megabytes), 200, "sampled at each round")
    files = [
        path
        for path in workload.home.rglob("*")
        if not {"checkouts", "calls"} & set(path.relative_to(workload.home).parts)
    ]
    on_disk = sum(path.lstat().st_blocks * 512 for path in files)
    yield Measurement(
        "state on disk, KB a round", on_disk / LONG / 1000, 30, "whole blocks; no checkouts or transcripts"
    )
    fresh = api.run(goal, **workload.flags(), rounds=1).run
    pairs = [(_one_more(workload, timed.run, LONG + 1 + n), _one_more(workload, fresh, 1 + n)) for n in range(1, 6)]
    yield _ratio("`resume` for one more round: at round 1,000, against round 1", pairs, 1.5)


def _one_more(workload: Workload, run: str, rounds: int) -> float:
    return _wall(workload, "-m", "nextleg", "resume", run, "--rounds", str(rounds), expect=5)


def _wall(workload: Workload, *words: str, expect: int = 0) -> float:
    started, env = time.perf_counter(), {**os.environ, "NEXTLEG_HOME": str(workload.home)}
    done = subprocess.run([sys.executable, *words], cwd=workload.repository, env=env, capture_output=True, text=True)
    if done.returncode != expect:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started


def _ratio(measure: str, pairs: list[tuple[float, float]], target: float) -> Measurement:
    ours, theirs = (median(times) for times in zip(*pairs, strict=True))
    return Measurement(measure, ours / theirs, target, f"{ours:.2f} s against {theirs:.2f} s")


def start(folder: Path) -> Iterator[Measurement]:
    workload = make_workload(folder, 20)
    api.run(stepping(3, INSTANT), **workload.flags())
    for command in ("status", "--help"):
        pairs = [
            (_wall(workload, "-m", "nextleg", command), _wall(workload, "-c", "import langgraph.graph"))
            for _ in range(9)
        ]
        yield _ratio(f"`{command}`, against importing `langgraph.graph`", pairs, 0.4)


def jobs(folder: Path) -> Iterator[Measurement]:
    workload, seconds = make_workload(folder, 20, sleeps=(10, 0), writes="{checkpoint}"), {}
    steps = [{"id": f"step{n}", "goal": "It has a file.", "verify": f"test -s step{n}", "after": []} for n in range(8)]
    goal = Goal.model_validate({"outcome": "Eight files.", "verify": "test -s step7", "checkpoints": steps})
    for count in (8, 1):
        started = time.perf_counter()
        if (status := api.run(goal, **workload.flags(), jobs=count)).state != "done":
            raise RuntimeError(status.reason)
        seconds[count] = time.perf_counter() - started
    detail = f"{seconds[8]:.1f} s against {seconds[1]:.1f} s"
    yield Measurement(
        "8 checkpoints with 10 s agents: speed-up of `--jobs 8`", seconds[1] / seconds[8], 5, detail, True
    )


PARTS: dict[str, Callable[[Path], Iterator[Measurement]]] = {f.__name__: f for f in (small, long, large, start, jobs)}


def main(names: list[str]) -> None:
    print("| measure | result | target | met | detail |\n| --- | --- | --- | --- | --- |")
    for name in names or PARTS:
        with TemporaryDirectory() as folder:
            for figure in PARTS[name](Path(folder).resolve()):
                print(figure.row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
