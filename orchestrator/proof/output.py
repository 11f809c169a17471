"""Keep a command's output as evidence, and read from it why the command failed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.text import clip, one_line
from nextleg.orchestrator.sandbox.shell import OUTPUT_LIMIT, Finished, read_log

from .conventions import LINTERS, RUNNERS

SHOWN = 4000
_KEPT = 2**20
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_NOT_FOUND = re.compile(
    r"^[^:\n]+: (?:(?:line )?\d+: )?(?:exec: )?['‘]?([^:\n]+?)['’]?: "
    r"(?:command not found|not found|No such file or directory)$",
    re.M,
)
_NO_MODULE = re.compile(r"^\S*python[\d.]*: No module named (\w+)$", re.M)
_ERROR = re.compile(r"(?i:\berr(or)?\b|\bfatal\b)|\w(Error|Exception)\b|\bERR_\w+|^×")
_BOILERPLATE = re.compile(
    r"^ {4}|^\s+(at |File \")|^Traceback|\b[wW][aA][rR][nN]|complete log of|npm (error|ERR!)( code \d+| command.*)?\s*$"
)


@dataclass(frozen=True)
class Evidence:
    """The folder that holds the logs of commands."""

    folder: Path
    secrets: Secrets

    def new_log(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{os.urandom(6).hex()}.log"

    def clean_log(self, log: Path, checkout: Path) -> str:
        """Rewrite a log as bounded, plain text with no secret in it. Returns that text."""
        raw = read_log(log, _KEPT) if log.exists() else ""
        # Whoever reads it works in another checkout, where only the relative path means anything.
        plain = _COLOUR.sub("", raw).replace("\r\n", "\n").replace("\r", "\n").replace(f"{checkout}/", "")
        text = _CONTROL.sub("\ufffd", self.secrets.mask(plain))
        log.parent.mkdir(parents=True, exist_ok=True)
        if not log.exists() or log.stat().st_size > _KEPT or log.read_bytes() != text.encode():
            log.write_text(text, encoding="utf-8")
        return text


def shown(output: str, passed: bool) -> str:
    return clip(output.strip(), 400 if passed else SHOWN)


def cut_off_reason(finished: Finished, timeout: float) -> str:
    if finished.cut_off == "timeout":
        return f"timed out after {timeout:g} seconds"
    if finished.cut_off == "flood":
        return f"flooded its output with more than {OUTPUT_LIMIT // 2**20} MB"
    return ""


def cause_of_failure(output: str) -> str:
    """Pick the lines of a failed command's output that say why it failed. Its end is often only a stack trace."""
    lines = [line.strip() for line in output.splitlines() if re.search(r"\w", line) and not _BOILERPLATE.search(line)]
    errors = list(dict.fromkeys(filter(_ERROR.search, lines)))
    return one_line(" / ".join(errors[:3] or lines[-3:]), 400)


def missing_program(code: int, output: str, checkout: Path) -> str:
    """Name the program that a failed command did not find. A missing file of the project is not one."""
    if (module := _NO_MODULE.search(output)) and module[1] in RUNNERS | LINTERS | {"coverage", "pip"}:
        return f"the Python module {module[1]}" if code else ""
    if code == 127 or (code and "Error 127" in output):
        for name in _NOT_FOUND.findall(output):
            if "/" not in name or (name.startswith("/") and not name.startswith(str(checkout))):
                return str(name)
    return ""
