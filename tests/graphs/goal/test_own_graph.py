"""Changing the graph from outside, and what a LangGraph user expects of it."""

import runpy
from typing import Literal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

import nextleg
from nextleg import InputError, build_goal_graph
from nextleg.agents.loading import load_agents
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.graph import NODES
from nextleg.orchestrator.ledger.activity import Configured
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.session.driving import open_ledger
from support.driving import ended, go, records, settle
from support.project import ROOT, WRITES_ITS_FILE, steps

pytestmark = pytest.mark.usefixtures("in_process")

EXAMPLES = ROOT / "examples/graphs"


def example(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 40
    return runpy.run_path(str(EXAMPLES / name))["graph"]


def test_a_security_reviewer_sends_back_what_the_evaluator_passed(project):
    evaluator = "verdict(role == 'evaluator' or nth > 1)"
    generator = "write('slug.py', WHOLE + '#' * nth)"
    status = ended(go(project, generator=generator, evaluator=evaluator, graph=example("security_reviewer.py")), "done")
    graded = [(r.outcome, {g.id: g.met for g in r.grades.criteria}) for r in records(status, Round)]
    assert graded == [
        ("rejected", {"goal": True, "request": True, "secure": False}),
        ("passed", {"goal": True, "request": True, "secure": True}),
    ]
    assert "for security alone" in project.calls("security-reviewer")[0]["prompt"]
    assert "outside input" in project.calls("generator")[1]["prompt"]


def test_a_panel_passes_work_by_two_votes_of_three(project):
    evaluator = "verdict(role == 'evaluator-user' or (role == 'evaluator-tester' and nth > 1))"
    generator = "write('slug.py', WHOLE + '#' * nth)"
    status = ended(go(project, generator=generator, evaluator=evaluator, graph=example("evaluator_panel.py")), "done")
    assert [round_.outcome for round_ in records(status, Round)] == ["rejected", "passed"]
    assert (len(project.calls("evaluator-maintainer")), len(project.calls("evaluator"))) == (2, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("jobs", "is_lost"), [(1, False), (1, True), (2, False)])
def test_an_interrupt_in_a_node_is_a_question_and_gets_its_answer(project, jobs, is_lost):
    heard = {}

    def ask(state, run) -> Literal["yes"]:
        heard[state["checkpoint"]] = interrupt(f"Ship {state['checkpoint']}?")
        return "yes"

    graph = build_goal_graph({"ask": ask}, {"evaluator": {"passed": "ask"}, "ask": {"yes": "commit"}})
    goal = project.goal(**steps("a", "b", after=[]))
    status = go(project, goal, generator=WRITES_ITS_FILE, reviewer=None, graph=graph, jobs=jobs)
    for _ in "ab":
        question = ended(status, "needs-input").question
        assert question.text == f"Ship {question.checkpoint}?"
        if is_lost:
            (project.root / "state/runs" / status.run / "graph.db").unlink()
        status = settle(status, f"Yes, {question.checkpoint}.", graph=graph)
    assert (ended(status, "done").rounds, heard) == (2, {"a": "Yes, a.", "b": "Yes, b."})
    assert len(project.calls("evaluator")) == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["generator", "dispute", "commit", "repair", "final-checks"])
def test_any_node_can_ask(project, name):
    def asking(state, run):
        run.ask_person("human", name, "Go on?", "approve", state["checkpoint"] or "")
        return NODES[name](state, run)

    graph = build_goal_graph({name: asking})
    generator = "write('slug.py', WHOLE if nth > 1 else HALF); say(disputed=['x'])"
    asked = ended(go(project, generator=generator, evaluator=None, graph=graph), "needs-input")
    assert ended(settle(asked, "approve", graph=graph), "done").rounds == 2


@pytest.mark.slow
def test_a_run_with_its_own_graph_is_not_resumed_without_it(project):
    graph = example("security_reviewer.py")
    status = go(project, graph=graph, drive=False)
    with pytest.raises(InputError, match="nextleg with evaluator, security"):
        nextleg.resume(status.run)
    ended(nextleg.resume(status.run, graph=graph), "done")


@pytest.mark.slow
def test_no_route_makes_a_run_done_without_its_final_checks(project):
    graph = build_goal_graph(routes={"schedule": {"all passed": "done"}})
    assert "final checks" in ended(go(project, graph=graph), "blocked").reason


def two_ways(state, run) -> Literal["yes", "no"]:
    return "yes"


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({}, "No route leads to 'ask'"),
        ({"evaluator": {"passed": "ask"}, "ask": {"yes": "commit"}}, "can return 'no', which has no route"),
        ({"evaluator": {"passed": "ask"}, "ask": {"yes": "comit", "no": "repair"}}, "A route leads to 'comit'"),
    ],
)
def test_a_graph_with_a_loose_end_is_refused_when_it_is_built(routes, cause):
    with pytest.raises(InputError, match=cause):
        build_goal_graph({"ask": two_ways}, routes)


@pytest.mark.slow
def test_the_graph_streams_its_state_and_records_and_takes_an_answer_as_a_command(project):
    started = go(project, approve_plan=True, drive=False)
    graph, config = nextleg.goal_graph(InMemorySaver()), {"configurable": {"thread_id": "mine"}}
    with open_ledger(started.run) as ledger:
        run = RunContext(ledger, load_agents(ledger.latest(Configured).options), project.root / "state")
        (asked,) = graph.invoke({}, config, context=run)["__interrupt__"]
        assert asked.value["options"] == ["approve", "reject"]
        assert graph.get_state(config).values["question"] == asked.value["id"]
        modes = ["updates", "custom"]
        events = list(graph.stream(Command(resume="approve"), config, context=run, stream_mode=modes, subgraphs=True))
    (committed,) = [event["commit"] for _, mode, event in events if mode == "updates" and "commit" in event]
    (closed,) = [event for _, _, event in events if isinstance(event, Round)]
    expected = {"plan_version": 1, "checkpoint": "slug", "round": 1, "tree": closed.tree, "verdict": "passed"}
    assert {key: committed[key] for key in expected} == expected
    assert nextleg.status(started.run).state == graph.get_state(config).values["outcome"] == "done"
