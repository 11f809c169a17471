"""`nextleg doctor`: what is set up, what is missing and how to get it. Only `--live` calls an agent."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import Annotated, Literal

from cyclopts import Parameter

from nextleg.agents.backends.programs import claude, codex
from nextleg.agents.backends.registry import load_agent, plug_ins
from nextleg.agents.choosing import DEFAULT_BY_KEY, WAYS_TO_GET_AN_AGENT, choose_options
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.config.settings import FILE_NAME, read_settings, user_settings_path
from nextleg.orchestrator.contract.errors import InputError, how_to_install
from nextleg.orchestrator.contract.options import AGENT_SLOTS, NOBODY, Options
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.git.commands import find_repository, git
from nextleg.orchestrator.sandbox.sandbox import sandbox_fault

from .doctor_live import LiveCall, call_live
from .output import Json, note, show

# extra: (a module that it installs, what it is for)
EXTRAS = {
    "acp": ("acp", "acp: agents"),
    "browser": ("playwright", "screenshots and the evaluator's browser"),
    "cluster": ("temporalio", "nextleg worker"),
    "mcp": ("mcp", "MCP servers"),
    "otel": ("opentelemetry.sdk", "traces"),
    "tune": ("gepa", "nextleg eval tune"),
    "web": ("uvicorn", "nextleg serve"),
}
_NEEDED, _AGENTS, _OPTIONAL = "What a run needs", "Agents on this machine", "Extras"
_LIVE = "A live call to each agent"
_NO_MODEL = ("mailbox:", "replay:")


@dataclass(frozen=True)
class Diagnosis:
    group: str
    name: str
    state: Literal["ok", "absent", "problem"]
    """Only a problem keeps a run from starting."""
    detail: str


def doctor(
    *,
    agent: Annotated[str | None, Parameter(help="Check this agent in place of the default.")] = None,
    live: Annotated[bool, Parameter(help="Make one tiny, paid call through each agent, in the sandbox.")] = False,
    as_json: Json = False,
) -> int:
    """Say what is set up, what is missing and how to get it. Only --live calls an agent."""
    findings = [*_requirements(Path.cwd(), agent), *_agents(), *_extras()]
    calls = []
    if live and not any(f.state == "problem" and f.name in ("state", "settings") for f in findings):
        calls = list(_live_calls(choose_options({"agent": agent}, Path.cwd(), needs=(), wants=AGENT_SLOTS)[0]))
        findings += map(_live_finding, calls)
    problems = [finding.name for finding in findings if finding.state == "problem"]
    lines = []
    for group, members in groupby(findings, lambda finding: finding.group):
        lines += [group, *map(_row, members), ""]
    lines.append(f"Before a run can start, mend: {', '.join(problems)}." if problems else "Ready to run.")
    report = {"ready": not problems, "findings": [asdict(finding) for finding in findings]}
    show(report | ({"calls": [asdict(call) for call in calls]} if live else {}), "\n".join(lines), as_json)
    return 1 if live and problems else 0


def _row(finding: Diagnosis) -> str:
    """Render one finding. A name too long for its column, such as a `cmd:` agent's, gets a line of its own."""
    head, detail = f"  {finding.state:8} {finding.name:18} ", indent(finding.detail, " " * 30)
    return head + detail.lstrip() if len(head) == 30 else f"{head.rstrip()}\n{detail}"


def _live_calls(options: Options) -> Iterator[LiveCall]:
    for spec in dict.fromkeys(options.agents.values()):
        if spec != NOBODY and not spec.startswith(_NO_MODEL):
            note(f"Calling {spec} ...")
            yield call_live(spec, options)


def _live_finding(call: LiveCall) -> Diagnosis:
    price = "no known price" if call.usd is None else f"${call.usd:.4f}"
    lines = [call.fault or "It replied, wrote a file and ran a command."]
    lines.append(f"{call.seconds:g} s, {plural(call.tokens, 'token')}, {price}.")
    lines += [f"Its logs are in {call.logs}"] if call.logs else []
    return Diagnosis(_LIVE, call.agent, "problem" if call.fault else "ok", "\n".join(lines))


def _requirements(folder: Path, agent: str | None) -> Iterator[Diagnosis]:
    yield from _git(folder)
    home = state_home()
    existing = next(place for place in (home, *home.parents) if os.path.lexists(place))
    if existing.is_dir() and os.access(existing, os.W_OK):
        yield Diagnosis(_NEEDED, "state", "ok", f"{home}, with {shutil.disk_usage(existing).free / 1e9:.1f} GB free")
    else:
        yield Diagnosis(_NEEDED, "state", "problem", f"Cannot write {home}. Set NEXTLEG_HOME to a folder of yours.")
    try:
        settings = read_settings(folder)
        options, notices = choose_options({"agent": agent}, folder, needs=(), wants=AGENT_SLOTS)
    except InputError as error:
        yield Diagnosis(_NEEDED, "settings", "problem", str(error))
        yield _sandbox(Options())
        return
    read = "\n".join([*map(str, settings.files), *settings.notices])
    yield Diagnosis(
        _NEEDED, "settings", "ok", read or f"Defaults. Change them in {FILE_NAME} or {user_settings_path()}."
    )
    yield _sandbox(options)
    yield _chosen_agents(options, [notice for notice in notices if notice not in settings.notices])


def _git(folder: Path) -> Iterator[Diagnosis]:
    if not shutil.which("git"):
        yield Diagnosis(_NEEDED, "git", "problem", "Not on PATH. Install git.")
        return
    yield Diagnosis(_NEEDED, "git", "ok", git(folder, "version").removeprefix("git version "))
    try:
        yield Diagnosis(_NEEDED, "repository", "ok", str(find_repository(folder)))
    except InputError as error:
        yield Diagnosis(_NEEDED, "repository", "problem", str(error))


def _sandbox(options: Options) -> Diagnosis:
    if options.sandbox == "off":
        return Diagnosis(
            _NEEDED, "sandbox", "absent", "Your settings switch it off: commands run with all your rights."
        )
    if fault := sandbox_fault():
        return Diagnosis(_NEEDED, "sandbox", "problem", f"{fault}, or pass --sandbox off.")
    return Diagnosis(_NEEDED, "sandbox", "ok", "It works.")


def _chosen_agents(options: Options, notices: list[str]) -> Diagnosis:
    if unfilled := [slot for slot in AGENT_SLOTS if slot not in options.agents]:
        detail = f"None is named or found for: {', '.join(unfilled)}. Do one of these:\n{WAYS_TO_GET_AN_AGENT}"
        return Diagnosis(_NEEDED, "agent", "problem", detail)
    try:
        for spec in sorted(set(options.agents.values()) - {NOBODY}):
            load_agent(spec, options)
    except InputError as error:
        return Diagnosis(_NEEDED, "agent", "problem", "\n".join([*notices, str(error)]))
    return Diagnosis(_NEEDED, "agent", "ok", "\n".join(notices))


def _agents() -> Iterator[Diagnosis]:
    for variable, spec in DEFAULT_BY_KEY.items():
        if os.environ.get(variable, "").strip():
            yield Diagnosis(_AGENTS, variable, "ok", f"Set. Use it with --agent {spec}.")
        else:
            yield Diagnosis(_AGENTS, variable, "absent", f"Set it to use --agent {spec}.")
    for name, backend in {"claude": claude, "codex": codex}.items():
        if path := shutil.which(name):
            has_login = (backend.users_folder() / backend.LOGIN).is_file() or any(map(os.environ.get, backend.KEYS))
            hint = "" if has_login else f", but no login file or key was found. {backend.LOG_IN}."
            yield Diagnosis(_AGENTS, name, "ok", path + hint)
        else:
            yield Diagnosis(_AGENTS, name, "absent", backend.INSTALL)
    for plug_in in plug_ins():
        yield Diagnosis(_AGENTS, f"{plug_in.name}:", "ok", f"A plug-in, from {plug_in.module}.")


def _extras() -> Iterator[Diagnosis]:
    for extra, (module, purpose) in EXTRAS.items():
        if find_spec(module.partition(".")[0]) and find_spec(module):
            yield Diagnosis(_OPTIONAL, extra, "ok", f"For {purpose}.")
        else:
            yield Diagnosis(_OPTIONAL, extra, "absent", f"For {purpose}. {how_to_install(extra)}")
