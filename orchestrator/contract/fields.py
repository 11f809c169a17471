"""Field types that take values as people write them."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


Many = Annotated[list[T], BeforeValidator(_as_list)]
"""A list, for which one value stands for a list of one."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_as_text)]
Seconds = Annotated[float, Field(gt=0)]
Minutes = Annotated[float, Field(gt=0)]
Dollars = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(gt=0)]
