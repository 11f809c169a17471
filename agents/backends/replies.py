"""Finding a reply in what an agent printed."""

import json
import re
from typing import Any

from pydantic import ValidationError

from nextleg.orchestrator.contract.budget import Usage

from .protocol import CallFailed, Reply

_OBJECT_START = re.compile(r'\{\s*["}]')


def last_json_object(text: str) -> dict[str, Any] | None:
    """The last whole JSON object in the text that is not inside another."""
    decoder = json.JSONDecoder(strict=False)
    found, position = None, 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # What lies inside a broken object is part of it, and must not be taken for the reply.
            if error.msg.startswith("Unterminated string"):
                break
            position = max(error.pos, start.start() + 1)
            if text.endswith('\n{"', 0, position):  # A stray quote in a log line has run on into the next object.
                position = max(position - 2, start.start() + 1)
        except (RecursionError, ValueError):
            return None
    return found


def reply_in(text: str) -> Reply:
    found = last_json_object(text)
    braces_in_prose = found == {} and not text.rstrip("`\r\n ").endswith("}")
    return text if found is None or braces_in_prose else found


def usage_in(reply: Reply) -> Usage:
    """The usage that a reply reports about itself."""
    reported = reply.get("usage") if isinstance(reply, dict) else None
    try:
        usage = Usage.model_validate(reported or {})
    except ValidationError as error:
        raise CallFailed(f"its usage does not fit: {describe(error)}") from None
    if not all(0 <= value < float("inf") for _, value in usage if value is not None):
        raise CallFailed("its usage must be finite and not negative")
    return usage


def describe(error: ValidationError) -> str:
    faults = [f"{'.'.join(map(str, fault['loc'])) or 'reply'}: {fault['msg']}" for fault in error.errors()]
    return "; ".join(faults[:8])
