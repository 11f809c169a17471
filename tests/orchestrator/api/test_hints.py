"""`tell`, and `amend` on a run that is live."""

import pytest

import nextleg
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import ended, go, in_step, records, worked_on
from support.project import WRITES_ITS_FILE, steps

pytestmark = pytest.mark.slow


def test_a_hint_reaches_the_next_calls_and_is_refused_once_the_run_is_done(project):
    generator = "write('a.txt', 'made' if 'Mind the gap.' in prompt else '')"
    run = ended(go(project, project.goal(**steps("a")), generator=generator, patience=1), "blocked").run
    with pytest.raises(InputError, match="empty"):
        nextleg.tell(run, " ")
    nextleg.tell(run, "Mind the gap.")
    ended(nextleg.resume(run), "done")
    assert all("Mind the gap." in call["prompt"] for call in project.calls("evaluator"))
    with pytest.raises(InputError, match=f"--from {run}"):
        nextleg.tell(run, "One more thing.")


@pytest.mark.parametrize(("kind", "stalls"), [("round", [1, 1, 2]), ("call", [0, 1, 2])])
def test_a_hint_gives_a_live_run_fresh_patience(project, kind, stalls):
    def hint_once(ledger, record):
        if record.stored_as == kind and len(project.calls("generator")) == 1:
            nextleg.tell(ledger.run, "Try harder.")

    goal = project.goal(**steps("a"))
    status = ended(go(project, goal, generator="pass", patience=2, on_record=in_step(hint_once)), "blocked")
    assert [round_.stalls for round_ in records(status, Round)] == stalls


@pytest.mark.parametrize("moment", ["call", "proved"])
def test_a_live_run_takes_an_amendment_in_before_its_next_step(project, moment):
    changes, heard = [], []

    def amend_once(ledger, record):
        if record.stored_as == moment and not changes:
            changes.append(nextleg.amend(ledger.run, project.goal(**steps("a", "b"))))
            assert len(nextleg.goal(ledger.run).checkpoints) == 2

    def listener(ledger, record):
        heard.append(record.stored_as)
        in_step(amend_once)(ledger, record)

    options = {"generator": WRITES_ITS_FILE, "evaluator": None, "reviewer": None, "on_record": listener}
    status = ended(go(project, project.goal(**steps("a")), **options), "done")
    assert changes[0].pending and changes[0].dropped_checks == ["test -s a.txt"]
    assert worked_on(project) == ["a", "b"] and heard.count("round") == 2
    assert {change.state for change in records(status, StateChanged)} == {"running", "done"}
