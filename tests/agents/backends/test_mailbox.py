from concurrent.futures import ThreadPoolExecutor

import pytest

from nextleg.agents.backends import mailbox
from nextleg.orchestrator.contract.errors import Halt, InputError
from support.project import until


@pytest.fixture
def mail(tmp_path):
    return tmp_path / "mail"


@pytest.fixture
def agent(agent_rig, mail):
    return agent_rig(f"mailbox:{mail}", limits={"minutes": 2})


@pytest.fixture
def asked(agent):
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(agent.ask, "What is it?", name="first")
        agent.meter.halt("cancelled", "the test is over")


def open_request(mail, holding=""):
    """The text of the open request, and where its reply goes."""

    def look():
        return [(path, text) for path in mail.glob("*.request.md") if holding in (text := read(path))]

    def read(path):
        try:
            return path.read_text()
        except FileNotFoundError:
            return ""

    [(path, text)] = until(look)
    return text, path.with_name(path.name.replace("request.md", "reply.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_reply_file_answers_however_it_was_saved(asked, agent, mail, encoding):
    text, reply = open_request(mail)
    assert all(part in text for part in ("What is it?", str(reply), str(agent.cwd), '"answer"'))
    reply.write_bytes('```json\r\n{"summary": "café", "usage": {"usd": 1}}\r\n```'.encode(encoding))
    assert (asked.result().summary, agent.spent.usd) == ("café", 1)
    assert [path.name for path in mail.iterdir()] == ["answered"]


def test_a_half_written_reply_is_not_read(tmp_path):
    (tmp_path / "reply.json").write_text('{"findings": [{"answer": 1}')
    assert mailbox._read_reply(tmp_path / "reply.json") is None


def test_a_reply_that_does_not_fit_is_asked_for_again(asked, mail):
    open_request(mail)[1].write_text('{"answer": -1}')
    open_request(mail, "may not be negative")[1].write_text('{"answer": 1}')
    assert asked.result().answer == 1


def test_the_request_may_be_deleted_by_whoever_answers_it(asked, mail):
    _, reply = open_request(mail)
    next(mail.glob("*.request.md")).unlink()
    reply.write_text('{"answer": 1}')
    assert asked.result().answer == 1


def test_a_reply_that_came_during_a_pause_is_found(asked, agent, mail):
    _, reply = open_request(mail)
    agent.meter.halt("paused", "by the test")
    assert isinstance(asked.exception(), Halt)
    reply.write_text('{"answer": 5}')
    assert agent.after_a_restart().ask("What is it?", name="first").answer == 5


def test_a_folder_that_cannot_be_made_is_refused_at_the_start(agent_rig, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="needs a folder"):
        agent_rig(f"mailbox:{tmp_path}/file/mail")
