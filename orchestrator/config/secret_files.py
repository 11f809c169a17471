"""Find the secrets in a file of settings or keys, whatever its format."""

import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from dotenv.parser import parse_stream
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextleg.orchestrator.contract.secrets import KNOWN_TOKEN, PRIVATE_KEY, URL_LOGIN, is_secret

_PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    **dict.fromkeys((".yaml", ".yml"), lambda text: list(YAML(typ="base").load_all(text))),
}
# A longer file is data. The parsers would be slow on it, so only the patterns read it.
_LONGEST_SETTINGS = 100_000
_CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".rb", ".php", ".go", ".java", ".kt", ".swift")
# These read what no parser does: INI, .npmrc, .netrc, XML, code, comments, and the parts of a connection string.
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,80})"
_QUOTED = re.compile(_NAME + r"""["'\]]*[ \t]*(?:=>|[=:,])[ \t]*(["'])(?P<value>[^\n]{1,1000}?)\2""")
_BARE = re.compile(_NAME + r"""(?:[ \t]*[=:][ \t]*|>|(?<=password)[ \t]+)(?=(?P<value>[^\s"'<;,&]{1,1000}))""")
_PGPASS = re.compile(r"^(?:[^:\n]*:){4}(.+)$", re.M)
_RANDOM = re.compile(r"(?=[a-z]{0,15}\d)(?=\d{0,15}[a-z])[a-z\d]{16}", re.I)


def secrets_in(path: PurePath, text: str) -> Iterator[tuple[str, str]]:
    """Each secret, with the name of the setting or the file that holds it."""
    for name, value in _variables(path, text):
        # A long random value is a key even where its name does not say so, as in `STRIPE=...`.
        is_random = _RANDOM.search(value) and re.fullmatch(r"[\w+/=.-]+", value)
        if is_secret("SECRET_" * bool(is_random) + _as_variable(name), value):
            yield name, value
    for name, value in _settings(path, text):
        # In a data file, a plain `key` is mostly a label.
        is_label = name.rpartition(".")[2] == "key" and not _RANDOM.search(value)
        if is_secret(_as_variable(name), value) and not is_label:
            yield name, value
    yield from ((path.name, key[0].strip()) for key in PRIVATE_KEY.finditer(text))
    yield from ((path.name, token[0]) for token in KNOWN_TOKEN.finditer(text))


def _as_variable(name: str) -> str:
    """`clientSecret`, `client-secret` and `client.secret` are all judged as `client_secret`."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W+", "_", name)


def _variables(path: PurePath, text: str) -> Iterator[tuple[str, str]]:
    """The lines of a `.env` or INI file, or the one value that is all of a file."""
    if len(text) > _LONGEST_SETTINGS:
        return
    if re.fullmatch(r"[^\s=]+=*", text.strip()):
        yield str(path).removesuffix(path.suffix), text.strip()
    elif path.suffix not in (*_PARSERS, *_CODE):
        lines = parse_stream(io.StringIO(text))
        yield from ((line.key, line.value.strip()) for line in lines if line.key and line.value)


def _settings(path: PurePath, text: str) -> Iterator[tuple[str, str]]:
    """Names and values. The readings overlap, since a shell and a library may take one line differently."""
    if (parse := _PARSERS.get(path.suffix)) and len(text) <= _LONGEST_SETTINGS:
        with suppress(ValueError, YAMLError, RecursionError):
            yield from _leaves("", parse(text))
    if path.name.endswith("pgpass"):
        yield from (("password", password) for password in _PGPASS.findall(text))
    for pattern in (_QUOTED,) if path.suffix in _CODE else (_QUOTED, _BARE):
        yield from ((found["name"], found["value"]) for found in pattern.finditer(text))
    yield from (("password", login["password"]) for login in URL_LOGIN.finditer(text))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text in a document, named by its last two keys, so that `tokens: {github: ...}` counts."""
    if isinstance(value, str):
        yield name, value.strip()
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name.rpartition('.')[2]}.{key}".lstrip("."), item)
