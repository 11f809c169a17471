"""`tell`, and `amend` on a run that is live."""

import pytest

import nextleg
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import ended, go, in_step, records
from support.project import steps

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
