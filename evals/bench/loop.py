"""What waiting costs a standing loop: `python -m nextleg.evals.bench.loop`. Exits 1 if a target is missed."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from cyclopts import run

from nextleg.graphs.loop import api
from nextleg.orchestrator.loops.signals import SIGNALS

WEEK_MINUTES = 7 * 24 * 60
_NEXTLEG = [sys.executable, "-P", "-m", "nextleg"]
_GOAL = {"id": "write", "goal": "report.md is there.", "verify": ["test -s report.md"]}


def make_loop(folder: Path) -> tuple[Path, dict[str, Any]]:
    """A loop that waits for three files before a goal step, and the flags of an agent that notes each call."""
    (folder / "inbox").mkdir(parents=True)
    goal = {"outcome": _GOAL["goal"], "verify": _GOAL["verify"], "checkpoints": [_GOAL]}
    wait = {"files": "inbox/*.md", "count": 3, "settle": 0, "remind": "true", "remind_every": "1d"}
    steps = [{"id": "collect", "wait": wait}, {"id": "write", "goal": "goal.json"}]
    (folder / "goal.json").write_text(json.dumps(goal))
    (folder / "loop.json").write_text(
        json.dumps({"schedule": "0 11 * * MON,THU", "workspace": "inbox", "steps": steps})
    )
    for name in "ab":
        (folder / f"inbox/{name}.md").write_text("a suggestion")
    api.signal(folder / "loop.json", "start", home=folder / "state")
    script = f"echo call >> {shlex.quote(str(folder / 'calls'))}; echo text > report.md; echo written"
    flags = {"generator": f"cmd:sh -c {shlex.quote(script)}", "evaluator": "none", "reviewer": "none"}
    return folder / "loop.json", {**flags, "planner": flags["generator"], "sandbox": "off", "home": folder / "state"}


def week_of_waiting(folder: Path, every_minutes: int = 5) -> dict[str, float]:
    """The calls after the last file arrives show that a call would have been counted."""
    (file, flags), calls, start = make_loop(folder), folder / "calls", time.time()
    calls.touch()
    minutes = range(0, WEEK_MINUTES, every_minutes)
    for minute in minutes:
        api.tick(file, clock=lambda now=start + 60 * minute: now, **flags)  # type: ignore[misc]
    waiting = len(calls.read_text().split())
    (folder / "inbox/c.md").write_text("a suggestion")
    api.tick(file, clock=lambda: start + 60 * WEEK_MINUTES, **flags)
    return {"ticks": len(minutes), "calls": waiting, "calls_once_the_input_arrives": len(calls.read_text().split())}


def idle_watcher(folder: Path, seconds: float) -> dict[str, float]:
    file, flags = make_loop(folder)
    api.tick(file, **flags)
    environment = {**os.environ, "NEXTLEG_HOME": str(flags["home"])}
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([*_NEXTLEG, "loop", "watch", str(file)], env=environment, **quiet) as watcher:
        try:
            while watcher.poll() is None and not (watcher.cpu_times().children_user and not watcher.children()):
                time.sleep(0.1)  # Until its first tick has ended.
            before, began, largest = sum(watcher.cpu_times()[:4]), time.monotonic(), 0
            while time.monotonic() - began < seconds:
                time.sleep(1)
                largest = max(largest, sum(p.memory_info().rss for p in (watcher, *watcher.children())))
            share = (sum(watcher.cpu_times()[:4]) - before) / (time.monotonic() - began)
        finally:
            watcher.terminate()
    return {"seconds": seconds, "percent_of_a_core": round(100 * share, 2), "megabytes": round(largest / 1e6, 1)}


def ticks_with_old_signals(folder: Path, counts: tuple[int, int], repeats: int) -> dict[str, float]:
    """CPU time in process: the start of a process costs the same for both, and would hide a difference."""
    loops, seconds = {}, {count: list[float]() for count in counts}
    for count in counts:
        file, flags = loops[count] = make_loop(folder / str(count))
        with Path(api.tick(file, **flags).folder, SIGNALS).open("a") as signals:
            signals.writelines(f'{{"name": "mention", "text": "old", "id": "{n}"}}\n' for n in range(count))
        api.tick(file, **flags)
    for _ in range(repeats):
        for count, (file, flags) in loops.items():
            api.signal(file, "mention", "new", home=flags["home"])
            began = time.process_time()
            api.tick(file, **flags)
            seconds[count].append(time.process_time() - began)
    few, many = (statistics.median(seconds[count]) for count in counts)
    medians = {f"ms_with_{count}": round(1000 * median, 2) for count, median in zip(counts, (few, many), strict=True)}
    return {**medians, "ratio": round(many / few, 2)}


def main(*, idle_seconds: float = 120) -> None:
    with TemporaryDirectory() as scratch:
        idle = idle_watcher(Path(scratch, "idle"), idle_seconds)
        old = ticks_with_old_signals(Path(scratch, "old"), (100, 100_000), repeats=200)
        week = week_of_waiting(Path(scratch, "week"))
    met = {
        "no call in a week of waiting": week["calls"] == 0 < week["calls_once_the_input_arrives"],
        "idle under 1% of a core": idle["percent_of_a_core"] < 1,
        "idle under 80 MB": idle["megabytes"] < 80,
        "old signals cost at most 1.5 times": old["ratio"] <= 1.5,
    }
    print(json.dumps({"week": week, "idle_watcher": idle, "old_signals": old, "met": met}, indent=1))
    sys.exit(not all(met.values()))


if __name__ == "__main__":
    run(main)
