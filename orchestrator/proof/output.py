"""Keep a command's output as evidence, and read a figure or a missing program from it."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.text import clip
from nextleg.orchestrator.sandbox.shell import OUTPUT_LIMIT, Finished, read_log

from .conventions import LINTERS, RUNNERS

SHOWN = 4000
_KEPT = 2**20
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?|\b(?:nan|inf|infinity)\b", re.I
)
_NOT_FOUND = re.compile(
    r"^[^:\n]+: (?:(?:line )?\d+: )?(?:exec: )?['‘]?([^:\n]+?)['’]?: "
    r"(?:command not found|not found|No such file or directory)$",
    re.M,
)
_NO_MODULE = re.compile(r"^\S*python[\d.]*: No module named (\w+)$", re.M)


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


def last_number(text: str) -> float | None:
    """Read the last number. `nan` or infinity gives None, since an earlier number must not stand in for it."""
    numbers = _NUMBER.findall(text.replace("−", "-"))
    figure = float(numbers[-1].replace(",", "")) if numbers else math.nan
    return figure if math.isfinite(figure) else None


def missing_program(code: int, output: str, checkout: Path) -> str:
    """Name the program that a failed command did not find. A missing file of the project is not one."""
    if (module := _NO_MODULE.search(output)) and module[1] in RUNNERS | LINTERS | {"coverage", "pip"}:
        return f"the Python module {module[1]}" if code else ""
    if code == 127 or (code and "Error 127" in output):
        for name in _NOT_FOUND.findall(output):
            if "/" not in name or (name.startswith("/") and not name.startswith(str(checkout))):
                return str(name)
    return ""
