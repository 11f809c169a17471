"""Look up a model's price and context window: in the settings, or else in the data of genai-prices."""

from contextlib import suppress

import genai_prices
from genai_prices.types import PriceCalculation

from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options

_CACHE_WRITE_PREMIUM = 0.25
_UNKNOWN_WINDOW = 128_000
_LARGEST_CONTEXT = 200_000
"""Beyond this, each step is slow and dear, and a handoff serves better than a larger window."""


class Pricing:
    def __init__(self, vendor: str, model: str, base_url: str | None, options: Options) -> None:
        self._vendor, self._model, self._base_url = vendor, model, base_url
        self._own = options.prices.get(f"{vendor}:{model}") or options.prices.get(model)
        listed = self._listed(genai_prices.Usage(input_tokens=1))
        self.known = bool(self._own or listed)
        window = (listed.model.context_window if listed else None) or _UNKNOWN_WINDOW
        self.context_tokens = options.context_tokens or min(window, _LARGEST_CONTEXT)
        if options.budget.usd is not None and not self.known:
            raise InputError(
                f"The price of {vendor}:{model} is not known, so the limit of {options.budget.usd:g} usd "
                f'cannot be kept. Limit tokens instead, or add [prices."{model}"] to nextleg.toml, '
                "with input and output in dollars for a million tokens."
            )

    def priced(self, usage: Usage, cache_writes: int) -> Usage:
        cached = min(usage.cached_tokens, usage.input_tokens)
        written = min(cache_writes, usage.input_tokens - cached)
        if price := self._own:
            fresh = (usage.input_tokens - cached + written * _CACHE_WRITE_PREMIUM) * price.input
            reread = cached * (price.input if price.cached is None else price.cached)
            return usage.but(usd=(fresh + reread + usage.output_tokens * price.output) / 1e6)
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            output_tokens=usage.output_tokens,
        )
        listed = self._listed(counts)
        return usage.but(usd=float(listed.total_price)) if listed else usage

    def _listed(self, counts: genai_prices.Usage) -> PriceCalculation | None:
        if self._base_url:
            with suppress(LookupError):
                return genai_prices.calc_price(counts, self._model, provider_api_url=self._base_url)
        with suppress(LookupError):
            return genai_prices.calc_price(counts, self._model, provider_id=self._vendor)
        return None
