"""The typed keywords, the options that a run accepts and the command line's flags are one set."""

from dataclasses import fields

import nextleg
from nextleg.orchestrator.cli.flags import RunFlags
from nextleg.orchestrator.contract.options import AGENT_SLOTS, Options


def test_every_option_is_a_typed_keyword():
    accepted = {"agent", *AGENT_SLOTS, *nextleg.Budget.model_fields, *Options.model_fields}
    assert set(nextleg.RunKeywords.__annotations__) == accepted >= {field.name for field in fields(RunFlags)}
