"""The macOS sandbox, simulated: the profile is evaluated here, and `sandbox-exec` is not run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nextleg.orchestrator.sandbox import sandbox
from nextleg.orchestrator.sandbox.sandbox import Access, Sandbox
from support.files import MADE_UP, put, put_program
from support.needs import need


class Profile:
    """Decides as Seatbelt does: by the last rule whose operation, and one of whose filters, match."""

    def __init__(self, argv):
        end = argv.index("-p")
        self._parameters = dict(word.split("=", 1) for word in argv[2:end:2])
        stack = [[]]
        for token in re.findall(r'#?"[^"]*"|[()]|[^\s()]+', argv[end + 1]):
            if token == "(":
                stack.append([])
            else:
                item = stack.pop() if token == ")" else token.removeprefix("#").strip('"')
                stack[-1].append(item)
        ((version, *self._rules),) = stack
        assert version == ["version", "1"]

    def allows(self, operation, target):
        for verdict, *terms in reversed(self._rules):
            names, filters = ([term for term in terms if isinstance(term, kind)] for kind in (str, list))
            is_meant = "default" in names or any(re.fullmatch(name.replace("*", ".*"), operation) for name in names)
            if is_meant and (not filters or any(self._matches(str(target), *each) for each in filters)):
                return {"allow": True, "deny": False}[verdict]
        raise AssertionError("the profile has no default")

    def reads(self, path):
        return self.allows("file-read-data", os.path.realpath(path))

    def writes(self, path):
        return self.allows("file-write-data", os.path.realpath(path))

    def _matches(self, target, kind, value, detail=None):
        value = self._parameters[value[1]] if isinstance(value, list) else value
        if kind == "remote" and value == "ip":
            return ":" in target and detail in ("*:*", f"{target.partition(':')[0]}:*")
        if kind == "remote":
            return target.startswith("/") and (detail is None or self._matches(target, *detail))
        if kind == "regex":
            return bool(re.search(value, target))
        assert kind in ("subpath", "literal", "path-literal", "global-name")
        return Path(target).is_relative_to(value) if kind == "subpath" else target == value


@pytest.fixture
def confine(tmp_path, home, monkeypatch):
    """Gives the profile and the environment of a command, with the state directory where a Mac has it."""
    monkeypatch.setattr(sandbox, "_ON_MACOS", True)
    state, made = home / "Library/Application Support/nextleg", set()
    work = put(state / 'runs/abc/checkouts/odd "name")/file').parent

    def confine(**access):
        scratch = state / "runs/abc/scratch/0123456789abcdef"
        sandbox = Sandbox([state])
        confined = sandbox.confine(["sh"], work, Access(**access), sandbox.scratch(scratch), dict(os.environ), {})
        made.add(confined.env["TMPDIR"])
        return Profile(confined.argv), confined.env

    confine.work = work
    yield confine
    for folder in made:
        shutil.rmtree(folder)


def output_of(line, env):
    return subprocess.run(line, shell=True, env=env, capture_output=True, text=True, check=True).stdout.strip()


def test_it_reads_only_what_is_listed_and_writes_only_its_own(confine, home, monkeypatch):
    tool, lent = put_program(home / ".local/bin/tool", ""), put(home / "data/table")
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
    names = "shop/.env data/.env .ssh/id Library/Keychains/login.keychain-db .local/share/app/db"
    hidden = [*(put(home / name) for name in names.split()), put(confine.work.parent / "other/file")]
    profile, env = confine(lent=[lent.parent])
    own = [confine.work / "new", Path(env["TMPDIR"], "new"), Path(env["PIP_CACHE_DIR"]), os.devnull]
    shown = ["/bin/sh", "/etc/hosts", sys.executable, tool, lent, env["HOME"]]
    assert [path for path in (*own, *shown, *hidden) if profile.reads(path)] == [*own, *shown]
    assert [path for path in (*own, *shown, *hidden, "/tmp/new") if profile.writes(path)] == own
    assert all(map(profile.reads, confine.work.parents))


@pytest.mark.parametrize("network", [False, True])
def test_the_keychain_and_other_programs_sockets_stay_closed(confine, home, network):
    keychain = put(home / "Library/Keychains/login.keychain-db")
    profile, env = confine(network=network, lent=[home])
    assert not profile.reads(keychain)
    assert not profile.allows("mach-lookup", "com.apple.securityd.xpc")
    assert profile.allows("mach-lookup", "com.apple.trustd.agent")
    for address in ("example.invalid:443", "/private/var/run/mDNSResponder"):
        assert profile.allows("network-outbound", address) == network
    assert not profile.allows("network-outbound", "/private/var/run/docker.sock")
    assert all(profile.allows("network-outbound", address) for address in ("localhost:80", f"{env['TMPDIR']}/socket"))


def test_tools_find_their_settings_without_the_secrets(confine, home, monkeypatch):
    monkeypatch.delenv("GIT_CONFIG_GLOBAL")
    real = put(home / "dotfiles/git", f"[user]\nname = Me\n[http]\nextraheader = {MADE_UP}\n")
    (home / ".gitconfig").symlink_to(real)
    put(home / ".rustup/settings.toml", "toolchain")
    put(home / ".zshenv")
    profile, env = confine()
    assert output_of("git config --global --list", env) == "user.name=Me\nhttp.extraheader="
    assert output_of("cat ~/.rustup/settings.toml && ! test -e ~/.zshenv", env) == "toolchain"
    assert [profile.reads(path) for path in (real, f"{env['HOME']}/.gitconfig")] == [False, True]
    assert MADE_UP in real.read_text()


def test_the_temporary_folder_is_short_enough_for_sockets_and_every_tool_uses_it(confine):
    profile, env = confine()
    assert len(os.path.realpath(env["TMPDIR"])) <= 40
    assert env["CLAUDE_CODE_TMPDIR"] == env["TMPDIR"]
    output_of(f"{sys.executable} -c 'import multiprocessing; multiprocessing.Manager().shutdown()'", env)
    made = output_of("mktemp; mktemp -d; mktemp -dt name; mktemp $TMPDIR/own.XXXXXX", env).splitlines()
    assert [(profile.writes(path), Path(path).is_dir()) for path in made] == [(True, n in (1, 2)) for n in range(4)]


def test_zsh_has_somewhere_to_write_its_here_documents(confine):
    need("zsh", "apt-get install zsh")
    profile, env = confine()
    assert profile.writes(output_of("zsh -fc 'echo =(true)'", env))
