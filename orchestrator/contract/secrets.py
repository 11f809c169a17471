"""Tell secrets from ordinary settings, and keep their values out of text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from urllib.parse import quote, unquote

_SECRET_NAME = re.compile(
    r"(^|_)(KEY|PASS|CREDENTIAL|CRED|AUTH|AUTHORIZATION|PAT|DSN|COOKIE|WEBHOOK|JWT)S?($|_)"
    r"|(API|ACCESS|PRIVATE)KEY|(TOKEN|SECRET)S?($|_)|PASS(WORD|WD|PHRASE)|_PWD$",
    re.I,
)
URL_LOGIN = re.compile(r"://(?P<user>[^/\s:@]*):(?P<password>[^/\s@]+)@")
KNOWN_TOKEN = re.compile(r"\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{20,}")
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?=-----END|\Z)", re.S)
# Such a setting says where a secret is, whose it is or how to use it. Its value turns up in ordinary text.
_ABOUT_A_SECRET = re.compile(
    r"""_(FILE|PATH|DIR|SOCK|TYPE|METHOD|MODE|PROVIDER|BACKEND|ALGORITHM|NAME|USER|USERNAME|EMAIL|ARN|REGION|HOST
         |DOMAIN|ISSUER|AUDIENCE|PREFIX|SCOPE|VERSION|TTL|EXPIRY|SHA\d*|HASH|COMMIT|REVISION)S?$
      | (?<!ACCESS_KEY)(?<!VAULT_SECRET)_ID$ | ^GIT_CONFIG_KEY_
      | (^|_)(PUBLIC|PUBLISHABLE|SORT|CACHE|PRIMARY|PARTITION|FOREIGN|ISSUE|PROJECT)_KEY$""",
    re.I | re.X,
)
_PLACEHOLDER = re.compile(
    r"""password|postgres | (your|my)[-_ ][a-z_ -]*(key|token|secret|password|here) | (change|replace)[-_ ]?(me|this)
      | (\w+[-_])?[x*.]+ | <.*> | \$\{.*\} | \$\(.*\) | (?-i:\$[A-Z_]+) | \{\{.*\}\}""",
    re.I | re.X,
)
_ORDINARY = re.compile(
    r"""(?!.*(?i:[b-df-hj-np-tv-xz]{5})) ([A-Z]?[a-z]{1,14}|[A-Z]{1,14})   # a word that can be pronounced
      | [\d.]{1,12} | [A-Z]{2,10}-\d{1,6}                                  # a number, or a ticket
      | (~|\.\.?|/[a-z]+|/Users)/\S+ | [\w./-]+\.(json|pem|key|p12|crt|txt|ya?ml|toml)   # a path
      | https?://[\w.:-]+(/[a-z._-]*\d?)*                                  # an address that holds no token""",
    re.X,
)
# `SECRET_STORE=aws-parameter-store` is a setting, while `STORE_SECRET=correct-horse-battery` is a secret.
_NAMES_THE_SECRET = re.compile(r"PASS|(KEY|TOKEN|SECRET|CREDENTIAL|CRED|AUTH|PAT|PWD|JWT|COOKIE)S?(_?\d+)?$", re.I)
_PHRASE = re.compile(r"[A-Za-z][a-z]*([-_. ][A-Za-z][a-z]*)+")
# Shorter values, such as "1" or "true", would match ordinary text.
_SHORTEST = 8


@lru_cache(maxsize=1024)
def looks_secret(name: str, value: str) -> bool:
    """Whether a variable may be a secret or lead to one. That is enough to keep it from commands."""
    return bool(
        _SECRET_NAME.search(name) or URL_LOGIN.search(value) or KNOWN_TOKEN.match(value) or PRIVATE_KEY.match(value)
    )


def is_secret(name: str, value: str) -> bool:
    """Whether a value must stay out of text. A word, name, path or placeholder is no secret, whatever holds it."""
    if login := URL_LOGIN.search(value):
        return login["password"] != login["user"] and not _PLACEHOLDER.fullmatch(login["password"])
    is_setting = _ABOUT_A_SECRET.search(name) or (_PHRASE.fullmatch(value) and not _NAMES_THE_SECRET.search(name))
    is_named_so = _SECRET_NAME.search(name) and not is_setting
    return bool(is_named_so or KNOWN_TOKEN.match(value) or PRIVATE_KEY.match(value)) and not _is_ordinary(value)


def _is_ordinary(value: str) -> bool:
    return len(value) < _SHORTEST or bool(_PLACEHOLDER.fullmatch(value) or _ORDINARY.fullmatch(value))


def mark(name: str) -> str:
    """What stands in a text where the secret of this name was."""
    return f"[secret:{name}]"


@dataclass
class Secrets:
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By name, longest value first, so that one secret inside another is masked whole."""

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Secrets":
        secrets = cls()
        secrets.add((name, value.strip()) for name, value in environment.items() if is_secret(name, value.strip()))
        return secrets

    def add(self, found: Iterable[tuple[str, str]]) -> None:
        """Learn more secrets, each a name and a value. A second value of one name becomes `NAME.2`."""
        values, known = dict(self.values), set(self.values.values())
        for name, value in found:
            for label, form in _forms(name, value):
                if form not in known:
                    labels = (label if number == 1 else f"{label}.{number}" for number in count(1))
                    values[next(free for free in labels if free not in values)] = form
                    known.add(form)
        # Replaced and not changed, since other threads read it.
        self.values = dict(sorted(values.items(), key=lambda item: -len(item[1])))

    def mask(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(value, mark(name))
        return text

    def mask_bytes(self, content: bytes) -> bytes:
        return self.mask(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def unmask(self, text: str) -> str:
        for name, value in self.values.items():
            text = text.replace(mark(name), value)
        return text


def _forms(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The ways in which programs print a value or a part of it, each with a name."""
    yield name, value
    yield f"{name}.json", json.dumps(value)[1:-1]
    yield f"{name}.url", quote(value, safe="", errors="surrogateescape")
    login = URL_LOGIN.search(value)
    passwords = [login["password"], unquote(login["password"])] if login else []
    yield from ((f"{name}.password", password) for password in passwords if not _is_ordinary(password))
    # The token after `Bearer`, or the lines of a key, which may be printed indented or one at a time.
    yield from ((f"{name}.part", part) for part in re.findall(r"(?<=\s)[\w+/=.-]{20,}", value) if "-----" not in part)
