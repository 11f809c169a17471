"""The base of every typed value."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Immutable, and built on first use so that commands start quickly."""

    model_config = ConfigDict(frozen=True, defer_build=True, use_attribute_docstrings=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Strict(Model):
    """For what people write, where an unknown key is a typo."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
