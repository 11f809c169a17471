"""Which variables are secrets, and keeping their values out of text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|AUTH|PAT|DSN)S?($|_)", re.I
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")
# Shorter values, such as "1" or "true", would match ordinary text.
_SHORTEST_MASKED = 8


def looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _URL_WITH_PASSWORD.search(value))


@dataclass(frozen=True)
class Secrets:
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By variable name, longest value first, so that one secret inside another is masked whole."""

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Secrets":
        found = [(n, v) for n, v in environment.items() if len(v) >= _SHORTEST_MASKED and looks_secret(n, v)]
        return cls(dict(sorted(found, key=lambda item: -len(item[1]))))

    def mask(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(value, f"[secret:{name}]")
        return text

    def unmask(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(f"[secret:{name}]", value)
        return text
