"""How long a run takes to open, by its length: PYTHONPATH=tests python tests/orchestrator/web/bench.py"""

import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from support.pages import chromium, long_run, serving

SHAPES = [(10, 5), (1000, 5), (1000, 100)]
"""Rounds and checkpoints. The others are compared with the first."""
REPEATS = 15
TIMES = """() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => {
    const [visit] = performance.getEntriesByType("navigation");
    done([performance.now(), visit.responseStart - visit.requestStart, visit.decodedBodySize]);
})))"""


def main():
    with ExitStack() as stack:
        folder, page = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(chromium()).new_page(),
        )
        urls, samples = {}, {shape: [] for shape in SHAPES}
        for shape in SHAPES:
            # A ledger each, so that the short run is not slowed by the long one's records.
            long_run(folder / str(shape), "run", *shape)
            urls[shape] = stack.enter_context(serving(folder / str(shape))).url + "runs/run"
        # In turns, so that a busy machine slows all alike. The first turn compiles the templates, and is left out.
        for _ in range(REPEATS + 1):
            for shape, url in urls.items():
                page.goto("about:blank")
                time.sleep(0.05)
                page.goto(url)
                samples[shape].append(page.evaluate(TIMES))
                assert page.locator("#rounds summary").count() == 10
    medians = {shape: list(map(statistics.median, zip(*rows[1:], strict=True))) for shape, rows in samples.items()}
    print("| Rounds | Checkpoints | Until drawn | Of that, in the server | Size |\n| --- | --- | --- | --- | --- |")
    for (rounds, checkpoints), (drawn, served, size) in medians.items():
        short = medians[SHAPES[0]]
        times = f"{drawn:.0f} ms ({drawn / short[0]:.2f}×) | {served:.0f} ms ({served / short[1]:.2f}×)"
        print(f"| {rounds:,} | {checkpoints} | {times} | {size / 1000:.0f} kB |")


if __name__ == "__main__":
    main()
