"""The shipped team report, on a simulated clock, against its stand-in chat on loopback."""

import base64
import runpy
import shutil
import threading
from pathlib import Path

import pytest

from nextleg.graphs.loop import api
from nextleg.orchestrator.api import control
from support.looping import DAY, HOUR, MINUTE, start_doomed_tick
from support.project import PYTHON, ROOT

EXAMPLE = ROOT / "examples/team-report"
MEMBERS = ("backend", "design", "support")
# Every record that moves a cycle on, and a goal run's paid call. A reminder's intent is left out: each try has one.
EVERY_STEP = {"signal", "cycle", "signals-taken", "asked", "acted", "call", "proved", "charged"}
EVERY_STEP |= {f"step-{what}" for what in ("began", "delegated", "finished")}
EVERY_STEP |= {f"intent:{step}" for step in ("invite", "upload", "post")}


@pytest.fixture
def chat(loop, monkeypatch):
    folder = Path(shutil.copytree(EXAMPLE, loop.root / "team-report", ignore=shutil.ignore_patterns("[!n]*.md")))
    loop.root, loop.folder, loop.file = folder, folder, folder / "loop.yaml"
    loop.flags = {"generator": f"cmd:{PYTHON} -S scripted_agent.py", "evaluator": "none", "sandbox": "off"}
    with runpy.run_path(str(EXAMPLE / "chat_server.py"))["Chat"](0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("CHAT_URL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def suggest(loop, *members):
    for member in members:
        loop.write(f"inbox/suggestions/{member}.md", f"An idea of {member}.")


def openings(chat):
    return [message["text"].split()[0] for message in chat.messages]


@pytest.mark.slow
def test_a_week_of_the_team_report(loop, chat):
    loop.ticks_to("waiting")
    loop.ticks_to("waiting", "suggestions", after=HOUR)  # Monday at 11 in Berlin.
    suggest(loop, *MEMBERS[:2])
    loop.ticks_to("waiting", "suggestions", after=HOUR)
    suggest(loop, MEMBERS[2])
    loop.ticks_to("waiting", "suggestions")
    assert loop.ticks_to("waiting", "suggestions", after=5 * MINUTE - 1).spent.calls == 1

    drawing = (loop.root / "cards.py").read_text()
    loop.write("cards.py", drawing.replace('card(task["owner"], task["task"]))', 'b"out of memory")'))
    assert "is not a picture" in loop.ticks_to("blocked", "cards", after=1).reason
    loop.write("cards.py", drawing)
    page, chat.page = chat.page, lambda path: None if path.startswith("/pages/") else page(path)
    assert "404" in loop.ticks_to("blocked", "link").reason
    chat.page = page
    assert "An idea of support." in loop.ticks_to("needs-input", "post").question.text
    assert openings(chat) == ["Suggestions,"]

    loop.answer("approve")
    loop.ticks_to("waiting", "feedback")
    assert [base64.b64decode(image)[:4] for image in chat.messages[-1]["images"]] == [b"\x89PNG"] * 3
    loop.write("inbox/feedback/design.md", "The empty states need copy.")
    loop.ticks_to("waiting", "feedback", after=HOUR)
    loop.ticks_to("waiting", "feedback", after=DAY - HOUR)
    assert chat.messages[-1]["text"].endswith("feedback from @backend @support")
    assert loop.ticks_to("done", after=DAY).spent.calls == 2

    assert loop.ticks_to("waiting", "suggestions", after=DAY).cycle == 2
    assert "design said: The empty states need copy." in chat.messages[-1]["text"]
    assert openings(chat) == ["Suggestions,", "The", "Reminder:", "Suggestions,"]


@pytest.mark.slow
def test_killed_at_every_step_it_sends_each_message_once(loop, chat):
    ticks, received, deadly = [], chat.received, set(EVERY_STEP)

    def receive_and_kill(path, body):
        received(path, body)
        ticks[-1].kill()

    def struggle_to(state, step, after=0):
        loop.now += after
        while True:
            ticks.append(start_doomed_tick(loop.file, loop.now, loop.flags, deadly))
            ticks[-1].join()
            assert ticks[-1].exitcode in (0, -9) and len(ticks) < 100
            if ticks[-1].exitcode == 0:
                found = api.state(loop.file)
                if found.phase != "needs-input":
                    break
                if "was cut off" in found.blockers[0]:
                    deadly.remove(f"intent:{found.step}")
                control.answer(found.run, "approve")
        assert (found.phase, found.step) == (state, step), found.reason
        return found

    chat.received = receive_and_kill
    struggle_to("waiting", "suggestions", after=HOUR)
    suggest(loop, *MEMBERS)
    struggle_to("waiting", "suggestions")
    struggle_to("waiting", "feedback", after=5 * MINUTE)
    struggle_to("waiting", "feedback", after=DAY)
    ended = control.status(struggle_to("waiting", None, after=DAY).run)
    assert openings(chat) == ["Suggestions,", "The", "Reminder:"] and len(chat.pages) == 1
    assert (ended.state, ended.spent.calls) == ("done", 2)
    assert sum(tick.exitcode == -9 for tick in ticks) > 30
