"""Review any documents with isolated readers, as a run that survives a kill."""

import os
from collections.abc import Callable, Iterable
from contextvars import Context
from pathlib import Path
from typing import Unpack

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import Agents, load_agents, make_caller
from nextleg.agents.recording import recorded, save_recording
from nextleg.agents.roles.review import CODE_READER, READERS, Reader, own_reader
from nextleg.graphs.review import review_graph
from nextleg.graphs.review.steps import ReviewContext
from nextleg.graphs.wiring import OnRecord, stream_graph, stream_records
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.keywords import AgentKeywords
from nextleg.orchestrator.contract.options import AgentSlot
from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.git.folders import write_into
from nextleg.orchestrator.ledger.activity import Call, Configured, Notice, Started, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.reviews import ReviewAsked, ReviewDraft, Revised, newest_review
from nextleg.orchestrator.review.documents import Document, code_files, open_documents
from nextleg.orchestrator.review.output import as_markdown
from nextleg.orchestrator.review.result import Review, review_of
from nextleg.orchestrator.session.driving import open_ledger, pausing_on_signals, sole_driver

ROUNDS = 3
# With these there is nothing for a sandbox to confine.
_START_NO_PROCESS = ("mailbox:", "replay:")
_START_NONE_WITHOUT_TOOLS = (*_START_NO_PROCESS, "anthropic:", "openai:")

AnyPath = str | os.PathLike[str]


def review(
    paths: AnyPath | Iterable[AnyPath],
    *,
    fix: bool = False,
    rounds: int = ROUNDS,
    against: AnyPath | None = None,
    readers: AnyPath | Iterable[AnyPath] = (),
    on_record: Callable[[Record], None] | None = None,
    **flags: Unpack[AgentKeywords],
) -> Review:
    """Have isolated readers test documents, and a triager rank what they find. An unfinished review goes on.

    Args:
        paths: Markdown, reStructuredText or text files, which are read as one whole.
        fix: Revise the files in place, and send fresh readers.
        rounds: With `fix`, how many times the readers may read.
        against: A folder or file of code. One more reader holds the documents against a copy of it.
        readers: Files that each tell one more reader what to look for.
        on_record: Called with each new record, from any thread.
        **flags: Agents, limits and other options.

    Raises:
        InputError: The input is bad, and nothing was started.
    """
    if not isinstance(rounds, int) or rounds < 1:
        raise InputError(f"--rounds cannot be {rounds!r}. Give a whole number, 1 or more.")
    documents = open_documents(_paths(paths), writable=fix)
    code = None if against is None else Path(against).absolute()
    panel = _choose_readers(code, _paths(readers))
    agents, notices = _choose_agents(flags, fix, with_tools=bool(code))
    asked = ReviewAsked(
        paths={name: str(document.path) for name, document in documents.items()},
        fix=fix,
        rounds=rounds,
        against=str(code) if code else None,
        readers=[reader.prompt for reader in panel if reader.prompt],
    )
    home, on_record = state_home(), on_record or (lambda record: None)
    with open_ledger(home=home) as fresh:
        ledger = _unfinished(fresh, asked, documents, home) or fresh
        folder = run_folder(home, ledger.run)
        with sole_driver(folder, ledger):
            with ledger.listening(on_record):
                if ledger is fresh:
                    _start(ledger, asked, documents, folder)
                else:
                    ledger.add(
                        asked, Notice(text=f"Going on with review {ledger.run}. No finished call is made again.")
                    )
                ledger.add(Configured(options=agents.options), *(Notice(text=notice) for notice in notices))
            caller = make_caller(ledger, agents, agents.options.budget_for(Budget()).limits(), home=home)
            # In a context of its own, so that it is no subgraph of a graph that calls it.
            return Context().run(_drive, ReviewContext(caller, documents, folder, panel, code), asked, on_record)


def _paths(given: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [*map(Path, given)]


def _choose_readers(code: Path | None, files: list[Path]) -> tuple[Reader, ...]:
    readers = [*READERS, CODE_READER] if code and code_files(code) else [*READERS]
    for file in files:
        if not (job := read_text(file)).strip():
            raise InputError(f"{file} is empty. Write there what this reader is to look for.")
        reader = own_reader(file.stem, job)
        if reader.name in (other.name for other in readers):
            raise InputError(f"Two readers would be called {reader.name}. Rename {file}, or name it only once.")
        readers.append(reader)
    return tuple(readers)


def _choose_agents(flags: AgentKeywords, fix: bool, *, with_tools: bool) -> tuple[Agents, list[str]]:
    slots: list[AgentSlot] = ["reviewer", "planner"] if fix else ["reviewer"]
    options, notices = choose_options(flags, Path.cwd(), needs=slots)
    if not options.plays("reviewer"):
        raise InputError("A review needs readers, and the reviewer is none. Name an agent with --reviewer.")
    options = options.but(agents={slot: options.agents[slot] for slot in slots})
    harmless = _START_NO_PROCESS if with_tools else _START_NONE_WITHOUT_TOOLS
    if options.sandbox == "auto" and all(spec.startswith(harmless) for spec in options.agents.values()):
        options = options.but(sandbox="off")
    return load_agents(options), notices


def _unfinished(fresh: Ledger, asked: ReviewAsked, documents: dict[str, Document], home: Path) -> Ledger | None:
    """Find the review to go on with: the last one, if it did not end and nobody has edited the documents since."""
    if (run := newest_review(fresh.tables, asked)) is None:
        return None
    ledger = Ledger(fresh.tables, run, fresh.secrets)
    if (state := ledger.last(StateChanged)) and state.state in FINAL:
        return None
    with sole_driver(run_folder(home, run)):
        draft = ledger.latest(ReviewDraft)
        revised = ledger.get(Revised, str(draft.round))
        # A kill may have come between the writing of two files.
        expected = [*draft.documents.items(), *(revised.documents.items() if revised else ())]
        if all((name, ledger.secrets.mask(document.text)) in expected for name, document in documents.items()):
            return ledger
        ledger.add(StateChanged(state="cancelled", reason="its documents were edited, so a new review took its place"))
    return None


def _start(ledger: Ledger, asked: ReviewAsked, documents: dict[str, Document], folder: Path) -> None:
    write_into(folder / "original", {name: document.content for name, document in documents.items()})
    ledger.add(
        Started(what="review", folder=str(Path.cwd()), title=f"Review of {', '.join(documents)}"),
        asked,
        ReviewDraft(round=1, documents={name: document.text for name, document in documents.items()}),
    )


def _drive(context: ReviewContext, asked: ReviewAsked, on_record: OnRecord) -> Review:
    stream_records(context.ledger, on_record)
    with pausing_on_signals(context.caller.meter):
        context.caller.meter.announce("running")
        stream_graph(review_graph(context.readers), {"fix": asked.fix, "rounds": asked.rounds}, {}, context, on_record)
    result = review_of(context.ledger, context.folder)
    context.keep("review.md", as_markdown(result, Path.cwd(), everything=True) + "\n")
    calls = map(recorded, context.ledger.all(Call))
    save_recording(context.caller.options.record, calls, lambda text: context.ledger.add(Notice(text=text)))
    return result
