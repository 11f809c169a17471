"""Classify a provider's error. One table serves both SDKs and every compatible server."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from nextleg.orchestrator.contract.text import one_line

Kind = Literal["credit", "key", "overflow", "model", "endpoint", "rate", "rejected", "outage", "unreachable"]

# The first row that matches the status or the words wins. No money often comes as a 429, and overflow as a 400.
_KINDS: list[tuple[Kind, tuple[int, ...], str]] = [
    (
        "credit",
        (402,),
        r"insufficient_quota|billing_error|billing_\w+_reached|spend_limit|credit balance|API usage limits",
    ),
    ("key", (401, 403), r"authentication_error|permission_error|invalid_api_key"),
    ("overflow", (413,), r"context_length_exceeded|exceed_context_size|prompt is too long|request too large"),
    ("rate", (429,), r"rate_limit"),
    ("overflow", (), r"maximum context length|exceed\w* .{0,30}context (size|window|length|limit)"),
    ("model", (), r"model_not_found|not_found_error model:|\bmodel\b.{0,100}(not found|does not exist)"),
    ("endpoint", (404, 405, 501), r"unexpected endpoint"),
    ("rejected", (400, 415, 422), r"invalid_request_error|invalid_prompt|_policy|invalid_image|image input"),
    ("rejected", (), r"grammar|json schema|--jinja|in the expected format"),  # llama.cpp refuses with a 500.
    ("outage", (200, 408, 409, 425, *range(500, 600)), r"overloaded"),
]
_USE_RESPONSES = re.compile(
    r"/responses\b|responses (api|endpoint)|chat.?completions? (operation|endpoint)|not a chat model", re.I
)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LONGEST_WAIT = 7 * 24 * 3600


@dataclass(frozen=True)
class ProviderFault:
    kind: Kind
    text: str
    seconds: float | None = None
    """How long the provider asks to be left alone."""

    @property
    def asks_for_another_api(self) -> bool:
        """Whether the server has no Chat Completions, or none for this model with tools."""
        is_redirected = self.kind in ("rejected", "model") and bool(_USE_RESPONSES.search(self.text))
        return self.kind == "endpoint" or is_redirected


def fault_from(error: Exception) -> ProviderFault:
    """Classify an exception of an SDK."""
    response, body = getattr(error, "response", None), getattr(error, "body", None)
    if response is None and body is None:
        cause = f" ({error.__cause__})" if str(error.__cause__ or "") else ""
        text = one_line(f"{type(error).__name__}: {error}{cause}", 400)
        if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout"):
            return ProviderFault("unreachable", text)
        return ProviderFault("rejected" if isinstance(error, TypeError | ValueError) else "outage", text)
    if response is None:
        return fault_in(body)
    return fault_in(body or str(error), response.status_code, response.headers)


def fault_in(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> ProviderFault:
    """Classify an error's body. In mid-stream the status is 200, and only the words tell."""
    body = body.get("error") or body if isinstance(body, dict) else body
    error = body if isinstance(body, dict) else {"message": body}
    message = str(error.get("message") or error.get("detail") or body)
    words = f"{error.get('details')} {error.get('code')} {error.get('type')} {message}"
    if status == 200 and error.get("code") in range(400, 600):
        status = error["code"]
    kinds = (kind for kind, statuses, pattern in _KINDS if status in statuses or re.search(pattern, words, re.I))
    text = one_line(message if status == 200 else f"HTTP {status}: {message}", 400)
    seconds = _asked_wait(headers or {}, message)
    return ProviderFault(next(kinds, "rejected"), text, seconds if seconds and 0 < seconds < _LONGEST_WAIT else None)


def _asked_wait(headers: Mapping[str, str], message: str) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    spent = [unit for unit in ("requests", "tokens") if headers.get(f"x-ratelimit-remaining-{unit}") == "0"]
    spans = re.findall(r"try again in (\S+)", message) or [headers.get(f"x-ratelimit-reset-{u}", "") for u in spent]
    return max(map(_seconds, spans), default=None)


def _seconds(span: str) -> float:
    """Parse a duration such as `6m0.5s`."""
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h)", span))
