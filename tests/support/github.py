"""A bare remote for a `Project`, and a stand-in for `gh` that takes only the options of gh's manual.

Run as a program, this file is that stand-in. What it knows and what it was told is in one JSON file.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

REPOSITORY = "https://example.invalid/cook/larder"
OPTIONS = {
    "pr list": ["--head", "--state", "--json", "--repo"],
    "pr create": ["--head", "--base", "--title", "--body-file", "--repo"],
    "pr edit": ["url", "--body-file"],
    "pr view": ["url", "--json"],
    "issue view": ["url", "--json"],
    "run view": ["--job", "--repo"],
    "api graphql": ["--hostname", "--jq", "-f", "-F"],
}
SWITCHES = {"pr create": "--draft", "run view": "--log-failed", "api graphql": "--paginate"}


class GitHub:
    def __init__(self, project, monkeypatch):
        self.project, self.file = project, project.root / "github.json"
        self.remote = self.add_remote("origin", REPOSITORY)
        project.git("push", "-qu", "origin", "main")
        self.file.write_text('{"pulls": []}')
        (program := project.root / "bin/gh").parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__, str(self.file)])} "$@"\n')
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")

    def add_remote(self, name, url):
        folder = self.project.root / f"{name}.git"
        self.project.git("init", "-q", "--bare", "-b", "main", str(folder))
        self.project.git("config", f"url.{folder}.insteadOf", url)
        self.project.git("remote", "add", name, url)
        return folder

    def git(self, *args):
        return subprocess.check_output(["git", "-C", self.remote, *args], text=True).strip()

    @property
    def pulls(self):
        return json.loads(self.file.read_text())["pulls"]

    def set(self, **values):
        self.file.write_text(json.dumps(json.loads(self.file.read_text()) | values))


def answer(state, command, given):
    def chosen(values):
        return {field: values[field] for field in given.json.split(",")}

    pulls = state["pulls"]
    if command == "pr list":
        return json.dumps(
            [chosen(p) for p in pulls if p["head"].split(":")[-1] == given.head and p["state"] == given.state]
        )
    if command == "pr create":
        url = f"{REPOSITORY}/pull/{len(pulls) + 1}"
        pulls.append(vars(given) | {"url": url, "state": "open", "baseRefName": given.base, "body": sys.stdin.read()})
        return url
    if command == "pr edit":
        next(pull for pull in pulls if pull["url"] == given.url)["body"] = sys.stdin.read()
        return given.url
    if command == "api graphql":
        return "\n".join(map(json.dumps, state["threads"]))
    return state["log"] if command == "run view" else json.dumps(chosen(state["view"]))


if __name__ == "__main__":
    file, command = Path(sys.argv[1]), " ".join(sys.argv[2:4])
    parser, state = argparse.ArgumentParser(allow_abbrev=False), json.loads(file.read_text())
    for option in OPTIONS[command]:
        parser.add_argument(option)
    if command in SWITCHES:
        parser.add_argument(SWITCHES[command], action="store_true")
    print(answer(state, command, parser.parse_args(sys.argv[4:])))
    file.write_text(json.dumps(state))
