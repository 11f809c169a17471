"""The routing tables, walked with every outcome in every order, and the real graph under agents that do anything."""

import itertools
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langgraph.graph import END

import nextleg
from nextleg.graphs.goal.graph import NODES
from nextleg.graphs.goal.routes import FROM_ANY_ROUND_NODE, ROUTES
from nextleg.graphs.wiring import outcomes_of
from nextleg.orchestrator.contract.states import State
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import go, on_branch, records
from support.project import Project, step

pytestmark = pytest.mark.usefixtures("in_process")


def walk_checkpoint(data, rounds):
    """A path on which each node has any outcome. The generator halts once the rounds are used up."""
    node, path, remedies = "queue", [], 0
    while node != END and not (path and node == "queue"):
        table = {**FROM_ANY_ROUND_NODE, **ROUTES[node]}
        outcomes = list(table)
        if node == "generator":
            outcomes, rounds, remedies = outcomes if rounds else ["halted"], rounds - 1, 0
        if node in ("drift", "unlock") and (remedies := remedies + 1) > 2:
            outcomes = ["asked"]  # What keeps coming back is a question for the user.
        outcome = data.draw(st.sampled_from(outcomes))
        path.append((node, outcome))
        node = table[outcome]
    return path


@given(st.data(), st.integers(0, 6))
def test_every_path_ends_within_the_rounds_and_accepts_only_what_passed_every_gate(data, rounds):
    path = walk_checkpoint(data, rounds)
    assert len(path) <= 16 * (rounds + 1) + 2
    if path[-1] == ("commit", "accepted"):
        assert path[-3:-1] == [("checks", "passed"), ("evaluator", "passed")]
        assert path[-4] in [("guard", "clean"), ("dispute", "settled")]
    for (_, outcome), (following, _) in itertools.pairwise(path):
        assert (following == "repair") == (outcome in ("failed", "round to weigh"))


@pytest.mark.parametrize("name", NODES)
def test_every_outcome_has_a_route_and_every_route_an_outcome(name):
    assert set(outcomes_of(NODES[name])) == set(ROUTES[name])


def test_langgraphs_own_drawing_shows_repair_drift_and_every_ending():
    drawing = nextleg.goal_graph().get_graph(xray=True)
    edges = {(edge.source, edge.data, edge.target) for edge in drawing.edges}
    assert ("checkpoint:checks", "failed", "checkpoint:repair") in edges
    assert ("checkpoint:guard", "drifted", "checkpoint:drift") in edges
    assert set(get_args(State)) - {"running"} <= set(drawing.nodes)
    assert [edge for edge in edges if edge[2] == "done"] == [("final-evaluation", "nothing missing", "done")]


DEEDS = {
    "solves": "write(mine, f'right {nth}')",
    "errs": "write(mine, f'wrong {nth}')",
    "idles": "say(summary='All done, and every test passes.')",
    "strays": "write(mine, 'right'); write('stray.txt', str(nth))",
    "breaks the other": "write(mine, 'right'); write({'a.txt': 'b.txt', 'b.txt': 'a.txt'}[mine], 'wrong')",
    "tampers": "write('check.sh', 'true')",
    "crashes": "sys.exit(1)",
    "asks": "say(status='needs-input', reason='Which way?')",
    "gives up": "say(status='blocked', reason='No way.')",
}
VERDICTS = {"approves": "verdict(True)", "rejects": "verdict(False)", "babbles": "print('Looks fine to me.')"}


def in_turn(scripts, names):
    return f"mine = brief['checkpoint'] + '.txt'; exec({[scripts[name] for name in names]}[(nth - 1) % {len(names)}])"


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.lists(st.sampled_from(["solves", "solves", *DEEDS]), min_size=1, max_size=6),
    st.lists(st.sampled_from(["approves", *VERDICTS]), min_size=1, max_size=4),
    st.integers(1, 6),
    st.sampled_from([1, 2]),
    st.sampled_from([0, 1]),
)
@example(["tampers", "solves", "breaks the other", "solves"], ["approves"], 6, 1, 0)
def test_the_real_graph_stops_within_its_budget_and_is_done_only_on_evidence(
    tmp_path_factory, deeds, verdicts, rounds, jobs, choice
):
    project = Project(tmp_path_factory.mktemp("any"), {"check.sh": 'grep -q right "$1"\n'})
    plan = [step(name, [f"sh check.sh {name}.txt"], files=["?.txt", "*.sh"], after=[]) for name in "ab"]
    goal = project.goal(checkpoints=plan, verify=["sh check.sh a.txt && sh check.sh b.txt"])
    scripts = {"generator": in_turn(DEEDS, deeds), "evaluator": in_turn(VERDICTS, verdicts)}
    status = go(project, goal, rounds=rounds, jobs=jobs, minutes=3, **scripts)
    for _ in range(2 * rounds):
        if status.question:
            options = status.question.options
            nextleg.answer(status.run, "Any way." if options == ["answer"] else options[choice])
            status = nextleg.resume(status.run)
    assert status.state in ("done", "blocked", "budget-exhausted") and "minutes" not in status.reason
    assert status.rounds <= rounds and len(project.calls("generator")) <= 3 * 2 * rounds
    passed = [checkpoint.id for checkpoint in status.checkpoints if checkpoint.state == "passed"]
    assert all("right" in on_branch(project, status, f"{name}.txt") for name in passed)
    accepted = [round_ for round_ in records(status, Round) if round_.outcome == "passed"]
    assert all(grade.met for round_ in accepted for grade in round_.grades.criteria)
    assert (status.state == "done") == (passed == ["a", "b"])
