"""The shell and the file tools, as a scripted model meets them."""

import os
import re
import sys
import threading

import psutil
import pytest

from nextleg.agents.tools.files import locate
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import StopRequest
from support.needs import need
from support.project import PYTHON, STUB, until
from support.provider_mock import Says, calls, text_of, tool_names, turns

SECRET = "a-value-that-must-not-leak"
SERVER = """\
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
Path("port").write_text(str(server.server_port))
server.serve_forever()
"""
SERVE = f"{PYTHON} server.py & until test -s port; do sleep 0.1; done"


def shell(command, **keys):
    return calls("shell", command=command, **keys)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_shell_keeps_its_directory_even_when_a_command_exits(rig):
    told = rig.use(shell("cd tests; echo oops >&2; exit 3"), shell("ls; echo $#"), calls("read", path="test_slug.py"))
    assert re.fullmatch(r"oops\n\[exit 3, [\d.]+ s\]", told[0])
    assert told[1].startswith("test_slug.py\n0\n")
    assert told[2].startswith("1\timport unittest")


def test_the_shell_outlasts_its_folder_and_its_own_death(rig):
    told = rig.use(shell("mkdir d; cd d; rmdir ../d"), shell("pwd"), shell("kill -9 $PPID"), shell("echo back"))
    assert told[1].startswith(f"{rig.repo.resolve()}\n")
    assert "the shell ended" in told[2]
    assert told[3].startswith("back")


def test_a_command_gets_no_input_and_is_killed_at_its_timeout(rig):
    told = rig.use(shell("cat"), shell("sleep 300 & echo $! >pid; wait", timeout=2), shell("echo a\0b"))
    assert told[0].startswith("[exit 0")
    assert "[killed: timeout" in told[1]
    assert "in the background" in told[1]
    assert "cannot start the command" in told[2]
    until(lambda: is_gone(int((rig.repo / "pid").read_text())))


def test_a_flood_is_cut_off(rig, monkeypatch):
    monkeypatch.setattr("nextleg.agents.tools.terminal.OUTPUT_LIMIT", 500_000)
    assert "[killed: flood" in rig.use(shell("yes"))[0]


def test_colours_and_progress_bars_are_left_out(rig):
    assert rig.use(shell(r"printf '\033[31mred\033[0m\r\n1%%\r99%%\n\377'"))[0].startswith("red\n99%\n\ufffd\n")


def test_a_background_job_lasts_as_long_as_the_call(rig):
    told = rig.use(shell("sleep 300 & echo $! >pid"), shell("kill -0 $(cat pid)"))
    assert told[1].startswith("[exit 0")
    until(lambda: is_gone(int((rig.repo / "pid").read_text())))


def test_a_cancel_ends_a_running_command(rig):
    pid = rig.repo / "pid"
    threading.Thread(target=lambda: until(pid.exists) and rig.ledger.add(StopRequest(state="cancelled"))).start()
    with pytest.raises(Halt, match="cancelled"):
        rig.call(shell("echo $$ >draft; mv draft pid; exec sleep 300"))
    until(lambda: is_gone(int(pid.read_text())))


def test_in_the_sandbox_commands_share_a_network_and_cannot_read_the_state(rig):
    rig.sandboxed()
    rig.project.commit({"server.py": SERVER})
    fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:$(cat port)/README.md').read())"
    saved = rig.folder / "outputs/1.txt"
    told = rig.use(
        shell(SERVE),
        shell(f'{PYTHON} -c "{fetch}"'),
        shell(f"cat {rig.folder}/transcript.jsonl"),
        shell("seq 10000"),
        shell(f"grep -x 5000 {saved}; echo x >{saved}"),
        calls("search", pattern="def slug"),
    )
    assert "# slug" in told[1]
    assert "No such file" in told[2]
    assert told[4].startswith("5000\n")
    assert "Read-only" in told[4]
    assert told[5] == "slug.py:1:def slugify(title):"


def test_the_shell_can_stay_in_a_folder_that_only_the_sandbox_has(rig):
    rig.sandboxed()
    assert "/only-here\n" in rig.use(shell("cd $(mktemp -d); mkdir only-here; cd only-here"), shell("pwd"))[1]


def test_long_output_is_kept_in_a_file_with_its_head_and_tail_shown(rig):
    saved = str(rig.folder / "outputs/1.txt")
    told = rig.use(
        shell("seq 10000"),
        calls("read", path=saved, start=5000, lines=1),
        calls("search", pattern="^7777$", path=saved),
        calls("write", path=saved, content=""),
    )
    assert told[0].startswith("1\n2\n")
    assert "\n10000\n[exit 0" in told[0]
    assert saved in told[0]
    assert len(told[0]) < 9000
    assert told[1] == "5000\t5000\n[10,001 lines in all. Go on with start=5001.]"
    assert told[2] == "1.txt:7777:7777"
    assert "outside the repository" in told[3]


def test_secrets_reach_neither_the_model_nor_the_records(rig, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", SECRET)
    (rig.repo / "conf").write_text(f"token={SECRET}\n{'x' * 1990}{SECRET}\n")
    told = rig.use(
        shell("echo =$SERVICE_TOKEN="),
        shell("cat conf; seq 10000"),
        calls("read", path="conf"),
        calls("search", pattern="token"),
        calls("edit", path="conf", old="token = a-val", new=""),
    )
    assert told[0].startswith("==\n")
    assert all("token=[secret:SERVICE_TOKEN]" in text for text in told[1:4])
    records = [path.read_text() for path in rig.folder.rglob("*") if path.is_file()]
    assert not any(SECRET[:9] in text for text in [str(rig.requests), *records])


@pytest.mark.parametrize(
    "path", ["../outside/file", "{outside}/file", "link", "folder/file", "tests/../../outside/file"]
)
def test_file_tools_stay_inside_the_checkout(rig, tmp_path, path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("private")
    (rig.repo / "link").symlink_to(outside / "file")
    (rig.repo / "folder").symlink_to(outside)
    path = path.format(outside=outside)
    *told, everywhere = rig.use(
        calls("read", path=path),
        calls("search", pattern="priv", path=path),
        calls("edit", path=path, old="priv", new=""),
        calls("write", path=path, content=""),
        calls("search", pattern="priv"),
    )
    assert all("outside the repository" in text for text in told)
    assert everywhere == "No line matches."
    assert (outside / "file").read_text() == "private"


@pytest.mark.parametrize("swapped", ["folder", "folder/file"])
def test_a_link_planted_after_the_check_is_not_followed(tmp_path, swapped):
    root, outside = tmp_path.resolve() / "root", tmp_path / "outside"
    (root / swapped).parent.mkdir(parents=True)
    (outside / "folder").mkdir(parents=True)
    place = locate(root / "folder/file", [root])
    (root / swapped).symlink_to(outside / swapped)
    with pytest.raises(OSError):
        place.open(write=True)
    assert not (outside / "folder/file").exists()


def test_read_says_what_is_wrong(rig):
    os.mkfifo(rig.repo / "pipe")
    (rig.repo / "binary").write_bytes(b"\0\1")
    (rig.repo / "inner").symlink_to("slug.py")
    paths = ["test_slug.py", "tests", "pipe", "binary", "inner"]
    told = rig.use(*(calls("read", path=path) for path in paths), calls("read", path="slug.py", start=9))
    expected = ["tests/test_slug.py?", "not a regular", "not a regular", "not a text", "1\tdef slugify", "only 2 lines"]
    assert [part for part, text in zip(expected, told, strict=True) if part not in text] == []


def test_search_leaves_out_ignored_files_and_takes_a_glob(rig):
    told = rig.use(
        calls("write", path="build/deep/new.py", content="import unittest\n"),
        calls("search", pattern="import unit"),
        calls("search", pattern="slug", glob="*.md"),
        calls("search", pattern="^import", path="tests", glob="*.py"),
        calls("search", pattern="slugify("),
        calls("search", pattern="import", path="build"),
    )
    assert told[1:4] == ["tests/test_slug.py:1:import unittest", "README.md:1:# slug", told[1]]
    assert "Escape (" in told[4]
    assert told[5] == "build/deep/new.py:1:import unittest"


def test_a_failed_edit_shows_the_way_and_changes_nothing(rig):
    told = rig.use(
        calls("edit", path="slug.py", old="def slugify(title):\n\traise NotImplementedError", new="x"),
        calls("edit", path="slug.py", old="raise NotImplemented()", new="x"),
        calls("edit", path="tests/test_slug.py", old="assertEqual", new="x"),
        calls("edit", path="slug.py", old="", new="x"),
    )
    assert "Only the white space differs from:\n1\tdef slugify(title):\n2\t    raise" in told[0]
    assert "The nearest text is:\n2\t    raise NotImplementedError" in told[1]
    assert "occurs 2 times" in told[2]
    assert "lines 8, 11" in told[2]
    assert "`old` is empty" in told[3]
    assert rig.project.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\n")]
)
def test_an_edit_keeps_the_way_in_which_a_file_was_saved(rig, encoding, newline):
    (path := rig.repo / "slug.py").write_text(f"{STUB}# café\n", encoding, newline=newline)
    path.chmod(0o755)
    told = rig.use(
        calls("edit", path="slug.py", old="):\n    raise", new="):\n\n    return"), calls("read", path="slug.py")
    )
    expected = "def slugify(title):\n\n    return NotImplementedError\n# café\n"
    assert path.read_bytes() == expected.replace("\n", newline).encode(encoding)
    assert path.stat().st_mode & 0o111
    assert told[1].startswith("1\tdef slugify(title):\n2\t\n3\t    return NotImplementedError\n4\t# caf")


def test_arguments_are_validated(rig):
    told = rig.use(
        calls("read"), calls("read", path="slug.py", line=2), calls("cat"), calls("read", path="slug.py", start=None)
    )
    assert "path: Field required" in told[0]
    assert "has: path, start (optional), lines (optional)" in told[0]
    assert "read has no argument line" in told[1]
    assert "The tools are: shell, read" in told[2]
    assert told[3].startswith("1\tdef")


@pytest.mark.slow
def test_the_evaluator_drives_a_browser_to_its_own_server_in_the_sandbox(rig):
    pytest.importorskip("playwright")
    need("chromium" if sys.platform == "linux" else "google-chrome", "apt-get install chromium")
    rig.sandboxed()
    page = """<input id=n><button onclick="p.textContent = 'Hi ' + n.value; nope()">Go</button><p id=p>"""
    rig.project.commit({"server.py": SERVER, "index.html": page})
    steps = [
        {"do": "fill", "on": "#n", "text": "Ada"},
        {"do": "click", "on": "text=Go"},
        {"do": "evaluate", "text": "6*7"},
    ]

    def model(request):
        if len(rig.requests) == 2:
            return calls("browser", url=f"http://127.0.0.1:{(rig.repo / 'port').read_text()}/", steps=steps)
        return shell(SERVE) if len(rig.requests) == 1 else Says('{"summary": "ok"}')

    rig.call(model, tools="inspect")
    *_, result, picture = turns(rig.requests[2])
    assert "browser" in tool_names(rig.requests[0])
    assert all(part in text_of(result) for part in ("Hi Ada", "nope is not defined", "6*7 gives 42")), text_of(result)
    assert picture["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")
