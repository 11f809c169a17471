"""A tool's result or error, and the images in it."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

IMAGE_BYTES = 3_700_000
"""In base64 this stays under the five megabytes that providers take."""
_SIGNATURES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


@dataclass(frozen=True)
class Image:
    mime_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.base64}"


@dataclass(frozen=True)
class ToolResult:
    text: str
    images: Sequence[Image] = ()
    failed: bool = False
    """The tool could not do what was asked. A command that ran and exited with 1 is not that."""
    error: str = ""
    """What went wrong, without the arguments, so that one error can be told from another."""
    hint: str = ""
    exit_code: int | None = None
    """Set, with `output`, for a shell command that ran to its end."""
    output: str = ""


class ToolError(Exception):
    def __init__(self, description: str, hint: str) -> None:
        super().__init__(description)
        self.hint = hint


def image_type(data: bytes) -> str | None:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    return next((f"image/{kind}" for signature, kind in _SIGNATURES.items() if data.startswith(signature)), None)


def image_from(data: bytes) -> Image | None:
    """Return the image in `data`, or None if a model cannot be shown it."""
    kind = image_type(data)
    return Image(kind, b64encode(data).decode()) if kind and len(data) <= IMAGE_BYTES else None
