"""Every decision of a cycle: from the situation that a step finds, to what is done about it."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple
from unicodedata import normalize

from pydantic import AfterValidator


class RouteRule(NamedTuple):
    when: str
    routes: tuple[str, ...]
    """The first holds, unless `routes:` in the loop file chooses another."""


ROUTER = {
    "passed": RouteRule("a step has passed its checks", ("write-back", "ask")),
    "failed": RouteRule("a step has failed", ("repair", "block", "skip", "end")),
    "stuck": RouteRule("a step has failed again and again", ("block", "skip", "end")),
    "input-missing": RouteRule("what a step waits for has not arrived", ("wait", "write-back")),
    "overdue": RouteRule("a wait has run out", ("block", "wait", "ask", "write-back", "end")),
    "outward": RouteRule("an action would publish, send, delete or reassign", ("ask", "act")),
    "unverified": RouteRule("an action has failed, or its checks have", ("block", "skip", "end")),
    "unknown": RouteRule("nothing shows whether an action has taken place", ("ask", "block", "skip")),
    "rejected": RouteRule("a person has said no", ("end", "repair", "skip")),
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
    return next((table[situation] for table in overrides if situation in table), ROUTER[situation].routes[0])


def _tidy(word: str) -> str:
    return re.sub(r"[\s_]+", "-", normalize("NFKC", word).lower().strip(" ."))


def _allowed(written: dict[str, str]) -> dict[str, str]:
    table = {_tidy(situation): _tidy(route) for situation, route in written.items()}
    for situation, route in table.items():
        if situation not in ROUTER:
            raise ValueError(f"{situation!r} is no situation; use one of: {', '.join(ROUTER)}")
        if route not in (allowed := ROUTER[situation].routes):
            raise ValueError(f"`{situation}` cannot lead to {route!r}; use one of: {', '.join(allowed)}")
    return table


Routes = Annotated[dict[str, str], AfterValidator(_allowed)]
