"""Give the templates a run's calls to agents, and one call's prompt, transcript and reply."""

import json
import mimetypes
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from nextleg.agents.transcript import Step, read_steps
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.calls import CallSummary, RunningCall, all_calls, running_calls
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Round

STEPS_A_PAGE = 200
_PICTURES_A_CALL = 6


@dataclass(frozen=True)
class TranscriptPage:
    steps: dict[int, Step]
    """By number, from 1."""
    total: int

    @property
    def links(self) -> dict[str, int]:
        """Name the other pages, each by the number of steps that it skips."""
        skipped = min(self.steps, default=1) - 1
        earlier = {"First": 0, "Earlier": max(0, skipped - STEPS_A_PAGE)} if skipped else {}
        later = {"Later": skipped + STEPS_A_PAGE, "Last": self.total - STEPS_A_PAGE}
        return earlier | (later if skipped + STEPS_A_PAGE < self.total else {})


@dataclass
class CallsView:
    ledger: Ledger
    folder: Path
    mask: Callable[[str], str]
    url: str | None
    """The run's address. A report has none."""

    @cached_property
    def running(self) -> dict[str, RunningCall]:
        return {call.started.name: call for call in running_calls(self.ledger)}

    @cached_property
    def by_name(self) -> dict[str, CallSummary]:
        return {call.name: call for call in all_calls(self.ledger)}

    def includes(self, activity: Activity) -> bool:
        """Whether the activity is shown as a step of a running call."""
        return any(activity in call.steps for call in self.running.values())

    def of_round(self, number: int) -> list[CallSummary]:
        return [call for call in self.by_name.values() if call.round == number]

    @property
    def others(self) -> list[CallSummary]:
        """The calls that belong to no round, or to one that has not ended and so is not in the timeline."""
        return [call for call in self.by_name.values() if not (call.round and self.ledger.get(Round, str(call.round)))]

    def state(self, call: CallSummary) -> str:
        if call.name in self.running:
            return "active"
        return "replied" if call.finished else "failed" if call.failures else "cut-off"

    def cost(self, call: CallSummary) -> str:
        return self.running.get(call.name, call).cost

    def prompt(self, call: CallSummary) -> str | None:
        """Return the prompt of the newest try, or None if the call's files are gone or on another machine."""
        path = self.folder / call.name / "prompt.md"
        return self.mask(path.read_text(encoding="utf-8", errors="replace")) if path.is_file() else None

    def pictures(self, call: CallSummary) -> dict[str, Path]:
        """Find the pictures that the call's tools returned, by name and oldest first."""
        paths = [path for path in (self.folder / call.name).glob("picture-*") if not path.is_symlink()]
        return {path.name: path for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns)}

    def picture_sources(self, call: CallSummary, names: list[str] | None = None) -> list[str]:
        """Return what `<img>` takes for these pictures, or else for the call's last few."""
        kept = self.pictures(call)
        paths = [kept[name] for name in (list(kept)[-_PICTURES_A_CALL:] if names is None else names) if name in kept]
        if self.url:
            return [f"{self.url}/call/{quote(call.name)}?picture={quote(path.name)}" for path in paths]
        return [f"data:{mimetypes.guess_type(p)[0]};base64,{b64encode(p.read_bytes()).decode()}" for p in paths]

    def transcript(self, call: CallSummary, skip: int | None) -> TranscriptPage:
        """Without `skip`, show the end of a running call, and the start of any other."""
        steps = read_steps(self.folder / call.name)
        if call.finished and steps:
            steps[-1:] = _without_reply(steps[-1])
        if skip is None:
            skip = max(0, len(steps) - STEPS_A_PAGE) if call.name in self.running else 0
        return TranscriptPage(dict(list(enumerate(steps, 1))[skip : skip + STEPS_A_PAGE]), len(steps))


def _without_reply(last: Step) -> list[Step]:
    """Take the reply's JSON off the last step, since the page lays the reply out."""
    if last.tool or not last.text:
        return [] if last.tool == "reply" else [last]
    before, brace, rest = f"\n{last.text}".rpartition("\n{")
    try:
        json.loads(brace + rest.rstrip("`\r\n "))
    except ValueError:
        return [last]
    before = before.strip().removesuffix("```json").removesuffix("```").strip()
    return [replace(last, text=before)] if before else []
