"""`nextleg doctor --live` through the real programs."""

import pytest

from support.program_mock import INPUT, OUTPUT, Refuse, Run, Say

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("spec", ["claude", "codex"])]


def live(project, spec):
    outcome = project.cli("doctor", "--live", "--agent", spec)
    [call] = outcome["calls"]
    assert outcome.code == (1 if call["fault"] else 0)
    return call


def test_a_program_that_works_is_reported_with_its_cost(spec, project, model):
    model.script = lambda seen: Say({"summary": "Done."}) if seen.has_run else Run("echo ready >hello.txt; sh check.sh")
    call = live(project, spec)
    assert (call["fault"], call["tokens"]) == (None, 2 * (INPUT + OUTPUT)) and call["usd"] > 0


def test_a_bad_key_is_named(spec, project, model):
    model.script = lambda seen: Refuse(401, {"type": "authentication_error", "message": "API key not valid"})
    assert "is not logged in" in live(project, spec)["fault"]


def test_an_outage_is_reported_and_not_sat_out(spec, project, model):
    model.script = lambda seen: Refuse(529, {"type": "overloaded_error", "message": "Overloaded"})
    assert "overloaded" in live(project, spec)["fault"].lower()
