"""Let a person overrule the label of any case, also of one that is built in or comes from a data set."""

from difflib import get_close_matches
from pathlib import Path

from nextleg.evals.data.cases import HARVESTED, OVERRULED, Case, Label, read_entries, save_cases
from nextleg.evals.data.sources import BUILT_IN, is_case_file, load_cases
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import digest


def absolute(source: str) -> str:
    """Name a source of cases so that it is found from any folder."""
    return source if source == BUILT_IN else str(Path(source).resolve())


def labelled_cases(source: str, limit: int | None = None, home: Path | None = None) -> list[Case]:
    """Load cases with the labels that the user has given them."""
    path = _labels_file(source, home)
    own = {case.id: case for case in read_entries(path, Case)} if path.exists() else {}
    return [
        case.but(label=kept.label, kind=kept.kind, why=kept.why)
        if (kept := own.get(case.id)) and kept.change == case.change
        else case
        for case in load_cases(source, limit)
    ]


def overrule(source: str, name: str, label: Label, why: str = "", home: Path | None = None) -> Case:
    """Set a case's label: in its own file, or in the state directory if the cases are not the user's to edit."""
    is_editable = is_case_file(source)
    found = read_entries(Path(source), Case) if is_editable else labelled_cases(source, home=home)
    cases = {case.id: case for case in found}
    if (case := cases.get(name)) is None:
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(name, cases, n=1))
        raise InputError(f"{source} has no case {name!r}.{hint} Name the `id` of one of its cases.")
    same = label == case.label
    kind = ("confirmed" if same else OVERRULED) if case.kind == HARVESTED or not same else case.kind
    case = case.but(label=label, kind=kind, why=why or (case.why if same else ""))
    save_cases(Path(source) if is_editable else _labels_file(source, home), [case])
    return case


def _labels_file(source: str, home: Path | None) -> Path:
    return (home or state_home()) / "labels" / f"{digest(absolute(source))}.jsonl"
