"""The settings that a CI job gives as variables, such as `NEXTLEG_AGENT` and `NEXTLEG_BUDGET__USD`."""

from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.options import AgentSlot

from .mistakes import explain, sentence
from .settings_file import given_in


class Variables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NEXTLEG_", env_nested_delimiter="__", env_ignore_empty=True)

    agent: Text | None = None
    agents: dict[AgentSlot, Text] = {}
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
        [(place, cause), *_] = explain(error, Variables, EnvSettingsSource(Variables)(), syntax="toml")
        raise InputError(f"NEXTLEG_{'__'.join(map(str, place)).upper()}: {sentence(cause)}") from None
