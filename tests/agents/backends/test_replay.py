import json

import pytest

from nextleg.agents.caller import WorkingCopy
from nextleg.agents.recording import read_recording, recorded, write_recording
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Call

EVERY_KIND_OF_CHANGE = """
    if nth == 1:
        Path("README.md").unlink()
        Path("README.md").mkdir()
        Path("README.md/ünï code.txt").write_bytes("one\\r\\ntwo\\u2028".encode())
        Path("logo.bin").write_bytes(bytes(range(256)))
        Path("slug.py").chmod(0o755)
        Path("link").symlink_to("slug.py")
    else:
        Path("tests/test_slug.py").unlink()
        Path("tests").rmdir()
        Path("tests").touch()
    say(answer=nth, usage=dict(usd=1))
"""


@pytest.fixture
def recording(tmp_path):
    def write(*calls, encoding="utf-8"):
        lines = [json.dumps({"role": "generator", "reply": {}, **call}) for call in calls]
        (tmp_path / "run.jsonl").write_bytes("\r\n\r\n".join(lines).encode(encoding))
        return f"replay:{tmp_path / 'run.jsonl'}"

    return write


def test_a_replay_gives_the_same_replies_and_trees_for_nothing(agent_rig, program, project, tmp_path):
    store = Store(tmp_path / "store", project.repo)

    def two_calls(agent):
        checkout = Checkout(store, agent.cwd)
        checkout.reset(project.git("rev-parse", "HEAD^{tree}"))
        for _ in range(2):
            agent.ask(work=WorkingCopy(checkout, checkout.snapshot()))
        return agent.ledger.all(Call)

    made = two_calls(agent_rig(f"cmd:{program('agent', EVERY_KIND_OF_CHANGE)}"))
    write_recording(tmp_path / "run.jsonl", [recorded(call, store) for call in made])
    replayer = agent_rig(f"replay:{tmp_path / 'run.jsonl'}")
    assert len({made[0].before, made[0].tree, made[1].tree}) == 3
    assert [(call.reply, call.tree) for call in two_calls(replayer)] == [(call.reply, call.tree) for call in made]
    assert replayer.spent.usd is None


@pytest.mark.slow
def test_a_recorded_run_replays_to_the_same_result(project, tmp_path):
    first = project.run("--record", "../run.jsonl", generator="write('slug.py', HALF if nth == 1 else WHOLE)")
    again = project.cli("run", project.goal(), "--agent", "replay:../run.jsonl").is_("done")
    assert (again["rounds"], project.read(again, "slug.py")) == (2, project.read(first.is_("done"), "slug.py"))
    assert len(project.calls("generator")) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_replies_go_by_subject_and_turn_until_they_run_out(agent_rig, recording, encoding):
    calls = [{"subject": subject, "reply": {"answer": n}} for n, subject in enumerate("aba")]
    agent = agent_rig(recording(*calls, encoding=encoding))
    assert [agent.ask(subject=subject).answer for subject in "baa"] == [1, 0, 2]
    with pytest.raises(Halt, match="has no reply 2 of the generator on b"):
        agent.ask(subject="b")


@pytest.mark.parametrize("name", ["../outside", "ROOT/outside", "link/outside", "", "link/.."])
def test_a_recording_writes_nothing_outside_the_checkout(agent_rig, recording, tmp_path, name):
    files = {"link": {"text": "..", "mode": "120000"}, name.replace("ROOT", str(tmp_path)): {"text": "x"}}
    with pytest.raises(Halt, match="outside the checkout"):
        agent_rig(recording({"files": files})).ask()
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize("files", [{"a": {}, "a/b": {}}, {"a": {"base64": "x"}}, {"a\0": {}}])
def test_a_change_that_cannot_be_made_blocks(agent_rig, recording, files):
    with pytest.raises(Halt, match="cannot write"):
        agent_rig(recording({"files": files})).ask()


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"recording": 1}\n{"role": "generator"}', ":2: not a recorded call"), ('{"recording": 2}', "newer nextleg")],
)
def test_a_bad_recording_is_refused(tmp_path, text, message):
    (tmp_path / "run.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        read_recording(tmp_path / "run.jsonl")
