"""Parses shell text far enough to tell which programs it starts, and on what."""

import re
import shlex
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<open>[$<]\(|\()
      | (?P<redirect>\d*[<>]+&?)
      | (?P<end>&&|\|\||[;&|)\n`])
      | (?P<word>(?:\\.|'[^']*'|"(?:\$\([^()]*\)|\\.|[^"\\])*"|\$(?!\()|[^\s'"\\;&|()<>`$])+)""",
    re.X | re.S,
)
_SUBSTITUTION = re.compile(r"\$\(((?:[^()]|\([^()]*\))*)\)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "}", "fi", "done"}
_WRAPPERS = {"env", "exec", "time", "timeout", "nice", "command", "xvfb-run", "npx", "bunx", "uvx", "cross-env"}
_RUNS_NEXT = {"uv", "poetry", "pipenv", "pdm", "hatch", "pixi", "rye", "bundle"}
_TAKES_VALUE = {"--with", "--extra", "--group", "--python", "--package", "--project", "-p", "-u"}
_ONLY_SHOWS = {"tee", "tail", "head", "cat"}


@dataclass
class SimpleCommand:
    """One simple command, without assignments and wrappers such as `timeout 10` or `uv run`."""

    words: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """Files read with `<`."""
    captured: bool = False
    """Something else judges what it prints."""

    @property
    def program(self) -> str:
        return self.words[0].rsplit("/", 1)[-1] if self.words else ""


def parse_commands(text: str) -> list[SimpleCommand]:
    """The commands in `text`, in order. Never fails: what cannot be read is passed over."""
    commands: list[SimpleCommand] = []
    stack, redirect, feeding = [SimpleCommand()], "", None
    for token in _TOKEN.finditer(text.replace("\\\n", " ") + "\n"):
        kind, raw, call = token.lastgroup, token.group(), stack[-1]
        if kind == "word":
            if not raw.startswith("'"):
                commands += [
                    SimpleCommand(c.words, c.inputs, True)
                    for inner in _SUBSTITUTION.findall(raw)
                    for c in parse_commands(inner)
                ]
            _add_word(call, redirect, _unquoted(raw))
        elif kind == "open":
            stack.append(SimpleCommand(captured=raw != "("))
        elif kind == "end":
            call.words = _unwrapped(call.words)
            if feeding and call.program not in _ONLY_SHOWS:
                feeding.captured = True
            call.captured |= raw == "`"
            feeding = call if raw == "|" else None
            commands += [call] if call.words else []
            stack[-1:] = [] if raw == ")" and len(stack) > 1 else [SimpleCommand()]
        redirect = raw if kind == "redirect" else ""
    return commands


def _add_word(call: SimpleCommand, redirect: str, word: str) -> None:
    if not redirect:
        call.words.append(word)
    elif redirect == "<":
        call.inputs.append(word)
    elif redirect in (">", ">>", "1>") and not word.startswith("/dev/"):
        call.captured = True


def _unquoted(raw: str) -> str:
    try:
        return "".join(shlex.split(raw))
    except ValueError:
        return raw


def _unwrapped(words: list[str]) -> list[str]:
    wrapped = False
    while words:
        first = words[0].rsplit("/", 1)[-1]
        if first in _RUNS_NEXT and words[1:2] in (["run"], ["exec"]):
            words, wrapped = words[2:], True
        elif wrapped and re.match(r"-|[\d.]+[smh]?$", words[0]):
            words = words[2 if words[0] in _TAKES_VALUE else 1 :]
        elif first in _KEYWORDS or first in _WRAPPERS or _ASSIGNMENT.match(words[0]):
            words, wrapped = words[1:], wrapped or first in _WRAPPERS
        else:
            break
    return words
