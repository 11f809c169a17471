"""What a run may spend, and what it has spent."""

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
    """Input and output together, such as 200k or 2M."""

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


def add_prices(*prices: float | None) -> float | None:
    """The sum of the known prices, or None when none is known."""
    known = [price for price in prices if price is not None]
    return round(sum(known), 8) if known else None
