"""`serve` and `report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from .flags import RunId
from .output import Json


def serve(*, port: Annotated[int, Parameter(help="Default: any free one.")] = 0, as_json: Json = False) -> int:
    raise NotImplementedError


def report(run: RunId = None, /, *, output: Path | None = None, as_json: Json = False) -> int:
    raise NotImplementedError
