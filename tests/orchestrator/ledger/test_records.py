"""A record's key and topic are templates, which no type checker reads."""

import pkgutil
from importlib import import_module
from string import Formatter

from nextleg.orchestrator import ledger
from nextleg.orchestrator.ledger.ledger import _KINDS


def test_every_template_names_only_fields_of_its_record():
    for module in pkgutil.iter_modules(ledger.__path__, f"{ledger.__name__}."):
        import_module(module.name)
    for kind, record in _KINDS.items():
        names = {name for _, name, _, _ in Formatter().parse(record.key_template + record.topic_template) if name}
        assert {name.partition(".")[0] for name in names} <= record.model_fields.keys(), kind
