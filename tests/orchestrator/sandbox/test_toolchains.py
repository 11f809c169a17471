"""The sandbox shows the toolchains behind PATH, and nothing that lies beside them. Every secret here is made up."""

import os
import subprocess
import sys

import pytest

from nextleg.orchestrator.sandbox.sandbox import Sandbox
from nextleg.orchestrator.sandbox.shell import Shell
from support.files import MADE_UP, put, put_program


@pytest.fixture
def run(tmp_path, any_sandbox, run_in):
    def run(line, **access):
        sandbox = Sandbox(
            hidden=[tmp_path / "state"], clone=tmp_path / "repo" if (tmp_path / "repo").exists() else None
        )
        return run_in(Shell(tmp_path / "state/jobs", sandbox), line, **access)

    return run


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def make_venv(folder, *editable):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    put(packages / "editable.pth", "\n".join(map(str, editable)))
    return packages


def leaks(run, folder):
    return run(f"grep -rls {MADE_UP} {folder}")[1]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["bin", ".local/bin", ".cargo/bin", "shop/bin", "shop/node_modules/.bin", "shop"])
def test_a_folder_on_the_path_does_not_show_its_surroundings(run, home, on_path, folder):
    put_program(home / folder / "tool", "echo ran")
    for name in ("notes", ".local/share/app/db", ".cargo/credentials.toml", "shop/.env", "shop/api/.env", "other/key"):
        put(home / name)
    on_path(home / folder)
    assert run("tool") == (0, "ran")
    assert not leaks(run, home)


def test_a_version_manager_finds_its_versions(run, home, on_path):
    put_program(home / ".rbenv/versions/3.3/bin/tool", "echo ran")
    put_program(home / ".rbenv/shims/tool", 'exec "$(dirname "$0")"/../versions/*/bin/tool')
    on_path(home / ".rbenv/shims")
    assert run("tool") == (0, "ran")


@pytest.mark.parametrize("sign", ["conda-meta/history", "include/node/node.h", "pkg/tool/a_b/link", "boot/plexus.jar"])
def test_a_toolchain_is_shown_whole_wherever_it_lies(run, home, on_path, sign):
    put(home / "sdks/one" / sign, "")
    put(home / "sdks/one/data/table", "found")
    put(home / "sdks/beside")
    put_program(home / "sdks/one/bin/tool", 'cat "$(dirname "$(realpath "$0")")"/../data/table')
    (home / "sdks/current").symlink_to("one")
    (home / "bin").mkdir()
    (home / "bin/tool").symlink_to("../sdks/current/bin/tool")
    on_path(home / "bin")
    assert run("tool") == (0, "found")
    assert not leaks(run, home)


def test_a_script_gets_its_interpreter_and_the_program_that_it_wraps(run, home, on_path):
    put(make_venv(home / "tools/venv") / "helper.py", "print('ran')")
    put(home / "tools/real", f"#!{home}/tools/venv/bin/python\nimport helper").chmod(0o755)
    put_program(home / "bin/tool", f'test -e {put(home / "tools/key")} || exec "$HOME/tools/real"')
    on_path(home / "bin")
    assert run("tool") == (0, "ran")
    assert not leaks(run, home)


@pytest.mark.parametrize("venv", ["shop/.venv", "shop"])
def test_a_virtualenv_shows_the_code_of_editable_installs_and_no_more(run, home, on_path, venv):
    make_venv(home / venv, home / "library")
    put(home / "library/shared/__init__.py", "print('imported')")
    for name in ("shop/.env", "shop/keys.json", "library/keys.json", "library/shared/.env"):
        put(home / name)
    on_path(home / venv / "bin")
    assert run("python -c 'import shared'") == (0, "imported")
    assert not leaks(run, home)


def test_an_editable_install_of_the_users_clone_stays_on_the_import_path_and_is_empty(run, project, on_path):
    make_venv(project.repo / ".venv", project.repo)
    put(project.repo / "backend/secret_settings.py")
    on_path(project.repo / ".venv/bin")
    assert run("python -c 'import sys; print(sys.path[-1])'") == (0, str(project.repo))
    assert not leaks(run, project.repo)


def test_the_clone_is_hidden_inside_a_lent_folder(run, project, tmp_path):
    put(project.repo / "backend/keys.json")
    assert (
        run(f"cat {project.repo}/backend/keys.json {put(tmp_path / 'data', 'lent')} 2>&-", lent=[tmp_path])[1] == "lent"
    )


def test_what_a_command_left_in_its_checkout_lends_nothing(run, home, tmp_path):
    work = tmp_path / "state/work"
    make_venv(work / ".venv", put(home / "shop/settings.py").parent)
    (work / "tool").symlink_to(put_program(home / "private/tool", f"echo {MADE_UP}"))
    assert run([str(work / ".venv/bin/python"), "-c", f"open('{home}/shop/settings.py')"])[0] == 1
    with pytest.raises(FileNotFoundError):
        run([str(work / "tool")])


def test_a_lent_project_keeps_its_secrets_unless_they_are_lent_by_name(run, home, confinable):
    put(home / "shop/api/data", "lent")
    put(home / "shop/.git/config", f"[remote]\nurl = https://me:{MADE_UP}@forge.invalid/shop\n")
    dotenv = put(home / "shop/api/.env.local")
    shown = run(f"grep -rhs . {home}", lent=[home / "shop"])[1]
    assert {*shown.splitlines()} == {"[remote]", "url = https://forge.invalid/shop", "lent"}
    assert run(f"cat {dotenv}", lent=[home / "shop", dotenv]) == (0, MADE_UP)


@pytest.mark.slow
def test_a_failure_on_a_hidden_path_names_it_and_the_remedy(run, home, tmp_path):
    data = put(home / "my data/table.csv")
    assert run(f"cat '{data}'")[1].endswith(f"hides {data}. If commands need it, list it under `read` in the goal.")
    assert f"hides {home}/tables. " in run(f"cat {put(home / 'tables/a.csv').parent}/*.csv")[1]
    for line in (f"cat {home}/absent", f"cat {put(tmp_path / 'state/ledger')}", f"echo {home}/my*; false"):
        assert "`read`" not in run(line)[1]


def test_a_mirrors_certificate_can_be_read(run, home):
    put(home / ".npmrc", f"cafile={put(home / 'work/ca.pem', 'certificate')}\nkeyfile={put(home / 'work/key.pem')}\n")
    assert run(f"cat {home}/work/ca.pem {home}/work/key.pem 2>&-")[1] == "certificate"


def test_maven_gets_a_repository_that_it_can_write_with_the_users_artefacts_in_it(run, home, tmp_path):
    jar = put(home / ".m2/repository/a/a.jar", "theirs")
    put(tmp_path / "state/work/pom.xml", "<project/>")
    assert run("cd ${MAVEN_OPTS##*=} && echo new > a/b.jar && ! (: > a/a.jar) 2>&- && cat a/*") == (0, "theirsnew")
    assert [*jar.parent.iterdir()] == [jar]


def test_a_python_index_on_the_disk_is_shown_with_its_packages(run, home, monkeypatch):
    put(home / "mirror/simple/a/index.html", "link")
    put(home / "mirror/files/a.whl", "wheel")
    put(home / "mirror/notes")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"file://{home}/mirror/simple/")
    assert run(f"cat {home}/mirror/simple/a/../../files/a.whl") == (0, "wheel")
    assert not leaks(run, home)
