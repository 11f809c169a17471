"""What a run may spend, and what it has spent."""

from typing import Any, Self

from pydantic import model_validator

from .fields import Count, Dollars, Minutes
from .model import Model, Strict


class Budget(Strict):
    """Totals for a run. A limit that is left out takes its default."""

    rounds: Count | None = None
    """Generator calls, each with the judging of its work."""
    minutes: Minutes | None = None
    """A number, or a time such as 2h. Waiting is not counted."""
    usd: Dollars | None = None
    """US dollars, such as 5 or $5."""
    tokens: Count | None = None
    """Input and output together, such as 200k or 2M. The default counts only calls that have no price."""

    def over(self, other: "Budget") -> "Budget":
        return other.but(**self.model_dump(exclude_none=True))

    def limits(self) -> "Limits":
        return Limits(**self.model_dump(exclude_none=True))


class Limits(Model):
    """A budget with every limit filled in."""

    rounds: int = 40
    minutes: float = 480
    usd: float = 50
    tokens: int = 50_000_000

    @property
    def caps_all_tokens(self) -> bool:
        """Whether someone set `tokens`. The default only stands in for the money limit, where calls have no price."""
        return "tokens" in self.model_fields_set


class Usage(Model):
    """What one call, or one step of it, used."""

    input_tokens: int = 0
    """All input, cached or not."""
    output_tokens: int = 0
    """All output, reasoning included."""
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    usd: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        counts = {name: value + getattr(other, name) for name, value in self if name != "usd"}
        return Usage(**counts, usd=add_prices(self.usd, other.usd))


class Totals(Model):
    """What any number of calls used, some of which may have no price."""

    calls: int = 0
    tokens: int = 0
    usd: float | None = None
    """The sum of the known prices, or None when none is known."""
    seconds: float = 0
    unpriced_tokens: int = 0
    """Those of `tokens` that calls without a price have used."""
    unpriced_calls: int = 0
    """Finished calls without a price, whether or not they reported tokens."""

    @model_validator(mode="before")
    @classmethod
    def _without_a_price(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values | {"unpriced_tokens": values.get("tokens", 0)} if values.get("usd") is None else values

    @classmethod
    def of(cls, usage: Usage) -> Self:
        return cls(tokens=usage.tokens, usd=usage.usd)

    def __add__(self, other: "Totals") -> Self:
        counts = {name: value + getattr(other, name) for name, value in self.model_dump(exclude={"usd"}).items()}
        return type(self)(**counts, usd=add_prices(self.usd, other.usd))

    def __sub__(self, other: "Totals") -> Self:
        return self + other.but(**{name: -value for name, value in other.model_dump(exclude_none=True).items()})

    @property
    def is_partly_priced(self) -> bool:
        return self.usd is not None and bool(self.unpriced_tokens or self.unpriced_calls)

    @property
    def cost(self) -> str:
        """The money as people read it, such as `at least $1.20`. Empty when no price is known."""
        return "" if self.usd is None else f"{'at least ' if self.is_partly_priced else ''}${self.usd:,.2f}"

    def limited_tokens(self, limits: Limits) -> int:
        """Return the tokens that count against `limits.tokens`."""
        return self.tokens if limits.caps_all_tokens else self.unpriced_tokens

    def token_use(self, limits: Limits, of: str = " of ") -> str:
        """Return the tokens as people read them, with their limit as far as it applies."""
        limited = self.limited_tokens(limits)
        share = f"{limited:,}{of}{limits.tokens:,}"
        if limited == self.tokens:
            return f"{share} tokens"
        return f"{self.tokens:,} tokens" + (f" ({share} without a price)" if limited else "")


def add_prices(*prices: float | None) -> float | None:
    """The sum of the known prices, or None when none is known."""
    known = [price for price in prices if price is not None]
    return round(sum(known), 8) if known else None
