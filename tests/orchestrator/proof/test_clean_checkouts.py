"""Clean checkouts, set-up, and the static gates."""

import shutil
import subprocess
import sys

import pytest

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.git.checkout import CONFLICT_MARK, Checkout
from nextleg.orchestrator.proof.guard import guard
from support.bench import Bench
from support.project import HALF, STUB, WHOLE

CHECK = "from slug import slugify\nimport dependency\n\nassert slugify('A, b') == 'a-b'\n"


def test_nothing_that_a_check_leaves_reaches_the_next(tmp_path):
    litter = "mkdir build; touch build/x deps/extra; echo patched > deps/lib; echo patched > README.md"
    clean = "test ! -e build -a ! -e deps/extra && ! grep patched deps/lib README.md && test -f deps/lib"
    bench = Bench(tmp_path, [litter, clean, "rm deps/lib", f"{clean} && true"], setup="mkdir deps; echo ok > deps/lib")
    assert [result.outcome for result in bench.baseline()] == ["passed"] * 4


def test_setup_runs_again_only_when_manifests_change(tmp_path):
    setup = f"echo >> {tmp_path}/setups; cp requirements.txt installed"
    bench = Bench(tmp_path, "grep -q six installed", {"requirements.txt": ""}, setup=setup)
    bench.baseline()
    assert bench.refusal({"code.py": ""}) == "check"
    assert bench.refusal({"requirements.txt": "six"}) is None
    assert (tmp_path / "setups").read_text() == "\n\n"


def test_probes_that_alternate_between_the_base_and_the_work_repeat_no_setup(tmp_path):
    bench = Bench(tmp_path, "true", setup=f"echo >> {tmp_path}/setups")
    work = bench.tree({"requirements.txt": "six"})
    for number in range(3):
        results = [bench.verifier.probe(f"test -s requirements.txt # {number}", tree) for tree in (bench.base, work)]
        assert [result.outcome for result in results] == ["failed", "passed"]
    assert (tmp_path / "setups").read_text() == "\n\n"


@pytest.mark.slow
@pytest.mark.parametrize(("setup", "times"), [("true", 2), ("true build.sh", 3)], ids=["installs", "copies the code"])
def test_checks_that_miss_the_broken_source_share_one_fresh_setup(tmp_path, setup, times):
    checks = [f'{sys.executable} -c \'open("litter", "w")\' {number}' for number in range(3)]
    bench = Bench(tmp_path, checks, setup=f"echo >> {tmp_path}/setups; {setup}")
    bench.baseline()
    judgement = bench.judge({"slug.py": WHOLE}, final=True)
    assert sum("not shown to run" in caveat for caveat in judgement.caveats) == 3
    assert len((tmp_path / "setups").read_text()) == times


def test_setup_blocks_on_the_base_and_is_a_failure_on_the_work(tmp_path):
    with pytest.raises(Halt, match=r"setup .* exited with code 3"):
        Bench(tmp_path / "a", "true", setup="exit 3").baseline()
    bench = Bench(tmp_path / "b", "true", {"install.sh": ""}, setup="sh install.sh")
    assert "No check could run: setup" in bench.judge({"install.sh": "exit 1"}).problems[0].text
    copy = Checkout(bench.store, bench.folder / "checkouts/generator")
    copy.reset(broken := bench.tree({"install.sh": "exit 1"}))
    assert bench.verifier.prepare(copy, broken).env["NEXTLEG_HERE"] == str(copy.path)


def test_an_empty_repository_may_lack_what_setup_reads(tmp_path):
    bench = Bench(tmp_path, "test -f installed", files=None, setup="cp requirements.txt installed")
    assert bench.baseline()[0].outcome == "failed"
    assert bench.refusal({"requirements.txt": ""}) is None


def test_what_setup_and_carry_make_is_not_the_generators_work(tmp_path):
    bench = Bench(tmp_path, "grep -q key .env", setup="touch made.lock", carry=".env")
    (bench.project.repo / ".env").write_text("key")
    copy = Checkout(bench.store, bench.folder / "checkouts/generator")
    copy.reset(bench.base)
    bench.verifier.prepare(copy, bench.base)
    assert (copy.path / ".env").read_text() == "key" and (copy.path / "made.lock").exists()
    assert copy.snapshot() == bench.base and bench.baseline()[0].outcome == "passed"


@pytest.mark.parametrize("place", ["repo/.venv", "elsewhere"])
def test_an_editable_install_leads_to_the_work_and_the_users_files_stay(tmp_path, place):
    venv = tmp_path / place
    bench = Bench(tmp_path, f"{venv}/bin/python check.py", {"src/slug.py": STUB, "check.py": CHECK})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "slug.pth").write_text(f"{bench.project.repo}/src\n")
    (packages / "dependency.py").touch()
    (bench.project.repo / "src/slug.py").write_text(WHOLE)
    theirs = sorted(bench.project.repo.rglob("*"))
    assert bench.refusal({"src/slug.py": HALF}) == "check"
    assert sorted(bench.project.repo.rglob("*")) == theirs
    (bench.project.repo / "src/slug.py").write_text(STUB)
    assert bench.refusal({"src/slug.py": WHOLE}) is None


def test_a_clean_checkout_may_be_deleted_at_any_time(tmp_path):
    once = f"mkdir {tmp_path}/once && rm -rf {tmp_path}/state/run/checkouts; test -f new"
    bench = Bench(tmp_path, once)
    assert bench.refusal({"new": ""}) is None
    shutil.rmtree(bench.folder / "checkouts")
    assert bench.refusal({"new": "again"}) is None


def test_a_halted_run_is_not_remembered(tmp_path):
    halts = [Halt("paused", "on request")]

    def watch():
        if halts:
            raise halts.pop()

    bench = Bench(tmp_path, "sleep 0.3; test -f new", shell={"watch": watch})
    with pytest.raises(Halt):
        bench.judge({"new": ""})
    assert bench.refusal({"new": ""}) is None


def test_a_secret_is_masked_in_the_log(tmp_path):
    bench = Bench(tmp_path, "echo hunter2-$((1000 + 1))", secrets={"API_KEY": "hunter2-1001"})
    (result,) = bench.baseline()
    with open(result.log) as log:  # noqa: PTH123
        assert result.output == log.read().strip() == "[secret:API_KEY]"


def test_the_guard_sets_aside_and_counts(tmp_path):
    limits = {"protected": "README.md", "may_change": ["*.py", "README.md"], "max_diff_lines": 3}
    bench = Bench(tmp_path, "true", constraints=limits, carry=".env")
    secrets = Secrets.of({"API_KEY": "hunter2-1001", "DB_PASSWORD": "NotImplementedError"})
    work = {
        "README.md": "new",
        ".env": "x",
        "a.py": "hunter2-1001 NotImplementedError",
        "b.py": f"{CONFLICT_MARK}\n\n\n",
    }
    guarded = guard(bench.store, bench.goal, secrets, bench.base, bench.tree(work | {"c.txt": "c"}), ["a.py", "c.txt"])
    found = [(problem.kind, problem.paths) for problem in guarded.problems]
    assert found == [("protected", ["README.md"]), ("secret", ["a.py"]), ("conflict", ["b.py"]), ("diff-size", [])]
    assert guarded.tree == bench.tree({"b.py": work["b.py"], "c.txt": "c"})
    assert [change.path for change in guarded.unlisted] == ["b.py", "c.txt"]


def test_the_guard_refuses_work_that_lives_outside_the_repository(tmp_path):
    bench = Bench(tmp_path, "true")
    (outside := tmp_path / "stash").mkdir()
    (outside / "fix.py").write_text(WHOLE)
    code = {"a.py": f"sys.path.append('{outside}')", "b.py": f"LOG = '{outside}/log'; TMP = '/tmp'", "where": "../up"}
    links = {"slug.py": f"{outside}/fix.py", "docs/README.md": "../README.md"}
    tree = bench.store.edit(bench.tree(code), {n: ("120000", bench.store.save(to.encode())) for n, to in links.items()})
    (problem,) = guard(bench.store, bench.goal, Secrets(), bench.base, tree, []).problems
    assert (problem.kind, problem.paths) == ("unproved", ["a.py", "slug.py"])
