"""What the two experiments' command lines share."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_BAD_INPUT, EXIT_CTRL_C

Jobs = Annotated[int, Parameter(help="How many cases run at once.")]
Page = Annotated[Path | None, Parameter(name="--update", help="A Markdown page whose marked section gets the results.")]
Json = Annotated[bool, Parameter(name="--json", negative="", help="Print one JSON value on stdout.")]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show(value: Any, text: str, as_json: bool) -> None:
    print(json.dumps(value, indent=1) if as_json else text)


def exit_code(command: Callable[..., int], name: str) -> int:
    app = App(name=name, default_command=command, version_flags=[], result_action="return_value")
    try:
        return int(app(exit_on_error=False, print_error=False) or 0)
    except (CycloptsError, InputError) as error:
        progress(str(error))
        if "--json" in sys.argv:
            show({"error": str(error)}, "", as_json=True)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_CTRL_C
