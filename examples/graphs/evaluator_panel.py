"""Replace a node: three evaluators grade the work apart, and the majority decides.

python evaluator_panel.py GOAL
"""

import sys
from dataclasses import replace
from typing import Literal

import nextleg
from nextleg import EVALUATOR, RunContext, RunState, build_goal_graph, decide, evaluate

METHODS = {
    "user": "Use the work as its user would, before you read any of it.",
    "tester": "Start from the edges and the errors.",
    "maintainer": "Read the whole change, as if you had to maintain it.",
}
PANEL = [
    replace(EVALUATOR, name=f"evaluator-{name}", prompt=method + '\n\n{% include "evaluator.md" %}')
    for name, method in METHODS.items()
]


def panel(state: RunState, run: RunContext) -> Literal["passed", "failed"]:
    votes = sorted((evaluate(state, run, member) for member in PANEL), key=lambda vote: bool(vote.objections))
    return decide(state, run, votes[1])  # The middle vote is always on the majority's side.


graph = build_goal_graph(nodes={"evaluator": panel})

if __name__ == "__main__":
    status = nextleg.run(sys.argv[1], graph=graph)
    print(f"{status.state}: {status.reason}")
