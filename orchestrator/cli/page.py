"""`serve` and `report`."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.config.home import expand_home, state_home
from nextleg.orchestrator.contract.errors import missing_extra

from .flags import RunId
from .output import Json, note, show, write_file


def serve(
    run: Annotated[str | None, Parameter(help="Print this run's address. Default: that of the list of runs.")] = None,
    /,
    *,
    port: Annotated[int, Parameter(help="The port on 127.0.0.1. Default: any free one.", show_default=False)] = 0,
    as_json: Json = False,
) -> int:
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise missing_extra("web", "`nextleg serve`")
    from nextleg.orchestrator.web.server import Site

    path = ""
    if run is not None:
        with open_run(run) as ledger:
            path = f"runs/{ledger.run}"
    site = Site(state_home(), port)
    with suppress(KeyboardInterrupt):
        show({"url": site.url + path}, site.url + path, as_json)
        note("Anyone on this machine who has this address can steer your runs. Ctrl-C ends the page; runs go on.")
        site.serve()
    return 0


def report(
    run: RunId = None,
    /,
    *,
    markdown: Annotated[bool, Parameter(help="Markdown for a pull request, on stdout.")] = False,
    output: Annotated[
        str | None,
        Parameter(
            alias="-o",
            allow_leading_hyphen=True,
            help="The file to write, or - for stdout. A name in .md means --markdown. Default: nextleg-RUN.html.",
        ),
    ] = None,
    as_json: Json = False,
) -> int:
    from nextleg.orchestrator.web.run_view import RunView

    markdown = markdown or (output or "").lower().endswith((".md", ".markdown"))
    with open_run(run) as ledger:
        view = RunView(ledger, state_home())
        text = view.markdown() if markdown else view.html()
    result = {"run": view.id, "format": "markdown" if markdown else "html"}
    if output == "-" or (markdown and output is None):
        show({**result, "text": text}, text.rstrip("\n"), as_json)
        return 0
    path = expand_home(output or f"nextleg-{view.id}.html")
    write_file(path, text)
    show({**result, "path": str(path.absolute())}, f"Wrote {path}", as_json)
    return 0
