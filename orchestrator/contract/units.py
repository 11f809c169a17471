"""Numbers with their units, as people write them. Each function raises a ValueError that says how to write it."""

import re
import unicodedata
from decimal import Decimal

_NUMBER = r"[-+]?(?:\d[\d.,_' ]*\d|\d\.?|\.\d+)(?:e[-+]?\d{1,3})?"
_SCALES = {"": 1, "k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6, "b": 10**9, "billion": 10**9}
_SECONDS_IN = {
    **dict.fromkeys(["ms"], Decimal("0.001")),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], Decimal(1)),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], Decimal(60)),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], Decimal(3600)),
    **dict.fromkeys(["d", "day", "days"], Decimal(86400)),
    **dict.fromkeys(["w", "week", "weeks"], Decimal(604800)),
}
_LONGEST = 60


def duration(text: str, unit: str) -> float:
    """Parse a length of time into `unit`, which is also what a bare number means."""
    tidy = _tidy(text)
    if re.fullmatch(_NUMBER, tidy):
        return float(_number(tidy))
    if clock := re.fullmatch(r"(\d+):(\d\d)", tidy):
        large, small = int(clock[1]), int(clock[2])
        raise ValueError(f"{text!r} could be hours or minutes; write {large}h{small}m or {large}m{small}s")
    tidy = re.sub(r"^(\d+):(\d\d):(\d\d)$", r"\1h\2m\3s", tidy).removeprefix("pt")
    part = r"(\d+(?:[.,]\d+)?|\.\d+) ?([a-z]+)(?:,? and |,? )?"
    parts = re.findall(part, tidy)
    if not re.fullmatch(f"(?:{part})+", tidy) or any(name not in _SECONDS_IN for _, name in parts):
        raise ValueError(f"{text!r} is not a length of time; write a number of {unit}, or 45s, 90m, 1h30m or 2d")
    return float(sum(_number(amount) * _SECONDS_IN[name] for amount, name in parts) / _SECONDS_IN[unit])


def dollars(text: str) -> float:
    found = re.fullmatch(rf"(?:us ?\$|\$|usd)? ?({_NUMBER}) ?(k?) ?(?:\$|usd|dollars?)?", _tidy(text))
    if not found:
        raise ValueError(f"{text!r} is not an amount of US dollars; write it like 5, $5 or $0.50")
    return float(_number(found[1]) * _SCALES[found[2]])


def count(text: str) -> int:
    found = re.fullmatch(rf"({_NUMBER}) ?({'|'.join(_SCALES)})(?: ?(?:token|round|line|file)s?)?", _tidy(text))
    if found and not found[2] and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", found[1]):
        whole = found[1].replace(".", "")
        raise ValueError(f"{text!r} could mean {whole} or {float(found[1]):g}; write it without the point")
    if not found or (amount := _number(found[1]) * _SCALES[found[2]]) != int(amount):
        raise ValueError(f"{text!r} is not a whole number; write it like 20, 200k, 2M or 1,000,000")
    return int(amount)


def figure(text: str) -> float:
    """A bound on what a command prints. It has no unit, since only the command knows which is meant."""
    tidy = _tidy(text)
    if share := re.fullmatch(rf"({_NUMBER}) ?%", tidy):
        percent = _number(share[1])
        raise ValueError(f"{text!r} could mean {percent} or {percent / 100}; write the number as the check prints it")
    if not re.fullmatch(_NUMBER, tidy):
        raise ValueError(f"{text!r} is not a number; write it as the check prints it, with no unit")
    return float(_number(tidy))


def _tidy(text: str) -> str:
    if len(text) > _LONGEST:
        raise ValueError("this is too long for a number; write only the amount and its unit")
    return " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'").lower().split())


def _number(text: str) -> Decimal:
    digits = text.replace("_", "")
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", digits):
        return Decimal(digits)
    # Groups of three, or of two as in India, and then perhaps a fraction after another sign.
    if grouped := re.fullmatch(r"([-+]?[1-9]\d{0,2}([,.' ])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?", digits):
        return Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    if re.fullmatch(r"[-+]?\d+,\d+", digits):
        return Decimal(digits.replace(",", "."))
    raise ValueError(f"{text!r} is not a clear number; write it like 1234.5")
