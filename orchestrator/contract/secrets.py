"""Which variables are secrets, and keeping their values out of text."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import quote

_SECRET_NAME = re.compile(
    r"(^|_)(KEY|PASS|CREDENTIAL|CRED|AUTH|AUTHORIZATION|PAT|DSN|COOKIE|WEBHOOK|JWT)S?($|_)"
    r"|(API|ACCESS|PRIVATE)KEY|(TOKEN|SECRET)S?($|_)|PASS(WORD|WD|PHRASE)|_PWD$",
    re.I,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_KNOWN_SHAPE = re.compile(r"\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{20}|-----BEGIN [A-Z ]*PRIVATE KEY")
# Such a variable says where a secret is, or how to use one. Its value turns up in ordinary text.
_ABOUT_A_SECRET = re.compile(r"_(FILE|PATH|DIR|SOCK|TYPE|METHOD|PROVIDER|BACKEND)$|^GIT_CONFIG_KEY_", re.I)
_PLACEHOLDERS = {"password", "postgres", "changeme", "disabled", "required", "localhost", "development"}
# Shorter values, such as "1" or "true", would match ordinary text.
_SHORTEST_MASKED = 8


@lru_cache(maxsize=1024)
def looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _URL_PASSWORD.search(value) or _KNOWN_SHAPE.match(value))


@dataclass(frozen=True)
class Secrets:
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By variable name, longest value first, so that one secret inside another is masked whole."""

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Secrets":
        names: dict[str, str] = {}
        for name, value in environment.items():
            if looks_secret(name, value) and not _ABOUT_A_SECRET.search(name):
                for suffix, form in _forms(value.strip()):
                    if len(form) >= _SHORTEST_MASKED and form.lower() not in _PLACEHOLDERS:
                        names.setdefault(form, name + suffix)
        return cls({names[form]: form for form in sorted(names, key=len, reverse=True)})

    def mask(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(value, f"[secret:{name}]")
        return text

    def unmask(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(f"[secret:{name}]", value)
        return text


def _forms(value: str) -> Iterator[tuple[str, str]]:
    """The ways in which programs print a value, each with a suffix for its name."""
    yield "", value
    yield ".json", json.dumps(value)[1:-1]
    yield ".url", quote(value, safe="", errors="surrogateescape")
    if found := _URL_PASSWORD.search(value):
        yield ".password", found[1]
