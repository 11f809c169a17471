"""`completion`."""

from typing import Literal

from .app import build_app
from .output import Json, show


def completion(shell: Literal["bash", "zsh", "fish"], /, *, as_json: Json = False) -> int:
    script = build_app().generate_completion(prog_name="nextleg", shell=shell)
    show({"shell": shell, "script": script}, script, as_json)
    return 0
