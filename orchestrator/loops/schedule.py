"""Cron in a time zone. An hour that the clocks skip fires as it ends, and one that they repeat fires once."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from difflib import get_close_matches
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * SUN",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def valid_cron(text: str) -> str:
    expression = _SHORTHANDS.get(text.lower(), " ".join(text.split()))
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except (CronSimError, StopIteration, ValueError) as error:
        cause = str(error).lower() if isinstance(error, CronSimError) else "it never comes"
        remedy = 'write minute, hour, day, month and weekday, such as "0 11 * * MON,THU"'
        raise ValueError(f"{text!r} is not a cron schedule ({cause}); {remedy}") from None
    return expression


def valid_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
        close = [key for key in known if key.endswith(f"/{name.lower()}")] or get_close_matches(name.lower(), known)
        remedy = f"did you mean {known[close[0]]}?" if close else "write a name such as Europe/Berlin or UTC"
        raise ValueError(f"{name!r} is not a time zone; {remedy}") from None
    return name


def zone_named(name: str | None) -> tzinfo:
    """With no name, the machine's zone with its rules. `astimezone()` would give only today's offset."""
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if name := name or os.environ.get("TZ", "").removeprefix(":"):
            return ZoneInfo(name)
        with Path("/etc/localtime").open("rb") as rules:
            return ZoneInfo.from_file(rules)
    return datetime.now().astimezone().tzinfo or UTC


def times_after(expression: str, zone: tzinfo, moment: float) -> Iterator[float]:
    for found in CronSim(expression, datetime.fromtimestamp(moment, zone)):
        # From inside a repeated hour, the next time by the wall clock may already have been.
        if found.timestamp() > moment:
            yield (moment := found.timestamp())


def next_midnight(zone: tzinfo, moment: float) -> float:
    tomorrow = datetime.fromtimestamp(moment, zone).date() + timedelta(days=1)
    return datetime.combine(tomorrow, time(), zone).timestamp()
