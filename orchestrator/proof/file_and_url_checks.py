"""Run `file` and `url` checks, which have no command of their own."""

import importlib.util
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt, missing_extra
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, Shell

from .check_run import CheckRun
from .clean_checkouts import CleanCheckout
from .environment import CHECK_VARIABLES, HOOKS, EnvironmentBuilder
from .figures import readings
from .output import cut_off_reason, missing_program, shown

_LARGEST_FILE = 64 * 2**20
_BROWSER_SECONDS = 120
"""On top of the check's timeout, which bounds the server and the page: starting Chromium, and comparing."""


def run_file_check(check: Check, checkout: Path) -> CheckRun:
    name = Path(check.file or "").expanduser()
    path = checkout / name
    if not path.exists():
        return CheckRun(code=1, fault="the file does not exist")
    if not (name.is_absolute() or path.resolve().is_relative_to(checkout)):
        return CheckRun(code=1, fault="the file leads out of the repository")
    if check.contains and check.contains.replace("\r\n", "\n") not in _read(path):
        return CheckRun(code=1, fault=f"the file does not contain {check.contains!r}")
    return CheckRun()


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        content = file.read(_LARGEST_FILE)
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n")


def run_url_check(check: Check, checkout: CleanCheckout, builder: EnvironmentBuilder, access: Access) -> CheckRun:
    from .hooks.visit import NO_BROWSER, PORT_TAKEN, is_local

    if check.screenshot and not all(map(importlib.util.find_spec, ("playwright", "pixelmatch", "PIL"))):
        raise Halt("blocked", str(missing_extra("browser", "A screenshot check")))
    url, log, shell = check.url or "", builder.evidence.new_log(), builder.shell_for(checkout.path)
    spec = check.model_dump(include={"url", "serve", "contains", "screenshot", "timeout"})
    spec["serve"] = check.serve and builder.relocated(check.serve, checkout.path)
    access = replace(access, network=not (check.serve and is_local(url)), readable=[*access.readable, Path(sys.prefix)])
    line = [sys.executable, "-E", str(HOOKS / "visit.py"), json.dumps(spec), str(checkout.out)]
    verdict_log = log.with_suffix(".verdict.log")
    timeout = check.timeout + (_BROWSER_SECONDS if check.screenshot else 10)
    has_own_network = shell.sandbox and sys.platform != "darwin" and not (access.network or shell.access.network)
    with _port(url, shell) if check.serve and not has_own_network else nullcontext():
        finished = shell.run(
            Command(line, checkout.path, verdict_log, timeout, CHECK_VARIABLES, error_log=log, access=access)
        )
    served, verdict = (builder.evidence.clean_log(path, checkout.path).strip() for path in (log, verdict_log))
    if finished.code in (PORT_TAKEN, NO_BROWSER):
        remedy = "stop it" if finished.code == PORT_TAKEN else "install Chromium, or run `playwright install chromium`"
        raise Halt("blocked", f"a hidden check cannot run; {remedy}" if check.hidden else f"{verdict}; {remedy}")
    pictures = [path for path in sorted(checkout.out.glob("*.png")) if not path.is_symlink()]
    return CheckRun(
        code=finished.code,
        fault=cut_off_reason(finished, check.timeout) or (verdict if finished.code else ""),
        cut_off=bool(finished.cut_off),
        figure=readings(verdict)[0] if check.screenshot and not finished.code else None,
        seconds=round(finished.seconds, 3),
        output=shown(f"{served}\n{verdict}", passed=False),
        log=str(log),
        images=[str(shutil.copy(path, log.with_suffix(f".{path.name}"))) for path in pictures],
        missing=missing_program(127 if "code 127" in verdict else finished.code, served, checkout.path),
        sandbox_hint=builder.evidence.secrets.mask(finished.sandbox_hint),
    )


@contextmanager
def _port(url: str, shell: Shell) -> Iterator[None]:
    """Wait until no other check on this machine serves at this port."""
    from filelock import FileLock, Timeout

    lock = FileLock(state_home() / "ports" / f"{urlsplit(url).port}.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            shell.watch()
    try:
        yield
    finally:
        lock.release()
