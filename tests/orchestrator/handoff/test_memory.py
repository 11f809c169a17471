import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nextleg.orchestrator.handoff.markdown import block, code, inline
from support.driving import ended, go, on_branch
from support.project import WRITES_ITS_FILE, step, steps


@pytest.mark.slow
def test_the_prompt_stops_growing_and_keeps_the_first_abandoned_route(project):
    goal = project.goal(verify=[{"run": "cat left.txt", "at_most": 0}])
    script = "write('left.txt', str(26 - nth)); say(summary='Nearer.', abandoned=[f'route-{nth:02} led nowhere'])"
    status = ended(go(project, goal, generator=script), "done")
    prompts = [call["prompt"] for call in project.calls("generator")]
    assert len(prompts) == 26 and abs(len(prompts[25]) - len(prompts[21])) < 10
    assert "route-01" in prompts[25] and "route-25" in prompts[25]
    assert on_branch(project, status, ".nextleg/documentation.md").count("### Round") == 26


def test_an_agents_edit_to_the_handoff_counts_for_nothing(project):
    script = f"""
        write(ROOT / f'found-{{nth}}', Path('.nextleg/documentation.md').read_text())
        write('.nextleg/documentation.md', 'forged'); write('.nextleg/extra.md', 'forged')
        nth > 1 and {WRITES_ITS_FILE}
    """
    status = ended(go(project, project.goal(**steps("a")), generator=script), "done")
    found = (project.root / "found-2").read_text()
    assert "Round 1, a: failed" in found and "forged" not in found + project.git("log", "-p", status.branch)


@pytest.mark.slow
def test_project_instructions_reach_the_work_that_they_are_about(project):
    project.commit(
        {"AGENTS.md": "root-rule", "CLAUDE.md": "claude-rule", "web/AGENTS.md": "web-rule", "db/AGENTS.md": "db-rule"}
    )
    goal = project.goal(checkpoints=[step("a", ["test -s web/a"], files=["web/a"])], verify=["test -s web/a"])
    go(project, goal, generator="write('web/a', 'x')")
    prompt = project.calls("generator")[0]["prompt"]
    assert prompt.index("root-rule") < prompt.index("web-rule") and "claude-rule" in prompt and "db-rule" not in prompt


@pytest.mark.slow
def test_a_rule_reaches_later_runs_only_once_it_is_accepted(project):
    go(
        project,
        generator="write('slug.py', HALF if nth == 1 else WHOLE); say(rules='Dates: always UTC', usage=dict(usd=0.5))",
    )
    go(project)
    assert "always UTC" not in project.calls("generator")[-1]["prompt"]
    found = project.cli("insights").json
    assert (found["states"], found["rounds"], list(found["failures"].values())) == ({"done": 2}, 3, [1])
    assert (found["costs"][0]["role"], found["costs"][0]["usd"]) == ("generator", 1.0)
    [skill] = found["skills"]
    assert project.cli("insights", "--accept", skill["name"]).code == 0
    text = (project.repo / ".agents/skills" / skill["name"] / "SKILL.md").read_text()
    assert text.startswith(f'---\nname: {skill["name"]}\ndescription: "Dates: always UTC"\n---')
    go(project)
    assert "always UTC" in project.calls("generator")[-1]["prompt"]
    assert project.cli("insights")["skills"] == []


PIECES = [
    "<b>",
    "<img src=x>",
    "![a](b)",
    "[a](b)",
    "[a]",
    ": b",
    "`",
    "``",
    "```",
    "~~~",
    "\\",
    "\n",
    "\n\n",
    "# ",
    "a",
    " ",
    "- ",
    "===",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
@example("```\n```` \n<b>\n```")
@example("- `a\n- b` <b>`")
def test_anyones_text_stays_text_in_markdown(text):
    tokens = MarkdownIt().parse(f"- {inline(text)}\n\nSee {code(text)}\n\n{block(text)}\n\n## End")
    kinds = {token.type for top in tokens for token in [top, *(top.children or [])]}
    assert not kinds & {"html_inline", "html_block", "image", "link_open"}
    assert tokens[-2].content == "End"
