"""What the experiments' command lines share: flags, output, and the place of their results in the manual."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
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


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def around(page: Path, name: str) -> tuple[str, str]:
    """The page before and after the generated section called `name`, its marks included."""
    start, end = f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    try:
        text = page.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {page}: {error}") from None
    before, _, rest = text.partition(start)
    _, closed, after = f"\n{rest}".partition(end)
    if not closed:
        raise InputError(f"{page} has no place for the results. Add the lines {start.strip()} and {end.strip()}.")
    return before + start, end + after


def update(page: Path, name: str, text: str) -> None:
    page.write_text(text.join(around(page, name)), encoding="utf-8")
