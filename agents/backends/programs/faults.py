"""Classify an agent program's error message: wait, block the run, or try again."""

import re
from datetime import datetime, timedelta

from nextleg.agents.backends.protocol import CallFailed, RateLimited, Unavailable
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import one_line

UNKNOWN_RESET_SECONDS = 120

_STATUS = r"(?<![\w,.-])%s(?![\w-]|[,.]\d)"
_LIMIT = re.compile(
    _STATUS % 429 + r"|(hit|reached) your [\w -]*limit|(usage|rate)[ _-]?limit|RESOURCE_EXHAUSTED", re.I
)
_NO_MONEY = re.compile(
    r"credit balance|out of credits|insufficient_quota|^quota exceeded\.|spend(ing)? (limit|cap)", re.I
)
_NO_LOGIN = re.compile(
    _STATUS % "40[13]" + r"|not (logged|signed) in|(log|sign) ?in again|/login|authenticat|unauthorized"
    r"|api[ _-]key.{0,20}(invalid|not valid|missing)|(invalid|incorrect).{0,5}api[ _-]key|missing environment variable",
    re.I,
)
_NO_MODEL = re.compile(_STATUS % 404 + r"|no such model|model.{0,80}(not (be )?found|not exist|not supported)", re.I)
_UNREACHABLE = re.compile(
    r"unable to connect|connection ?refused|ECONNREFUSED|ENOTFOUND|getaddrinfo|error sending request|dns error", re.I
)
_OUTAGE = re.compile(
    r"\b(status|code|error|http)[\W_]{0,4}5\d\d(?![\w-]|[,.]\d)|\(5\d\d\)|overloaded|high (demand|load)|at capacity"
    r"|internal server error|bad gateway|gateway time-?out|(service|temporarily) unavailable"
    r"|connection (error|failed|lost|reset|closed|dropped)|(request|connection|operation) timed out|fetch failed"
    r"|stream disconnected(?!.*incomplete response)|socket hang up|network (error|is unreachable)"
    r"|failure in name resolution|\bE(CONNRESET|TIMEDOUT|AI_AGAIN|NETUNREACH|NETDOWN|HOSTUNREACH)\b",
    re.I,
)
_DELAY = re.compile(r"(?:again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+[ ,]*)+)", re.I)
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CLOCK = re.compile(r"again at (?:([A-Z][a-z]{2}) (\d+)\w*, (\d{4}) )?(\d+:\d\d [AP]M)")


def fault_of(program: str, message: str, how_to_log_in: str, address: str | None = None) -> BaseException:
    """Return the exception for a program's error message. `address` is its provider's, if the user has set one."""
    summary = one_line(message, 500).rstrip(".")
    if _NO_MONEY.search(message):
        return Halt("blocked", f"{program} has no credit ({summary}). Add some, or choose another agent")
    if _LIMIT.search(message):
        return RateLimited(f"{program}: {summary}", seconds_to_reset(message, datetime.now()))
    if _UNREACHABLE.search(message):
        return Unavailable(program, summary, address=address)
    # Before the login: one that could not be renewed for want of a network is still good.
    if is_outage(message):
        return Unavailable(program, summary)
    if _NO_LOGIN.search(message):
        return Halt("blocked", f"{program} is not logged in ({summary}). {how_to_log_in}")
    if _NO_MODEL.search(message):
        return Halt("blocked", f"{program} cannot use its model ({summary}). Name another")
    return CallFailed(f"{program} failed: {summary}")


def is_outage(message: str) -> bool:
    """Whether an error message tells of an overload, a 5xx status or a lost network."""
    return bool(_OUTAGE.search(message))


def seconds_to_reset(message: str, now: datetime) -> float:
    try:
        return max(1, _until_clock(message, now) or _delay(message) or UNKNOWN_RESET_SECONDS)
    except ValueError:
        return UNKNOWN_RESET_SECONDS


def _until_clock(message: str, now: datetime) -> float | None:
    """Return the seconds until the local time that Codex names, which has a date unless it is today."""
    if not (match := _CLOCK.search(message)):
        return None
    month, day, year, clock = match.groups()
    date = datetime.strptime(f"{month} {day} {year}", "%b %d %Y") if month else now
    # Its seconds are cut off, so the limit may last to the end of that minute.
    reset = datetime.combine(date, datetime.strptime(clock, "%I:%M %p").time()) + timedelta(minutes=1)
    return reset.timestamp() - now.timestamp() if reset > now else None


def _delay(message: str) -> float:
    match = _DELAY.search(message)
    parts = re.findall(r"([\d.]+) ?(ms|mil|[smhd])", match[1].lower()) if match else []
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
