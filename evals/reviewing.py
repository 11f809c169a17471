"""One trial of readers: do they point at a document's known hole?"""

from dataclasses import replace
from typing import Literal

from ..agents.caller import AgentKeepsFailing
from ..agents.readers import HOLE_FINDER, READERS
from ..graphs.reading import read
from ..orchestrator.contract.findings import Remark, Report
from ..orchestrator.contract.model import Model
from ..orchestrator.handoff.findings import collate
from ..orchestrator.handoff.review_quotes import locate
from .arms import Readers
from .station import Station
from .tasks import Draft
from .templates import telling
from .working import Worked

NEAR_LINES = 2


class Reviewing(Model):
    what: Literal["reviewing"] = "reviewing"
    draft: Draft
    readers: Readers

    def carry_out(self, station: Station) -> Worked:
        caller, documents = station.caller(), {"design.md": self.draft.text}
        reports: dict[str, Report] = {}
        for reader in [HOLE_FINDER] if self.readers == "one" else READERS:
            if self.readers == "series" and reports:
                caller = replace(caller, options=telling(station.players.options, reader.name, _so_far(reports)))
            try:
                reports[reader.name] = read(caller, reader, documents, reader.name)
            except AgentKeepsFailing as failure:
                return Worked(state="failed", reason=failure.reason)
        remarks = [remark for report in reports.values() for remark in report.findings if remark.severity != "wording"]
        found = any(self._is_on_the_hole(remark, documents) for remark in remarks)
        findings = sum(finding.severity != "wording" for finding in collate(reports, documents))
        return Worked(state="done", solved=found, right=found, falsely_done=not remarks, rounds=1, findings=findings)

    def _is_on_the_hole(self, remark: Remark, documents: dict[str, str]) -> bool:
        place = locate(remark.quote, documents)
        return bool(place and any(place.first - NEAR_LINES <= n <= place.last + NEAR_LINES for n in self.draft.lines))


def _so_far(reports: dict[str, Report]) -> str:
    said = [f"{name}: {report.model_dump_json(exclude_defaults=True)}" for name, report in reports.items()]
    return "\n\n".join(["## What the readers before you reported", *said])
