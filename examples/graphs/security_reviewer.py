"""Add a role: after the evaluator, a security reviewer can send the work back too.

python security_reviewer.py GOAL
"""

import sys
from dataclasses import replace
from typing import Literal

import nextleg
from nextleg import EVALUATOR, Criterion, RunContext, RunState, build_goal_graph, decide, evaluate

PROMPT = 'You review this change for security alone. Try hostile input.\n\n{% include "evaluator.md" %}'
SECURITY_REVIEWER = replace(EVALUATOR, name="security-reviewer", prompt=PROMPT)
CRITERIA = [Criterion(id="secure", text="No outside input reaches a shell, a query or a path unchecked.")]


def security(state: RunState, run: RunContext) -> Literal["passed", "failed"]:
    return decide(state, run, evaluate(state, run, SECURITY_REVIEWER, CRITERIA))


graph = build_goal_graph(
    nodes={"security": security},
    routes={"evaluator": {"passed": "security"}, "security": {"passed": "commit", "failed": "repair"}},
)

if __name__ == "__main__":
    status = nextleg.run(sys.argv[1], graph=graph)
    print(f"{status.state}: {status.reason}")
