import contextlib
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nextleg.agents.choosing import choose_options
from nextleg.agents.roles.evaluator import EVALUATOR
from nextleg.agents.roles.review import ReaderInput
from nextleg.orchestrator.config.settings_file import Keys
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import AGENT_SLOTS, Options, Price
from nextleg.orchestrator.prompts import render_prompt

RISKY = """\
sandbox = "off"
mcp = true
agent_env = ["DEPLOY_TOKEN"]
agent_paths = ["../login"]
notify = "./tell.sh"
jobs = 2
agents.generator = "acp:gemini --acp"
prompts.planner = "../private.md"
prices.big = {input = 0, output = 0}
"""


def chosen(ours, **flags):
    return choose_options(flags, ours.parent, needs=[], wants=AGENT_SLOTS)


def test_layers_merge_key_by_key(ours, users, monkeypatch):
    users.write_text('agent = "claude"\njobs = 4\n[budget]\nusd = 9\nrounds = 5\n[status_bar]\ntodo = false')
    ours.write_text('jobs = 2\n[agents]\nevaluator = "codex"\n[budget]\nusd = "$3"\n[status_bar]\nerrors = false')
    monkeypatch.setenv("NEXTLEG_BUDGET__MINUTES", "2h")
    monkeypatch.setenv("NEXTLEG_AGENTS__REVIEWER", "none")
    options, _ = chosen(ours, planner="codex:big")
    assert options.agents == {"planner": "codex:big", "generator": "claude", "evaluator": "codex", "reviewer": "none"}
    assert options.default_budget == Budget(usd=3, rounds=5, minutes=120)
    assert (options.jobs, options.status_bar.todo, options.status_bar.errors) == (2, False, False)


def test_a_goals_budget_lies_between_the_settings_and_the_flags(ours):
    ours.write_text("budget = {usd = 1, rounds = 1, minutes = 1}")
    options, _ = chosen(ours, usd="3")
    assert options.budget_for(Budget(usd=2, rounds=2)) == Budget(usd=3, rounds=2, minutes=1)


def test_a_profile_lies_under_the_file_that_names_it(ours):
    tuned = ours.parent / "tuned"
    tuned.mkdir()
    (tuned / "strict.md").write_text("Grade {{ diff }}")
    (tuned / "profile.toml").write_text('patience = 9\njobs = 9\nprompts.evaluator = "strict.md"')
    ours.write_text('profile = "tuned/profile.toml"\njobs = 2')
    options, _ = chosen(ours)
    assert (options.patience, options.jobs, options.prompts) == (9, 2, {"evaluator": "Grade {{ diff }}"})


@pytest.mark.parametrize("name", ["nextleg.toml", "profile.toml"])
def test_a_cloned_repository_grants_itself_nothing(ours, name):
    ours.write_text('profile = "profile.toml"')
    ours.with_name(name).write_text(RISKY)
    (ours.parent.parent / "private.md").write_text("private")
    options, [notice] = chosen(ours)
    assert options == Options(jobs=2, on_drift="owner")
    assert "agent_env, agent_paths, agents.generator, mcp, notify, prices, prompts.planner, sandbox in" in notice
    assert f'trusted = ["{ours.parent}"]' in notice


def test_a_trusted_repository_gets_every_key(ours, users):
    ours.write_text(RISKY)
    (ours.parent.parent / "private.md").write_text("private")
    users.write_text(f'trusted = "{ours.parent.parent}"')
    options, _ = chosen(ours)
    assert (options.sandbox, options.mcp, options.agent_env) == ("off", True, ["DEPLOY_TOKEN"])
    assert (options.prompts, options.prices) == ({"planner": "private"}, {"big": Price(input=0, output=0)})
    assert options.agents["generator"] == "acp:gemini --acp"


def test_a_repositorys_command_does_not_inherit_the_users_secrets(ours, users):
    ours.write_text('agent = "cmd:theirs"')
    assert chosen(ours)[0].agents["generator"] == "cmd:theirs"
    users.write_text('agent_env = "MY_AGENT_KEY"')
    assert chosen(ours)[0].agents == {}


def test_a_link_out_of_the_repository_is_no_prompt(ours):
    (ours.parent.parent / "private.md").write_text("private")
    ours.with_name("prompt.md").symlink_to("../private.md")
    ours.write_text('prompts.planner = "prompt.md"')
    assert chosen(ours)[0].prompts == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_reads_alike_however_it_was_saved(ours, encoding):
    ours.write_bytes('agent = "cmd:café"\r\n\r\n[budget]\r\nusd = 2\r\n'.encode(encoding))
    options, _ = chosen(ours)
    assert (options.agents["generator"], options.default_budget.usd) == ("cmd:'café'", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs = 2\npateince = 3", ":2: unknown key 'pateince'; did you mean 'patience'?"),
        ("[budget]\nusd = 1\n\njobs = 2", ":4: unknown key 'jobs' in [budget]; move it above the first [table]."),
        ('agent = ""', ":1: `agent` has an empty value; fill it in"),
        ("```toml\njobs = 1\n```", ":1: not TOML: Invalid statement. Remove the Markdown fences"),
        ("usd = 1", ":1: unknown key 'usd'; move it under [budget]."),
        (
            '[agents]\n# which\nreviewers = "claude"',
            ":3: unknown key 'reviewers' in [agents]; did you mean 'reviewer'?",
        ),
        ('agent_env = [\n"A",\n"B"]\nsandbox = false', ":4: `sandbox` cannot be False: it should be 'auto', 'on' or"),
        ("jobs = 1\nagent_env = [\n[],\n]", ":2: `agent_env` cannot be []"),
        ("\nbudget = 5", ":2: `budget` is a table; write [budget]"),
        ("\n[prices.big]\ninput = 1", ":2: prices.big has no `output`; add it."),
        ("[prices.gpt-6.2]\ninput = 1\noutput = 1", 'in quotes: [prices."gpt-6.2"]'),
        ("[budget]\nminutes = 2h", ":2: not TOML"),
        ("agent = “claude”", ":1: not TOML: Invalid value. Retype its curly quotes"),
        ("jobs = 1\njobs = 2\n", ":2: not TOML: Cannot overwrite a value. Give each key"),
        ('\nprofile = "gone.toml"', ":2: there is no file"),
        ('profile = "nextleg.toml"', "leads back to this file"),
        ('[prompts]\nplanner = "gone.md"', "gone.md does not exist"),
        ('[prompts]\nplaner = "nextleg.toml"', ":2: prompts.planer is for no role. Did you mean planner?"),
        ('trusted = ["."]', ":1: a repository cannot trust itself"),
    ],
)
def test_a_mistake_names_the_file_the_line_and_the_remedy(ours, text, message):
    ours.write_text(text)
    with pytest.raises(InputError) as caught:
        chosen(ours)
    assert str(caught.value).startswith(str(ours))
    assert message in str(caught.value)


def test_a_broken_prompt_stops_the_start_with_its_own_line(ours):
    ours.with_name("mine.md").write_text("Fine.\n{{ diff | nonsense }}\n")
    ours.write_text('prompts.evaluator = "mine.md"')
    with pytest.raises(InputError, match=r"mine\.md:2: not a Jinja template: No filter named 'nonsense'"):
        chosen(ours)


def test_the_prompt_of_a_users_own_role_can_be_overridden(ours):
    ours.with_name("mine.md").write_text("Check the licences.")
    ours.write_text('prompts.licence-reviewer = "mine.md"')
    with pytest.raises(InputError, match="is for no role"):
        chosen(ours)
    replace(EVALUATOR, name="licence-reviewer", prompt="Grade it.")
    assert chosen(ours)[0].prompts == {"licence-reviewer": "Check the licences."}


def test_a_prompt_may_add_to_the_built_in_one(ours):
    ours.with_name("mine.md").write_text('{% include "restate.md" %}\n\nMind the units.')
    ours.write_text('prompts.restate = "mine.md"')
    variables = dict(ReaderInput(documents={"plan.md": "Go far."}))
    built_in, mine = (render_prompt("restate", variables, text) for text in (None, chosen(ours)[0].prompts["restate"]))
    assert mine.split() == [*built_in.split(), "Mind", "the", "units."]


def test_every_option_is_a_key():
    assert set(Options.model_fields) - set(Keys.model_fields) == {"record", "default_budget"}


@pytest.mark.parametrize("variable", ["NEXTLEG_BUDGET__USD", "NEXTLEG_SANDBOX", "NEXTLEG_BUDGET"])
def test_a_bad_variable_is_named(ours, monkeypatch, variable):
    monkeypatch.setenv(variable, "lots")
    with pytest.raises(InputError, match=variable):
        chosen(ours)


KEYS = ["agent", "agents", "agents.planner", "budget.usd", "prompts.planner", "prices.a", "prices.a.input", "profile"]
KEYS += ["trusted", "agent_paths", "status_bar.todo", "jobs", "odd"]
VALUES = ['""', '"x"', '"~nobody-here/x"', r'"\u0000"', '"cmd:\'"', "0", "inf", "true", "[1]", "{a = 1}", "2026-01-01"]


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=2))
def test_any_file_gives_options_that_can_be_stored_or_an_input_error(ours, keys):
    ours.write_text("\n".join(f"{key} = {value}" for key, value in keys.items()))
    with contextlib.suppress(InputError):
        options, _ = chosen(ours)
        assert Options.model_validate_json(options.model_dump_json()) == options
