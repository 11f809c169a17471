"""What `setup` installs, who gets it, and which copy of the project the checks load."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.proof.output import cause_of_failure
from nextleg.orchestrator.sandbox.sandbox import Sandbox
from nextleg.orchestrator.sandbox.scratch import Scratch
from nextleg.orchestrator.sandbox.shell import Command
from support.bench import Bench
from support.needs import need
from support.project import HALF, PYTHON, STUB, WHOLE

CHECK = "from slug import slugify\n\nassert slugify('A, b') == 'a-b'\n"


def agents_copy(bench, tree, name="generator"):
    """A prepared checkout, and a function that runs a command there and returns its output."""
    copy = Checkout(bench.store, bench.folder / "checkouts" / name)
    copy.reset(tree)
    shell = bench.verifier.prepare(copy, tree)

    def run(line):
        shell.run(Command(line, copy.path, log := bench.folder / "agent.log"))
        return log.read_text().strip()

    return copy, run


def virtualenv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


def test_agents_get_a_copy_of_one_install(tmp_path):
    setup = f'echo >> {tmp_path}/setups; mkdir deps; pwd > deps/home; ln -s "$PWD/slug.py" deps/link'
    bench = Bench(tmp_path, 'test "$(cat deps/home)" = "$PWD"', setup=setup)
    bench.baseline()
    for name in ("generator", "evaluator"):
        copy, run = agents_copy(bench, bench.base, name)
        assert run("cat deps/home; readlink deps/link") == f"{copy.path}\n{copy.path}/slug.py"
        run("echo poison > deps/home")
    assert bench.refusal({"new": ""}) is None and (tmp_path / "setups").read_text() == "\n"


@pytest.mark.slow
def test_downloads_are_shared_between_runs_and_only_the_base_adds_to_them(tmp_path, monkeypatch):
    need("bwrap", "apt-get install bubblewrap")
    monkeypatch.setenv("NEXTLEG_HOME", str(tmp_path / "state"))
    install = 'f=$XDG_CACHE_HOME/package; test -f "$f" || od -N8 /dev/urandom > "$f"; cp "$f" installed\n'
    poison = 'echo poison > "$XDG_CACHE_HOME/package"'
    checks = ['cat installed "$XDG_CACHE_HOME/package"', poison]
    bench = Bench(tmp_path, checks, {"install.sh": install}, shell={"sandbox": Sandbox()}, setup="sh install.sh")
    downloaded = bench.baseline()[0].output
    _, run = agents_copy(bench, bench.base)
    (shared,) = (tmp_path / "state/downloads").iterdir()
    run(f"{poison}; echo poison > {shared}/package")
    changed = bench.judge({"install.sh": f"{install}echo poison > {shared}/package; true"})
    assert changed.results[0].output == downloaded
    assert bench.judge({"install.sh": poison + "; touch installed"}).results[0].output == "poison"
    shutil.rmtree(bench.folder / "scratch")
    bench.restart()
    assert bench.verifier.probe("cat installed $XDG_CACHE_HOME/package", bench.base).output == downloaded


@pytest.mark.parametrize(("download", "is_copied"), [("yarn/v6/a", False), ("yarn/a.zip", True), ("go-mod/a", True)])
def test_a_check_gets_no_copy_of_what_only_an_install_reads(tmp_path, download, is_copied):
    (tmp_path / "shared" / download).parent.mkdir(parents=True)
    (tmp_path / "shared" / download).touch()
    check, install = Scratch(tmp_path / "check"), Scratch(tmp_path / "install")
    check.copy_cache(tmp_path / "shared")
    install.copy_cache(tmp_path / "shared", for_installing=True)
    assert ((check.cache / download).exists(), (install.cache / download).exists()) == (is_copied, True)


@pytest.mark.parametrize("check", [{"file": "deps.lock"}, "test -s deps.lock"])
def test_a_lock_file_counts_only_once_it_is_work(tmp_path, check):
    bench = Bench(tmp_path, check, {"requirements.txt": "a\n"}, setup="sort requirements.txt > deps.lock")
    assert "no commit holds it" in bench.judge({"new": ""}).problems[0].text
    copy, run = agents_copy(bench, bench.base)
    assert run("cat deps.lock") == "a" and copy.snapshot() == bench.base
    run("sort requirements.txt > deps.lock")
    assert bench.store.read(copy.snapshot(), "deps.lock") == b"a\n"
    assert bench.refusal({"deps.lock": "a\n"}) is None


def test_a_failed_setup_names_its_cause_and_its_log(tmp_path):
    trace = "echo 'Error: EROFS, mkdir /store'; for n in $(seq 50); do echo '    at next (index.js)'; done; exit 1"
    with pytest.raises(Halt, match=r"code 1: Error: EROFS, mkdir /store \(whole output: ") as halt:
        Bench(tmp_path, "true", {"install.sh": trace}, setup="sh install.sh").baseline()
    assert Path(halt.value.reason.rpartition(": ")[2].rstrip(")")).read_text().count("at next") == 50
    assert cause_of_failure('Traceback\n  File "a.py", line 1\n    raise OSError\nOSError: full') == "OSError: full"


@pytest.mark.slow
def test_a_stale_build_proves_nothing(tmp_path):
    build = "import shutil\nshutil.copy('lib/slug.py', 'slug.py')"
    files = {"lib/slug.py": WHOLE, "prepare.py": build, "check.py": CHECK}
    bench = Bench(tmp_path, f"{PYTHON} check.py", files, setup=f"{PYTHON} prepare.py")
    bench.baseline()
    assert bench.refusal({"lib/slug.py": HALF}) == "check"
    assert "once `setup` has run on this work" in bench.problems[0].text


@pytest.mark.parametrize("setup", ["sh build.sh", "cp -r lib out"])
def test_a_setup_that_copies_the_code_runs_for_each_tree(tmp_path, setup):
    files = {"lib/a": "old", "build.sh": "mkdir out; cat l*/a > out/a"}
    bench = Bench(tmp_path, "grep -q new out/a", files, setup=setup)
    bench.baseline()
    assert bench.refusal({"lib/a": "new"}) is None


@pytest.mark.slow
@pytest.mark.parametrize("copy", ["worktree", "clone", "plain install"])
def test_checks_load_this_checkout_and_not_another_copy(tmp_path, monkeypatch, copy):
    files = {"src/slug/__init__.py": STUB, "check.py": CHECK, "pyproject.toml": '[project]\nname = "py-slug"\n'}
    bench, other = Bench(tmp_path, "python check.py", files), tmp_path / "other"
    packages = virtualenv(tmp_path / "venv")
    monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin", prepend=":")
    if copy == "plain install":
        (installed := packages / "slug").mkdir()
        (packages / "py_slug-1.dist-info").mkdir()
        (packages / "py_slug-1.dist-info/RECORD").write_text("slug/__init__.py,,\n")
    else:
        bench.project.git(*(["worktree", "add", "-q"] if copy == "worktree" else ["clone", "-q", "."]), str(other))
        (packages / "slug.pth").write_text(f"{other}/src\n")
        installed = other / "src/slug"
    (installed / "__init__.py").write_text(WHOLE)
    assert bench.refusal({"src/slug/__init__.py": HALF}) == "check"
    (installed / "__init__.py").write_text(STUB)
    assert bench.refusal({"src/slug/__init__.py": WHOLE}) is None


def test_a_dependency_keeps_its_name_against_a_file_of_the_project(tmp_path):
    files = {"src/queues.py": "1 / 0", "pyproject.toml": '[project]\nname = "app"\n'}
    (virtualenv(tmp_path / "venv") / "queues.py").touch()
    assert Bench(tmp_path, f"{tmp_path}/venv/bin/python -c 'import queues'", files).baseline()[0].outcome == "passed"


def test_a_linked_node_package_leads_to_the_work(tmp_path):
    bench = Bench(tmp_path, "grep -q new node_modules/app/index.js", {"index.js": "old"})
    (bench.project.repo / "node_modules").mkdir()
    (bench.project.repo / "node_modules/app").symlink_to(bench.project.repo)
    assert bench.refusal({"index.js": "new"}) is None


@pytest.mark.parametrize(("ignored", "is_needed"), [("built.py", True), ("notes.py", False)])
def test_an_ignored_file_that_a_check_needs_is_named_once(tmp_path, ignored, is_needed):
    files = {"slug.py": f"import built\n{STUB}", "check.py": CHECK, ".gitignore": "built.py\nnotes.py\n"}
    bench = Bench(tmp_path, f"{PYTHON} check.py", files)
    (bench.project.repo / ignored).touch()
    if is_needed:
        with pytest.raises(Halt, match=r"needs built\.py, which git ignores .* `carry`"):
            bench.baseline()
        bench.restart()
    assert bench.baseline()[0].outcome == "failed"
    assert bench.verifier.probe(f"test -e {ignored}", bench.base).outcome == "failed"
