"""Read an issue, or what a pull request still needs, as the text of a request. All of it goes through `gh`."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import clip, fenced, legible, without_escapes

from .plan import paragraphs

_ADDRESS = re.compile(r"https?://([\w.:-]+)/([\w.-]+)/([\w.-]+)/(issues|pull)/(\d+)(?:[/?#]\S*)?")
_JOB = re.compile(r"/actions/runs/\d+/jobs?/(\d+)")
_FAILED = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE")
_LOG_LINES = 60
# Only GraphQL says whether a thread is resolved.
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $endCursor: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $endCursor) {
      nodes { isResolved path line comments(first: 100) { nodes { author { login } body } } }
      pageInfo { hasNextPage endCursor }
} } } }"""


class Address(NamedTuple):
    host: str
    owner: str
    name: str
    kind: str
    number: str

    @property
    def url(self) -> str:
        return f"https://{'/'.join(self)}"


def parse_address(text: str) -> Address | None:
    match = _ADDRESS.fullmatch(text.strip())
    return Address(*match.groups()) if match else None


def gh(folder: Path, *args: str, stdin: str = "") -> str:
    """Run GitHub's command line as the user, and return what it prints."""
    try:
        done = subprocess.run(
            ["gh", *args], cwd=folder, input=stdin, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except FileNotFoundError:
        raise InputError("This needs gh. Install it (https://cli.github.com), and run `gh auth login`.") from None
    if done.returncode:
        cause = clip(done.stderr.strip() or done.stdout.strip(), 1000)
        raise InputError(f"`gh {' '.join(args[:2])}` failed. Mend what it names, or see `gh auth status`.\n{cause}")
    return done.stdout


def gh_json(folder: Path, *args: str) -> Any:
    return json.loads(gh(folder, *args))


def read_request(address: Address, folder: Path) -> str:
    text = _read_issue(address, folder) if address.kind == "issues" else _read_feedback(address, folder)
    # Outside code, GitHub shows no HTML comment, so whoever chose this issue has not read it.
    shown = re.sub(r"(```.*?```|`[^`\n]+`)|<!--.*?-->", lambda match: match[1] or "", text, flags=re.S)
    return legible(without_escapes(shown)).strip()


def _read_issue(address: Address, folder: Path) -> str:
    issue = gh_json(folder, "issue", "view", address.url, "--json", "title,body,comments")
    comments = [_quoted(comment) for comment in issue.get("comments") or [] if not comment.get("isMinimized")]
    return paragraphs(issue["title"], issue.get("body") or "", *comments)


def _read_feedback(address: Address, folder: Path) -> str:
    pull = gh_json(folder, "pr", "view", address.url, "--json", "latestReviews,statusCheckRollup")
    reviews = [review for review in pull.get("latestReviews") or [] if review["state"] != "APPROVED"]
    checks = pull.get("statusCheckRollup") or []
    points = [_quoted(review) for review in reviews if review["body"] and review["state"] != "DISMISSED"]
    points += _open_threads(address, folder)
    points += [_failure(c, address, folder) for c in checks if (c.get("conclusion") or c.get("state")) in _FAILED]
    if not points:
        raise InputError(f"{address.url} has no open review comment and no failed check, so there is nothing to do.")
    return paragraphs(f"Address the review of pull request {address.number}.", *points)


def _open_threads(address: Address, folder: Path) -> list[str]:
    fields = ["-f", f"owner={address.owner}", "-f", f"name={address.name}", "-F", f"number={address.number}"]
    options = ["--hostname", address.host, "--paginate", "--jq", ".data.repository.pullRequest.reviewThreads.nodes[]"]
    threads = map(
        json.loads, filter(None, gh(folder, "api", "graphql", *options, *fields, "-f", f"query={_THREADS}").split("\n"))
    )
    return [
        paragraphs(
            f"On {thread['path']}" + (f", line {thread['line']}:" if thread["line"] else ":"),
            *map(_quoted, thread["comments"]["nodes"]),
        )
        for thread in threads
        if not thread["isResolved"]
    ]


def _failure(check: dict[str, Any], address: Address, folder: Path) -> str:
    text = f"The check {check.get('name') or check.get('context')} fails."
    if job := _JOB.search(check.get("detailsUrl") or ""):
        with suppress(InputError):  # Logs expire.
            log = gh(folder, "run", "view", "--job", job[1], "--log-failed", "--repo", "/".join(address[:3]))
            # Each line starts with the names of its job and its step, and a tab after each.
            end = "\n".join(line.split("\t", 2)[-1] for line in log.splitlines()[-_LOG_LINES:])
            text += f" Its log ends:\n\n{fenced(clip(end, 6000))}" if end else ""
    return text


def _quoted(comment: dict[str, Any]) -> str:
    return f"{(comment.get('author') or {}).get('login') or 'Someone'} wrote:\n{comment['body'].strip()}"
