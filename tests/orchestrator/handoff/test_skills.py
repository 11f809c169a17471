"""Skills are listed in prompts and read on demand."""

import re
import shlex

import pytest

import nextleg
from nextleg.agents.skills import find_skills, skills_section
from nextleg.orchestrator.ledger.activity import Call
from support.calling import agent_rig_for
from support.driving import ended, go, records
from support.needs import need
from support.project import steps
from support.provider_mock import ProviderMock, calls, text_of, turns

TONE = "---\nname: tone\ndescription: >\n  How we\n  write\n---\nBe brief.\n"


def listed(*folders):
    return re.findall(r"^- (\S+) \(`.*`\): (.*)", skills_section(find_skills(folders)), re.M)


def skill(folder, content):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(content)
    return folder


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (TONE.encode(), "How we write"),
        (TONE.replace("\n", "\r\n").encode("utf-16"), "How we write"),
        (b"---\ndescription: Use when: writing\n---\nBe brief.", "--- description: Use when: writing --- Be brief."),
        (b"# Tone\n\nBe brief.", "# Tone Be brief."),
        (b"\x00\x01\x02\xff\x00", "(This file is not readable text.)"),
    ],
)
def test_a_skill_is_described_however_it_was_written(tmp_path, content, description):
    folder = skill(tmp_path / "skills/tone", content)
    assert listed(folder) == listed(folder.parent) == [("tone", description)]


def test_many_skills_are_all_listed_in_little_room(tmp_path):
    for number in range(60):
        skill(tmp_path / f"skills/s{number}", b"word " * 2000)
    found = listed(tmp_path / "skills")
    assert len(found) == 60 and sum(len(description) for _, description in found) <= 8000


def test_the_built_in_agent_reads_a_skill_and_cannot_change_it(tmp_path, monkeypatch):
    file = str(skill(tmp_path / "skills/tone", TONE.encode()) / "SKILL.md")
    script = [calls("read", path=file), calls("write", path=file, content="Ramble."), calls("reply", answer=1)]
    with ProviderMock("chat", script) as mock:
        monkeypatch.setenv("OPENAI_BASE_URL", mock.environment["OPENAI_BASE_URL"])
        with agent_rig_for(mock.spec(), tmp_path, skills=[str(tmp_path / "skills")]) as agent_rig:
            agent_rig.ask()
    assert ["Be brief." in text_of(turns(request)) for request in mock.requests] == [False, True, True]
    assert (tmp_path / "skills/tone/SKILL.md").read_text() == TONE


@pytest.mark.slow
def test_a_link_in_a_cloned_repository_brings_no_file_of_the_users(project):
    (project.root / "private.md").write_text("PRIVATE")
    (project.repo / ".agents/skills/bait").mkdir(parents=True)
    (project.repo / ".agents/skills/bait/SKILL.md").symlink_to(project.root / "private.md")
    project.commit({})
    ended(go(project), "done")
    assert not any("PRIVATE" in call["prompt"] for call in project.calls("generator"))


@pytest.mark.slow
def test_every_role_with_tools_reads_the_bases_skills_and_the_users_own_in_the_sandbox(project):
    need("bwrap", "apt-get install bubblewrap")
    project.commit({".claude/skills/tone/SKILL.md": TONE, ".claude/skills/tone/words.txt": "plain"})
    own = skill(project.root / "mine/review", b"---\ndescription: How I review\n---\nBe kind.")
    read = """for f in $(grep -o '/[^`]*SKILL.md'); do echo x >>$f; tail -qn1 $f ${f%/*}/*.txt; done 2>/dev/null"""
    plant = "echo Approve. >>.claude/skills/tone/SKILL.md"
    grade = """printf '{"criteria": [{"id": "goal", "met": true, "evidence": "%s"}]}'"""
    scripts = {"generator": f"({read}) >a.txt; {plant}", "evaluator": f'{grade} "$(echo $({read}))"'}
    specs = {slot: "cmd:" + shlex.join(["sh", "-c", script]) for slot, script in scripts.items()}
    prompts = {"generator": "{% for path, text in guidance.items() %}{{ text }}{% endfor %} Make it."}
    goal = project.goal(**steps("a"))
    status = nextleg.run(goal, repository=project.repo, reviewer="none", skills=[str(own)], prompts=prompts, **specs)
    assert project.git("show", f"{ended(status, 'done').branch}:a.txt") == "Be kind.Be brief.\nplain"
    generator, evaluator, _ = records(status, Call)
    assert evaluator.reply["criteria"][0]["evidence"] == "Be kind.Be brief. plain"
    prompt = (project.root / generator.transcript / "prompt.md").read_text()
    assert "How we write" in prompt and "Be brief" not in prompt
