import pytest

from nextleg.agents.builtin.prices import Pricing
from nextleg.agents.choosing import DEFAULT_BY_KEY, choose_options
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import AGENT_SLOTS, Options


@pytest.fixture
def choose(ours):
    def choose(needs=AGENT_SLOTS, wants=(), stored=None, **flags):
        return choose_options(flags, ours.parent, needs=needs, wants=wants, stored=stored)

    return choose


def test_a_slots_own_flag_wins_over_agent(choose):
    options, notices = choose(agent="claude", evaluator="codex", reviewer="none")
    assert options.agents == {"planner": "claude", "generator": "claude", "evaluator": "codex", "reviewer": "none"}
    assert notices == []


def test_only_the_slots_asked_for_are_filled(choose):
    assert choose(["reviewer"], ["planner"], agent="claude")[0].agents == {"planner": "claude", "reviewer": "claude"}


def test_settings_come_before_a_key_and_a_key_before_a_program(choose, ours, programs, monkeypatch):
    def notice():
        return choose(["generator"])[1]

    for name in ("codex", "claude"):
        (programs / name).touch(0o755)
        assert notice() == [f"Using {name} as generator: {name} is on PATH."]
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert notice() == ["Using openai:gpt-6.2-sol as generator: OPENAI_API_KEY is set."]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    assert notice() == ["Using anthropic:claude-sonnet-5-5 as generator: ANTHROPIC_API_KEY is set."]
    ours.write_text('agent = "codex:big"')
    assert notice() == [f"Using codex:big as generator: {ours} names it."]


def test_with_nothing_a_needed_slot_lists_the_ways_and_a_wanted_one_stays_empty(choose, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    with pytest.raises(InputError, match=r"(?s)for the generator.*ANTHROPIC_API_KEY.*npm install.*mailbox:DIR"):
        choose(["generator"])
    assert choose([], ["evaluator"])[0].agents == {}


def test_unnamed_slots_borrow_the_generator(choose):
    options, notices = choose(["generator", "evaluator"], ["planner"], generator="cmd:mine")
    assert options.agents == dict.fromkeys(["planner", "generator", "evaluator"], "cmd:mine")
    assert notices == ["Using cmd:mine as planner, evaluator: it is the generator's, and no other was found."]


def test_paths_are_relative_to_where_they_were_written(ours):
    ours.write_text('agents.evaluator = "mailbox:mail"')
    below = ours.parent / "src"
    below.mkdir()
    (below / "my agent.py").touch()
    flags = {"generator": "cmd:python3 'my agent.py' --quick", "record": "../out.jsonl"}
    options, _ = choose_options(flags, below, needs=["generator", "evaluator"])
    assert options.agents["generator"] == f"cmd:python3 '{below}/my agent.py' --quick"
    assert options.agents["evaluator"] == f"mailbox:{ours.parent}/mail"
    assert options.record == str(ours.parent / "out.jsonl")


def test_budget_flags_take_units_and_numbers(choose):
    options, _ = choose(agent="claude", minutes="2h", usd="$5", tokens="200k", rounds=3)
    assert options.budget == Budget(minutes=120, usd=5, tokens=200_000, rounds=3)


def test_resume_keeps_what_is_not_given_again_and_reads_no_settings(choose, ours):
    stored, _ = choose(agent="claude", reviewer="none", usd=5, rounds=3, on_drift="record")
    ours.write_text("not TOML at all")
    assert choose(stored=stored) == (stored, [])
    options, _ = choose(["generator"], stored=stored, rounds=9, generator="codex")
    assert options.agents == {**stored.agents, "generator": "codex"}
    assert (options.budget, options.on_drift) == (Budget(usd=5, rounds=9), "record")


def test_the_api_passes_any_option(choose):
    options, _ = choose(agent="claude", patience=7, status_bar={"todo": False}, prompts={"generator": "Do {{ x }}"})
    assert (options.patience, options.status_bar.todo, options.prompts) == (7, False, {"generator": "Do {{ x }}"})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"usd": "lots"}, "--usd: 'lots' is not an amount"),
        ({"minutes": "-1"}, "--minutes cannot be"),
        ({"tokens": float("nan")}, "--tokens cannot be"),
        ({"jobs": 0}, "--jobs cannot be 0"),
        ({"on_drift": "ignore"}, "--on-drift cannot be 'ignore'"),
        ({"status_bar": {"todos": False}}, r"'todos' in \[status_bar\]; did you mean 'todo'"),
        ({"pateince": 2}, "Did you mean patience"),
        ({"generator": "none"}, "The generator cannot be none"),
        ({"agent": "none"}, "The planner cannot be none"),
        ({"evaluator": " "}, "--evaluator cannot be"),
        ({"record": "."}, "--record names the folder"),
        ({"prompts": {"coder": "x"}}, "prompts.coder is for no role"),
        ({"prompts": {"planner": "a\n{% if %}"}}, "prompts.planner:2: not a Jinja template"),
    ],
)
def test_a_bad_flag_is_named(choose, flags, message):
    with pytest.raises(InputError, match=message):
        choose(**{"agent": "claude", **flags})


@pytest.mark.parametrize("spec", DEFAULT_BY_KEY.values())
def test_a_default_model_has_a_price_so_that_the_money_limit_holds(spec):
    assert Pricing(*spec.split(":"), None, Options()).known
