"""The settings that a CI job gives as variables, such as `NEXTLEG_AGENT` and `NEXTLEG_BUDGET__USD`."""

from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from ..contract.budget import Budget
from ..contract.errors import InputError
from ..contract.fields import Text
from ..contract.options import Seat
from .settings_file import explain, given_in


class Variables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NEXTLEG_", env_nested_delimiter="__", env_ignore_empty=True)

    agent: Text | None = None
    agents: dict[Seat, Text] = {}
    budget: Budget = Field(default_factory=Budget)
    sandbox: Literal["auto", "on", "off"] | None = None


def read_variables() -> dict[str, Any]:
    try:
        return given_in(Variables())
    except SettingsError as error:
        raise InputError(
            f"Cannot read NEXTLEG_ variables: {error}. Set one key each, as NEXTLEG_BUDGET__USD."
        ) from None
    except ValidationError as error:
        fault = error.errors()[0]
        variable = "NEXTLEG_" + "__".join(str(step).upper() for step in fault["loc"] if step != "[key]")
        raise InputError(f"{variable}: {explain(fault)}") from None
