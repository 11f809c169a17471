"""Which tokens count against the limit, and totals that are only partly priced."""

import pytest

from nextleg.evals.roles.summary import TrialRow, report_of
from nextleg.evals.roles.trials import GoalResult
from nextleg.orchestrator.contract.budget import Budget, Totals, Usage
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.status import Status, larger_budget
from support.calling import agent_rig_for
from support.driving import ended, go, on_branch

MANY = 60_000_000


class Reporting:
    def __init__(self, *usages):
        self.usages = usages

    def answer(self, request, host):
        for usage in self.usages:
            host.spend(usage)
        return {}


@pytest.mark.parametrize(
    ("usages", "limits", "halt"),
    [
        ([Usage(input_tokens=MANY, usd=1)], {}, None),
        ([Usage(input_tokens=MANY), Usage(usd=1)], {}, None),  # An agent program names the price at its end.
        ([Usage(input_tokens=MANY)], {}, "50,000,000 tokens is used up by calls that have no price"),
        ([Usage(input_tokens=MANY, usd=1)], {"tokens": 50_000_000}, "50,000,000 tokens is used up$"),
    ],
)
def test_the_default_token_limit_counts_only_calls_without_a_price(tmp_path, usages, limits, halt):
    with agent_rig_for("cmd:true", tmp_path, limits) as agent_rig:
        agent_rig.caller.agents["generator"] = Reporting(*usages)
        agent_rig.ask()
        meter = agent_rig.after_a_restart().meter
        if halt:
            with pytest.raises(Halt, match=halt):
                meter.before_call()
        else:
            assert (meter.left().tokens, agent_rig.spent.cost) == (50_000_000, "$1.00")


@pytest.mark.parametrize(
    ("stored", "cost", "tokens"),
    [({"tokens": 900}, "", "900 of 50,000,000 tokens"), ({"tokens": 900, "usd": 2}, "$2.00", "900 tokens")],
)
def test_totals_stored_before_prices_were_told_apart_read_as_they_did(stored, cost, tokens):
    spent = Spent.model_validate(stored)
    assert (spent.cost, spent.token_use(Budget().limits())) == (cost, tokens)


def test_a_sum_is_a_lower_bound_if_any_part_has_no_price():
    priced, unpriced = Totals(tokens=5, usd=2), Totals(tokens=7)
    assert (priced + unpriced).cost == (priced + Totals(unpriced_calls=1)).cost == "at least $2.00"
    assert (priced + unpriced).token_use(Budget().limits()) == "12 tokens (7 of 50,000,000 without a price)"
    assert priced + unpriced - unpriced == priced


@pytest.mark.slow
def test_a_partly_priced_run_says_at_least(project):
    generator = f"write('slug.py', WHOLE); say(usage=dict(input_tokens={MANY}, usd=1))"
    status = ended(go(project, generator=generator), "done")
    assert (status.spent.usd, status.spent.unpriced_calls) == (1, 1)
    assert "at least $1.00 of $50" in on_branch(project, status, ".nextleg/documentation.md")
    assert "at least $1.00/$50, 60,000,000 tokens," in project.cli("status", as_json=False).stdout
    project.cli("report", "--output", project.root / "report.html")
    assert "<b>at least $1.00</b> of $50.00" in (project.root / "report.html").read_text()


def test_an_arm_with_an_unpriced_trial_has_a_lower_bound_and_no_difference():
    spent = {"whole": [Spent(usd=1), Spent(usd=3)], "partly": [Spent(usd=3), Spent(tokens=5)]}
    rows = [
        TrialRow(arm, f"t{n}", 1, "", GoalResult(state="done"), each)
        for arm in spent
        for n, each in enumerate(spent[arm])
    ]
    means, differences = report_of(list(spent), rows, documents=False).tables
    column = means.columns.index("USD")
    assert [row[column] for row in (*means.rows, *differences.rows)] == ["2.00", "at least 1.50", "-"]


@pytest.mark.parametrize(("unpriced", "raised"), [(0, {"usd": 100}), (MANY, {"usd": 100, "tokens": 4 * MANY})])
def test_only_a_limit_that_binds_is_offered_for_raising(unpriced, raised):
    spent = Spent(tokens=2 * MANY, usd=50, unpriced_tokens=unpriced)
    status = Status.model_construct(state="budget-exhausted", rounds=1, spent=spent, budget=Budget().limits())
    assert larger_budget(status) == raised
