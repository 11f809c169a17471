"""Field types that take values as people write them."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints

from . import units

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    if value is None or value == "":
        return []
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _amount(parse: Callable[[str], float]) -> BeforeValidator:
    def read(value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"{str(value).lower()} is not a number; write the amount")
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(read)


Many = Annotated[list[T], BeforeValidator(_as_list)]
"""A list, for which one value stands for a list of one."""

Section = Annotated[T, BeforeValidator(lambda value: {} if value in (None, "") else value)]
"""A group of keys that may be left empty."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_as_text)]
Seconds = Annotated[float, Field(gt=0), _amount(partial(units.duration, unit="seconds"))]
Minutes = Annotated[float, Field(gt=0), _amount(partial(units.duration, unit="minutes"))]
Dollars = Annotated[float, Field(gt=0), _amount(units.dollars)]
Count = Annotated[int, Field(gt=0, lt=2**63), _amount(units.count)]
Figure = Annotated[float, _amount(units.figure)]
