"""The evaluator's browser. It runs as a command of the shell, so it has the shell's network and no more."""

import json
import shlex
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from pydantic import BaseModel

from nextleg.agents.backends.replies import last_json_object
from nextleg.orchestrator.contract.text import clip

from .terminal import HERE, Terminal
from .toolbox import Image, ToolError, ToolResult

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


class BrowserStep(BaseModel):
    """`on` is a Playwright selector, such as #name or text=Save. `text` is what to fill, press, select or evaluate."""

    do: Literal["click", "fill", "press", "select", "wait", "evaluate"]
    on: str = "body"
    text: str = ""


def can_browse() -> bool:
    return find_spec("playwright") is not None


@dataclass(frozen=True)
class Browser:
    terminal: Terminal

    def browser(self, url: str, steps: tuple[BrowserStep, ...] = (), width: int = 1280) -> ToolResult:
        """Open a page in a fresh browser, take steps in it, and get its content, its console and a screenshot.

        Args:
            url: The page. Start its server first, in the background of the shell.
            steps: What to do there, in order.
            width: The window's width in pixels.
        """
        program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
        job = {"program": program, "url": url, "steps": [step.model_dump() for step in steps], "width": width}
        words = [sys.executable, "-I", str(HERE / "browser_driver.py"), json.dumps(job)]
        finished = self.terminal.run(shlex.join(words), 300, self.terminal.root)
        result = last_json_object(finished.output) or {}
        if "screenshot" not in result:
            fault = clip(result.get("error") or finished.cut_off or finished.output, 1500)
            hint = "See with `curl` that the server is up." if "net::" in fault else "Chromium may not be installed."
            raise ToolError(fault, hint)
        return ToolResult(result["text"], images=[Image("image/png", result["screenshot"])])
