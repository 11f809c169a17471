"""The routing tables, walked with every outcome in every order, and the real graph under agents that do anything."""

import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

import nextleg
from nextleg.graphs import routes
from nextleg.graphs.goal import CHECKPOINT_NODES, GOAL_NODES
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import go, on_branch, records
from support.project import Project, step


def walk_checkpoint(data, rounds):
    """A path on which each node finds any situation. The generator halts once the rounds are used up."""
    node, path, remedies = "queue", [], 0
    while (node,) != routes.END and not (path and node == "queue"):
        situations = [*routes.CHECKPOINT[node], routes.HALTED]
        if node == "generator":
            situations, rounds, remedies = situations if rounds else [routes.HALTED], rounds - 1, 0
        if node == "drift" and (remedies := remedies + 1) > 1:
            situations = ["asked"]  # Drift that comes back is a new question.
        situation = data.draw(st.sampled_from(situations))
        path.append((node, situation))
        [node] = routes.after_checkpoint_node(node, {"situation": situation})
    return path


@given(st.data(), st.integers(0, 6))
def test_every_path_ends_within_the_rounds_and_accepts_only_what_passed_every_gate(data, rounds):
    path = walk_checkpoint(data, rounds)
    assert len(path) <= 9 * (rounds + 1) + 2
    if path[-1] == ("commit", "accepted"):
        assert path[-3:-1] == [("checks", "passed"), ("evaluator", "passed")]
        assert path[-4] in [("guard", "clean"), ("dispute", "settled")]
    for (_, situation), (following, _) in itertools.pairwise(path):
        assert (following == "repair") == (situation in ("failed", "round to weigh"))


def test_only_proved_final_checks_lead_to_done():
    ways = [(node, found) for node, table in routes.GOAL.items() for found, to in table.items() if "done" in to]
    assert ways == [("final-checks", "proved")]


@given(st.sampled_from([(node, found) for node, table in routes.GOAL.items() for found in table]))
def test_a_halt_stops_from_anywhere(place):
    state = {"situation": place[1], "stops": [{"state": "cancelled", "reason": ""}]}
    assert routes.after_goal_node(place[0], state) == ("stop",)


def test_every_node_has_its_routes():
    assert (set(routes.GOAL), set(routes.CHECKPOINT)) == (set(GOAL_NODES), {"queue", *CHECKPOINT_NODES})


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
