"""The routing tables, walked with every kind of outcome in every order."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from nextleg.graphs import routes
from nextleg.graphs.goal import CHECKPOINT_NODES, GOAL_NODES
from nextleg.graphs.progress import is_stuck, measure
from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem
from nextleg.orchestrator.ledger.rounds import Round


def walk_checkpoint(data, rounds):
    """A path on which each node finds any situation. The generator halts once the rounds are used up."""
    node, path, remedies = "queue", [], 0
    while node != "leave":
        situations = [*routes.CHECKPOINT[node], routes.HALTED]
        if node == "generator":
            situations, rounds, remedies = situations if rounds else [routes.HALTED], rounds - 1, 0
        if node == "drift" and (remedies := remedies + 1) > 1:
            situations = [routes.HALTED]  # Drift that comes back is a new question.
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
        assert (following == "repair") == (situation == "failed")


def test_only_proved_final_checks_lead_to_done():
    ways = [(node, found) for node, table in routes.GOAL.items() for found, to in table.items() if "done" in to]
    assert ways == [("final-checks", "proved")]


@given(st.sampled_from([(node, found) for node, table in routes.GOAL.items() for found in table]))
def test_a_halt_stops_from_anywhere(place):
    state = {"situation": place[1], "stops": [{"state": "cancelled", "reason": ""}]}
    assert routes.after_goal_node(place[0], state) == ("stop",)


def test_every_node_has_its_routes():
    assert (set(routes.GOAL), set(routes.CHECKPOINT)) == (set(GOAL_NODES), set(CHECKPOINT_NODES))


def stalls_of(attempts):
    seen, previous, counts = set(), None, []
    for number, (tree, distance) in enumerate(attempts, 1):
        result = CheckResult(check="c", label="c", tree=str(tree), outcome="failed", distance=distance)
        judgement = Judgement(problems=[Problem(kind="check", text="")], results=[result])
        round_ = Round(
            number=number, checkpoint="a", outcome="failed", before="base", tree=str(tree), judgement=judgement
        )
        progress = measure(round_, previous, seen.__contains__)
        seen.update(progress.marks)
        counts.append(previous := round_.but(stalls=progress.stalls, best=progress.best))
    return counts


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 5)), min_size=20, max_size=20))
def test_a_figure_that_cannot_improve_for_ever_gets_stuck(attempts):
    assert any(is_stuck(round_, 3) for round_ in stalls_of(attempts))


@given(st.sets(st.integers(1, 10_000), min_size=1))
def test_a_figure_that_keeps_improving_never_stalls(figures):
    assert {round_.stalls for round_ in stalls_of(enumerate(sorted(figures, reverse=True)))} == {0}
