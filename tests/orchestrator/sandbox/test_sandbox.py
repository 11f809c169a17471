"""Every credential here is made up, and every server is the test's own."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.sandbox import sandbox
from nextleg.orchestrator.sandbox.credentials import without_credentials
from nextleg.orchestrator.sandbox.sandbox import Sandbox, use_sandbox
from nextleg.orchestrator.sandbox.shell import Shell
from support.files import MADE_UP, put
from support.needs import need
from support.project import PYTHON


@pytest.fixture
def run(tmp_path, confinable, run_in):
    shell = Shell(tmp_path / "state/jobs", Sandbox(hidden=[tmp_path / "state", put(tmp_path / "goal.yaml")]))
    return lambda line, **more: run_in(shell, line, **more)


@pytest.fixture
def in_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def test_it_writes_only_its_own_checkout(run, tmp_path, home):
    users = put(tmp_path / "repo/file", "theirs")
    run(f"echo mine | tee own {users} {home}/new ../beside; rm {users}")
    assert (tmp_path / "state/work/own").read_text() == "mine\n"
    assert users.read_text() == "theirs"
    assert not (home / "new").exists()
    assert not (tmp_path / "state/beside").exists()


def test_it_reads_neither_state_nor_goal_nor_credentials(run, tmp_path, home, monkeypatch):
    names = (
        ".ssh/id_ed25519 .aws/credentials .netrc .git-credentials .pypirc .claude/.credentials.json .codex/auth.json"
    )
    files = [put(home / name) for name in [*names.split(), ".config/gh/hosts.yml", ".config/gcloud/credentials.db"]]
    files += [put(tmp_path / name) for name in ("state/ledger.db", "config/nextleg/config.toml", "key.json", "kube")]
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kube"))
    (home / ".kube").symlink_to(put(home / "dotfiles/kube/config").parent)
    files += [tmp_path / "goal.yaml", home / "dotfiles/kube/config", put(home / "notes", "ordinary")]
    line = f"cat {' '.join(map(str, files))} 2>/dev/null"
    assert run(line)[1] == ""
    assert run(line, lent=[tmp_path])[1] == "ordinary"


def test_access_lifts_exactly_what_it_names(run, tmp_path, home, monkeypatch):
    own, other, sibling = put(home / ".claude/login", "own"), put(home / ".codex/login"), put(home / ".claude/history")
    monkeypatch.setenv("OWN_KEY", "own-key")
    monkeypatch.setenv("OWN_KEY_FILE", str(put(tmp_path / "key", "own-file")))
    monkeypatch.setenv("OTHER_KEY", MADE_UP)
    line = (
        f"exec 2>&-; cat {own} {other} {sibling} {home}/../goal.yaml $OWN_KEY_FILE; echo $OWN_KEY$OTHER_KEY; : > {own}"
    )
    assert run(line, readable=[own, tmp_path], secrets=["OWN_KEY", "OWN_KEY_FILE"])[1] == "ownown-fileown-key"
    assert own.read_text() == "own"
    assert run(f"echo renewed > {own}; cat {other}", writable=[own.parent])[0] == 1
    assert own.read_text() == "renewed\n"


def test_a_lifted_link_in_a_hidden_folder_still_leads_to_its_file(run, home):
    put(home / ".codex/history")
    (home / ".codex/auth.json").symlink_to(put(home / "dotfiles/auth.json", "own"))
    assert run(f"cat {home}/.codex/*", readable=[home / ".codex/auth.json"]) == (0, "own")


def test_settings_keep_their_mirror_and_lose_their_token(run, home):
    put(home / ".npmrc", f"registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken={MADE_UP}\n")
    assert run("cat ~/.npmrc") == (0, 'registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken=""')
    assert MADE_UP in run("cat ~/.npmrc", readable=[home / ".npmrc"])[1]


@pytest.mark.parametrize(
    ("line", "cleaned"),
    [
        ("index-url = https://me:pw@mirror.invalid/simple", "index-url = https://mirror.invalid/simple"),
        ("\textraheader = AUTHORIZATION: basic abc\r\n", '\textraheader = ""\r\n'),
        ("export OPENAI_API_KEY='abc'", 'export OPENAI_API_KEY=""'),
        ("  npmAuthToken: abc", '  npmAuthToken: ""'),
        ("//mirror.invalid/:_authToken=${NPM_TOKEN}", None),
        ('token = "$FROM_ENV"', None),
        ('[url "ssh://git@forge.invalid/"]', None),
        ("if [ $TOKEN = x ]; then", None),
        ("<id>a</id><password>\nabc</password>", "<id>a</id><password></password>"),
        ("<password>${env.MIRROR_PASSWORD}</password>", None),
    ],
)
def test_cleaning_settings(line, cleaned):
    assert without_credentials(line.encode()).decode() == (cleaned or line)


def test_what_only_looks_like_a_credential_goes_on_working(run, home, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    assert run(f"cat {os.devnull} {put(home / '.env/pyvenv.cfg', 'venv')}", lent=[home]) == (0, "venv")


def test_it_sees_no_process_outside(run):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"OTHER_KEY": MADE_UP}):
        code, output = run("cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep -e OTHER_KEY -e ^PWD=")
    assert (code, MADE_UP in output) == (0, False)


def test_it_has_no_capability_with_which_to_take_a_mount_away(run):
    assert run("grep -E '^(CapPrm|CapEff|NoNewPrivs)' /proc/self/status | cut -f2")[1].split() == ["0" * 16] * 2 + ["1"]


def test_the_network_is_closed_unless_granted_and_loopback_works_inside(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = [sys.executable, "-S", "-c", f"import socket; socket.create_connection({server.getsockname()})"]
        assert "ConnectionRefusedError" in run(reach)[1]
        assert run(reach, network=True) == (0, "")
    own = "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
    assert run([sys.executable, "-S", "-c", own]) == (0, "")


def test_a_socket_in_sight_cannot_be_reached(run, in_tmp):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(in_tmp / "agent"))
        server.listen()
        reach = [sys.executable, "-S", "-c", f"import socket; socket.socket(socket.AF_UNIX).connect('{in_tmp}/agent')"]
        assert "ConnectionRefusedError" in run(reach, network=True, readable=[in_tmp])[1]
        assert run(reach, writable=[in_tmp / "agent"]) == (0, "")


def test_tmp_belongs_to_the_checkout_and_lasts_between_commands(run, in_tmp):
    mine = Path(f"{in_tmp}.note")
    assert run(f"echo kept > {mine}; mktemp")[0] == 0
    assert run(f"cat {mine}") == (0, "kept")
    assert run(f"cat {mine}", cwd="other")[0] == 1
    assert not mine.exists()


def test_programs_under_tmp_can_be_run_but_not_changed(run, in_tmp):
    script = put(in_tmp / "agent.sh", "cat $(dirname $0)/beside; touch $0")
    put(in_tmp / "beside", "found ")
    code, output = run(["sh", str(script)], readable=[in_tmp])
    assert (code, output.split()[0], "Read-only" in output) == (1, "found", True)


def test_so_can_one_that_is_linked_from_the_path(run, in_tmp, tmp_path, monkeypatch):
    put(in_tmp / "tool", "#!/bin/sh\necho ran").chmod(0o755)
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/tool").symlink_to(in_tmp / "tool")
    monkeypatch.setenv("PATH", str(tmp_path / "tools"), prepend=os.pathsep)
    assert run("tool") == (0, "ran")


def test_a_lent_virtualenv_works_from_a_makefile(run, in_tmp, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", in_tmp], check=True)
    put(tmp_path / "state/work/Makefile", f"all:\n\t@{in_tmp}/bin/python -c 'import sys; print(sys.prefix)'\n")
    assert run("make --no-print-directory", lent=[in_tmp]) == (0, str(in_tmp))


@pytest.mark.slow
def test_pytest_and_pip_have_somewhere_to_write(run, tmp_path):
    put(tmp_path / "state/work/test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'file').touch()\n")
    assert run(f"{PYTHON} -m pytest -q && mkdir -p $PIP_CACHE_DIR/http $XDG_CACHE_HOME/tool")[0] == 0


def test_npm_installs(run, tmp_path):
    need("npm", "apt-get install npm")
    put(tmp_path / "state/work/dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    code, output = run("npm install --offline --no-audit --install-links ./dep && ls node_modules")
    assert (code, output.split()[-1]) == (0, "dep")


def test_git_works_in_a_checkout_and_the_users_git_settings_are_hidden(project, tmp_path, confinable, run_in):
    project.git("config", "http.extraheader", MADE_UP)
    put(project.repo / ".env")
    store = Store(tmp_path / "state/store", project.repo)
    checkout = Checkout(store, tmp_path / "state/work")
    checkout.reset(store.work_of(head := project.git("rev-parse", "HEAD")))
    checkout.show_history(head)
    shell = Shell(tmp_path / "state/jobs", Sandbox([tmp_path / "state"], store.readable, project.repo))
    assert run_in(shell, "rm README.md; git commit -qam Work; git log --format=%s") == (0, "Work\nChange files")
    assert MADE_UP not in run_in(shell, f"cat {project.repo}/.git/config {project.repo}/.env")[1]


def test_a_missing_program_looks_as_it_does_without_a_sandbox(run, tmp_path):
    assert run("no-such-program-here")[0] == 127
    hidden = put(tmp_path / "state/program", "#!/bin/sh\n")
    with pytest.raises(PermissionError):
        run([str(hidden)])
    hidden.chmod(0o755)
    for name in ("no-such-program-here", str(hidden)):
        with pytest.raises(FileNotFoundError):
            run([name])


@pytest.mark.parametrize(
    ("bwrap", "message"),
    [(None, "apt-get install bubblewrap"), ("echo 'bwrap: No permissions' >&2; exit 1", "No permissions.*namespaces")],
)
def test_a_model_gets_no_shell_without_a_working_sandbox(tmp_path, monkeypatch, bwrap, message):
    monkeypatch.setattr(sandbox, "_ON_MACOS", False)
    monkeypatch.setenv("PATH", str(tmp_path))
    if bwrap:
        put(tmp_path / "bwrap", f"#!/bin/sh\n{bwrap}\n").chmod(0o755)
    for mode, has_model in (("auto", True), ("on", False)):
        with pytest.raises(InputError, match=f"{message}.*--sandbox off"):
            use_sandbox(mode, has_model=has_model)
    assert not use_sandbox("auto", has_model=False)
    assert not use_sandbox("off", has_model=True)
