"""The served page, a real Chromium to open it in, and ledgers that would take hours to make by running."""

import shutil
import threading
from contextlib import closing, contextmanager

from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.ledger.activity import Activity, Configured, Spent, Started, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.plans import Contract, Drift, Plan
from nextleg.orchestrator.ledger.receipt import make_receipt
from nextleg.orchestrator.ledger.rounds import Attempt, Commit, Milestone, Opened, Proved, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof.hooks.visit import BROWSERS, QUIET
from nextleg.orchestrator.web.server import Site

CHROMIUM = next(filter(shutil.which, BROWSERS), "chromium")


@contextmanager
def serving(home):
    site = Site(home)
    thread = threading.Thread(target=site.serve)
    thread.start()
    try:
        yield site
    finally:
        site.stop()
        thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(CHROMIUM), args=QUIET)


def record(home, run, *records):
    with closing(open_tables(home)) as tables:
        assert Ledger(tables, run).add(*records)


def long_run(home, run, rounds, checkpoints):
    """A finished run. Each round has a check with a figure, and one that passes has all earlier checks too."""
    steps = [
        {"id": f"part-{n}", "goal": f"Part {n} is fast.", "verify": [{"run": f"./bench.sh {n}", "at_most": 1}]}
        for n in range(1, checkpoints + 1)
    ]
    goal = Goal(outcome="Every part is fast.", verify=["./bench.sh"], checkpoints=steps, budget=Budget(rounds=2000))
    each = rounds // checkpoints

    def result(step, tree, figure):
        check, outcome = step.verify[0], "passed" if figure <= 1 else "failed"
        facts = {"figure": figure, "output": "a line of output\n" * (120 if figure > 1 else 10), "log": f"{tree}.log"}
        return CheckResult(check=check.id, label=check.label, tree=tree, outcome=outcome, **facts)

    with closing(open_tables(home)) as tables:
        ledger = Ledger(tables, run)
        ledger.add(
            Started(folder="/gone/engine", title=goal.outcome, base_tree="base", branch=f"nextleg/{run}"),
            Configured(options=Options()),
            Contract(goal=goal),
            Plan(version=1, author="user", checkpoints=goal.checkpoints),
        )
        for number in range(1, rounds + 1):
            position, left = (number - 1) // each, -number % each
            step, tree = goal.checkpoints[position], f"tree-{number}"
            where = {"checkpoint": step.id, "round": number}
            results = [result(step, tree, 1 + (left / each) ** 2)]
            results += [] if left else [result(earlier, tree, 1) for earlier in goal.checkpoints[:position]]
            problems = [Problem(kind="check", text=f"`{results[0].label}` failed")] if left else []
            judgement = Judgement(results=results, problems=problems, was_red=True)
            spent = Spent(calls=2 * number, tokens=30_000 * number, usd=number / 25, seconds=20 * number)
            outcome = "failed" if left else "passed"
            ledger.add(
                Opened(**where),
                *(Activity(role="generator", detail="bash", **where) for _ in range(20)),
                *[spent] * 6,
                Attempt(milestone=0, before="base", tree=tree, **where),
                Round(number=number, checkpoint=step.id, outcome=outcome, tree=tree, judgement=judgement),
                Drift(name=f"{number}/check", trigger="failed-check", text="It failed.", **where)
                if left
                else Milestone(passed=True, tree=tree, **where),
                spent,
            )
        ledger.add(Proved(tree=tree, judgement=judgement), Commit(commit="c0ffee1", branch=f"nextleg/{run}", work=tree))
        ledger.add(make_receipt(RunSnapshot(ledger)), StateChanged(state="done", reason="the final checks hold"))
