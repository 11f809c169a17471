"""Give the templates their view of an experiment's results, and carry out the button that overrules a label."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markupsafe import Markup

from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.experiments import Mistake, Overruled, Summary
from nextleg.orchestrator.ledger.ledger import Ledger

from .diffs import Diff, read_diff
from .templating import render


@dataclass(frozen=True)
class MistakeView:
    number: int
    """Counted through all the tables."""
    found: Mistake
    overruled: Overruled | None
    """The label that a person has given the case since the tables were made."""

    @property
    def label(self) -> str:
        return (self.overruled or self.found).label

    @property
    def is_relabelled(self) -> bool:
        return self.label != self.found.label

    @property
    def command(self) -> str:
        """What a report shows in place of the button."""
        return shlex.join(["nextleg", "eval", "overrule", self.found.source, self.found.case, self.other_label])

    @property
    def other_label(self) -> str:
        return "wrong" if self.label == "right" else "right"


@dataclass
class ResultsView:
    summary: Summary
    overruled: Sequence[Overruled] = ()
    root: str | None = None
    url: str = ""
    whole: bool = False
    """These three are as in `RunView`, so a report has no `root`."""

    @classmethod
    def of(cls, ledger: Ledger, root: str | None = None, url: str = "", whole: bool = False) -> "ResultsView | None":
        summary = ledger.last(Summary)
        return cls(summary, ledger.all(Overruled, after=summary.seq), root, url, whole) if summary else None

    @cached_property
    def mistakes(self) -> dict[str, MistakeView]:
        """By case."""
        latest = {record.case: record for record in self.overruled}
        found = (mistake for table in self.summary.tables for mistake in table.mistakes)
        return {each.case: MistakeView(number, each, latest.get(each.case)) for number, each in enumerate(found, 1)}

    def diff(self, mistake: MistakeView) -> Diff:
        """No command prints a case's diff, so only a page that can link to the whole cuts it."""
        link = f"{self.url}/mistake/{mistake.number}?whole" if self.root and not self.whole else ""
        return read_diff(mistake.found.diff, link=link)

    def part(self, name: str, key: int) -> Markup:
        return Markup(render(f"parts/{name}.html", run={"results": self}, key=key))

    def html(self) -> str:
        return render("results.html", results=self, root=None)


def overrule(run: str, form: Mapping[str, str], home: Path) -> None:
    from nextleg.evals.evaluator import labels

    with open_run(run, home=home) as ledger:
        mistake = (results := ResultsView.of(ledger)) and results.mistakes.get(form.get("case", ""))
        if not mistake or form.get("label") not in ("right", "wrong"):
            raise InputError("These results list no such case or label. Reload the page.")
        record = Overruled.model_validate({"case": mistake.found.case, "label": form["label"]})
        why = form.get("why", "").strip() or (mistake.found.why if record.label == mistake.found.label else "")
        labels.overrule(mistake.found.source, record.case, record.label, why, home)
        ledger.add(record.but(why=why))
