"""Every decision of a cycle: from the situation that a step finds, to what is done about it."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import AfterValidator

# The first route holds, unless `routes:` in the loop file chooses another.
ROUTER = {
    "passed": ("write-back", "ask"),  # A step has passed its checks.
    "failed": ("repair", "block", "skip", "end"),
    "stuck": ("block", "skip", "end"),  # It has failed again and again.
    "input-missing": ("wait", "write-back"),  # What a step waits for has not arrived.
    "overdue": ("block", "wait", "ask", "write-back", "end"),  # A wait has run out.
    "outward": ("ask", "act"),  # An action would publish, send, delete or reassign.
    "unverified": ("block", "skip", "end"),  # An action has failed, or its checks have.
    "unknown": ("ask", "block", "skip"),  # Nothing shows whether an action has taken place.
    "rejected": ("end", "repair", "skip"),  # A person has said no.
}

# What a yes leads to, by the situation that was asked about.
APPROVED: dict[str, Literal["write-back", "act"]] = {
    "passed": "write-back",
    "overdue": "write-back",
    "outward": "act",
    "unknown": "act",
}


def route_for(situation: str, *overrides: Mapping[str, str]) -> str:
    """Return the route for a situation. `overrides` come most specific first."""
    return next((table[situation] for table in overrides if situation in table), ROUTER[situation][0])


def _tidy(word: str) -> str:
    return re.sub(r"[\s_]+", "-", normalize("NFKC", word).lower().strip(" ."))


def _allowed(written: dict[str, str]) -> dict[str, str]:
    table = {_tidy(situation): _tidy(route) for situation, route in written.items()}
    for situation, route in table.items():
        if situation not in ROUTER:
            raise ValueError(f"{situation!r} is no situation; use one of: {', '.join(ROUTER)}")
        if route not in (allowed := ROUTER[situation]):
            raise ValueError(f"`{situation}` cannot lead to {route!r}; use one of: {', '.join(allowed)}")
    return table


Routes = Annotated[dict[str, str], AfterValidator(_allowed)]
