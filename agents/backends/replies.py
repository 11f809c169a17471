"""Find the reply, and the usage that it reports, in what an agent printed."""

import json
import re
from typing import Any

from pydantic import ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.budget import Usage

from .protocol import CallFailed, Reply

_OBJECT_START = re.compile(r'\{\s*["}]')


def last_json_object(text: str) -> dict[str, Any] | None:
    """Return the last whole JSON object in the text that is not inside another."""
    decoder = json.JSONDecoder(strict=False)
    reply, position = None, 0
    while start := _OBJECT_START.search(text, position):
        try:
            reply, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            # What lies inside a broken object is part of it, and must not be taken for the reply.
            if error.msg.startswith("Unterminated string"):
                break
            position = max(error.pos, start.start() + 1)
            if text.endswith('\n{"', 0, position):  # A stray quote in a log line has run on into the next object.
                position = max(position - 2, start.start() + 1)
        except (RecursionError, ValueError):
            return None
    return reply


def reply_in(text: str) -> Reply:
    """Return the JSON object in the text, or the text itself if it has none."""
    reply = last_json_object(text)
    braces_in_prose = reply == {} and not text.rstrip("`\r\n ").endswith("}")
    return text if reply is None or braces_in_prose else reply


def usage_in(reply: Reply) -> Usage:
    """Return the usage that a reply reports about itself."""
    reported = reply.get("usage") if isinstance(reply, dict) else None
    try:
        usage = Usage.model_validate(reported or {})
    except ValidationError as error:
        raise CallFailed(f"its usage does not fit: {summarise(error)}") from None
    if not all(0 <= value < float("inf") for _, value in usage if value is not None):
        raise CallFailed("its usage must be finite and not negative")
    return usage
