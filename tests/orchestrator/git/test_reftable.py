"""Git 3.0 keeps the refs of a new repository in a reftable, and names its objects by SHA-256."""

import os
import re
import shlex
import shutil
import subprocess
import threading

import pytest

from nextleg.orchestrator.git.commands import git
from support.checkouts import Workspace, sh
from support.needs import need
from support.project import Project


@pytest.fixture(autouse=True)
def git_3(request, tmp_path, monkeypatch):
    """A `git` on PATH with those defaults built in, so that clearing the environment does not take them away."""
    version = re.findall(r"\d+", subprocess.check_output(["git", "version"], text=True))
    installed = str(request.config.rootpath / ".tools/git/bin/git")
    real = shutil.which("git") if tuple(map(int, version[:2])) >= (2, 47) else need(installed, ".ci/install-git")
    (wrapper := tmp_path / "bin/git").parent.mkdir()
    defaults = "-c init.defaultRefFormat=reftable -c init.defaultObjectFormat=sha256 -c safe.bareRepository=explicit"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(real)} {defaults} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def project(git_3, tmp_path):
    project = Project(tmp_path)
    assert project.git("rev-parse", "--show-ref-format", "--show-object-format").split() == ["reftable", "sha256"]
    return project


@pytest.mark.parametrize("users_format", ["reftable", "files"])
def test_git_works_in_a_checkout(project, users_format):
    if users_format == "files":
        project.git("refs", "migrate", "--ref-format=files")
    project.git("tag", "-am", "First", "v1.0")
    script = "git describe --dirty; echo x >> slug.py; git commit -qam Mine; git log --format=%s"
    assert sh(Workspace(project).path, script).splitlines() == ["v1.0", "Mine", "Change files"]


def test_a_ref_is_written_once_another_git_lets_go_of_the_table(project):
    (lock := project.repo / ".git/reftable/tables.list.lock").touch()
    threading.Timer(0.5, lock.unlink).start()
    git(project.repo, "update-ref", "refs/heads/other", "HEAD")
    assert project.git("rev-parse", "other") == project.git("rev-parse", "HEAD")


@pytest.mark.slow
def test_a_run_is_done_and_applied(project):
    goal = project.goal(verify=["git log -1 && grep -q findall slug.py"])
    project.run(goal=goal, generator="write('slug.py', WHOLE)").is_("done")
    assert project.cli("apply").code == 0
    assert "findall" in (project.repo / "slug.py").read_text()
