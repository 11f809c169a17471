"""Follows a command through shell scripts, make targets and npm scripts, to the programs and files that it uses."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

from .conventions import INSPECTORS, LINTERS, RUNNERS, SOURCE, is_manifest, is_shell, named_as_test_script
from .manifests import package_scripts
from .shell_parser import SimpleCommand, parse_commands

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_PACKAGE_MANAGERS = {"npm", "yarn", "pnpm", "bun"}
_WORKSPACE_TOOLS = {"turbo", "lerna", "nx"}
_PLACE_OPTIONS = ("--prefix", "-C", "--dir", "--cwd", "-w", "--workspace")
_IN_WORKSPACES = re.compile(r"-r|-F|-ws|--ws|--recursive|--filter(=.*)?|-w|(--)?workspaces?(=.*)?")
_RUNS_OTHERS = {"find": {"-exec", "-execdir"}, "git": {"bisect", "foreach"}, "awk": {"-f"}, "sed": {"-f"}, "jq": {"-f"}}
_SHELLS = {"sh", "bash", "zsh", "dash"}
_PYTHON = re.compile(r"(python|pypy)[\d.]*$")
_RULE = re.compile(r"^([^\t#:=\n][^:=\n]*)::?(?!=)([^\n;]*)(?:;(.*))?((?:\n(?:\t.*|#.*|if.*|else.*|endif|))*)$", re.M)
_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?+]*= *(.*)$", re.M)
_PRELOADS = {"-r", "--require", "--import", "--loader", "-W", "-X"}


class Source(Protocol):
    def text(self, path: str) -> str | None:
        """A file's content, or None if there is no such file."""

    def has(self, path: str) -> bool:
        """Whether there is such a file or folder."""

    def glob(self, pattern: str) -> list[str]:
        """The files that fit."""


@dataclass
class CommandGraph:
    """Everything that one command uses, as far as can be told without running it."""

    programs: list[str] = field(default_factory=list)
    """By base name. A module run with `python -m` counts as a program."""
    executed: dict[str, bool] = field(default_factory=dict)
    """The project's files that are run, each with whether something else judges what it prints."""
    sourced: set[str] = field(default_factory=set)
    given: dict[str, set[str]] = field(default_factory=dict)
    """The paths among the arguments, whether they exist or not, each with the programs that got it."""
    makefiles: set[str] = field(default_factory=set)
    """With every name that would take their place, or make a target look up to date."""
    npm_scripts: dict[str, set[str]] = field(default_factory=dict)
    """By package.json. Includes the `pre` and `post` scripts that could be added."""
    workspace_roots: set[str] = field(default_factory=set)
    """Each package.json whose list of workspaces decides what runs."""
    lacks_target: bool = False
    is_partial: bool = False
    """Something is run that could not be followed."""
    text: str = ""
    """Every command line on the way."""

    @property
    def runners(self) -> frozenset[str]:
        return RUNNERS.intersection(self.programs)

    @property
    def runs_code(self) -> bool:
        """False only where every step was followed, and is known to do no more than look at files."""
        only_look = INSPECTORS | LINTERS | _PACKAGE_MANAGERS | {"make"}
        return self.is_partial or self.lacks_target or not only_look.issuperset(self.programs)


def follow_command(command: str, source: Source) -> CommandGraph:
    walk = _Walk(source)
    walk.lines(command, "")
    return walk.graph


class _Walk:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.graph = CommandGraph()
        self._seen: set[tuple[str, str]] = set()

    def lines(self, text: str, folder: str, beside: str = "") -> None:
        """Follow each command in `text`. `beside` is the folder of the script that holds the text."""
        self.graph.is_partial |= len(self._seen) > 200
        if (text, folder) in self._seen or len(self._seen) > 200:
            return
        self._seen.add((text, folder))
        self.graph.text += f"{text}\n"
        for call in parse_commands(text):
            if call.program == "cd":
                folder = next((path for word in call.words[1:2] if self.source.has(path := _join(folder, word))), "")
            else:
                self._call(call, folder, beside)

    def _path(self, word: str, folder: str, beside: str) -> str:
        """Resolve a word to a path. `$DIR/lib.sh` is looked for beside the script too."""
        bare = re.sub(r"^.*(\$\w+|[)}])/|^/(?=[^/]+$)", "", word.split("::")[0])
        places = [_join(place, bare) for place in (folder, beside, "")]
        return next(filter(self.source.has, places), places[0])

    def _call(self, call: SimpleCommand, folder: str, beside: str) -> None:
        program, arguments = call.program, call.words[1:]
        own = self._path(call.words[0], folder, beside)
        script = own if "/" in call.words[0] and not re.search(r"^/|\.?venv/|node_modules/", own) else None
        if _PYTHON.match(program) or program.startswith("$") or program in ("coverage", "c8", "nyc"):
            program, script, arguments = self._python(program, arguments, folder)
        if program in _SHELLS and len(arguments) > 1 and re.fullmatch(r"-\w*c", arguments[0]):
            return self.lines(arguments[1], folder, beside)
        if program == "node" and "--test" in arguments:
            program = "node --test"
        self.graph.programs.append(program)
        if program == "make":
            return self._make(arguments, folder)
        if program in _PACKAGE_MANAGERS | _WORKSPACE_TOOLS:
            return self._npm(program, arguments, folder)
        self._note_hidden_steps(program, arguments, folder)
        values = [word.split("=", 1)[-1] for word in [*arguments, *call.inputs] if "=" in word or word[:1] != "-"]
        paths = [self._path(word, folder, beside) for word in values if word and not re.search(r"[\n()]", word[-1:])]
        if program in ("source", "."):
            self.graph.sourced.update(paths[:1])
        if not script and program not in INSPECTORS | LINTERS | RUNNERS:
            preloaded = {self._path(b, folder, "") for a, b in pairwise(arguments) if a in _PRELOADS}
            runnable = (path for path in paths if path.endswith(SOURCE) or program in _SHELLS)
            script = next((path for path in runnable if path not in preloaded), None)
        for path in paths:
            for name in (path, path.replace(".", "/") + ".py") if program == "unittest" else (path,):
                self.graph.given.setdefault(name, set()).add(program)
        if script:
            self.graph.executed[script] = call.captured and self.graph.executed.get(script, True)
            if is_shell(script, text := self.source.text(script) or "") or program in (*_SHELLS, "source", "."):
                self.lines(text, folder, posixpath.dirname(script))
            else:
                self.graph.is_partial = True
        return None

    def _note_hidden_steps(self, program: str, arguments: list[str], folder: str) -> None:
        """Note a program that runs others: `find -exec`, `awk -f`, or `just test` with its justfile."""
        self.graph.is_partial |= bool({*arguments} & _RUNS_OTHERS.get(program, set()))
        if (
            program.isalpha()
            and not is_manifest(f"{program.title()}file")
            and all(map(named_as_test_script, arguments[:1]))
        ):
            names = [f"{stem}file{end}" for stem in (program, program.title()) for end in ("", ".yml", ".yaml")]
            self.graph.makefiles.update(filter(self.source.has, (_join(folder, name) for name in names)))

    def _python(self, program: str, arguments: list[str], folder: str) -> tuple[str, str | None, list[str]]:
        """The program that an interpreter or a coverage tool runs, its file, and its arguments."""
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            if word == "-m" and rest:
                module = _join(folder, rest[0].replace(".", "/"))
                if rest[0] == "coverage":
                    return self._python("coverage", rest[1:], folder)
                files = () if rest[0] in RUNNERS | LINTERS else (f"{module}.py", f"{module}/__main__.py")
                return rest[0], next(filter(self.source.has, files), None), rest[1:]
            if word in RUNNERS or word == "node":
                return word, None, rest
            if word == "-c" or word.endswith(SOURCE):
                return program, None, arguments if word != "-c" else rest[1:]
        return program, None, arguments

    def _make(self, arguments: list[str], folder: str) -> None:
        options = dict(pairwise(arguments))
        folder = _join(folder, options.get("-C", ""))
        names = [_join(folder, name) for name in ([options["-f"]] if "-f" in options else MAKEFILES)]
        text = next(filter(None, map(self.source.text, names)), "").replace("\r", "").replace("\\\n", " ")
        for line in re.findall(r"^-?s?include (.*)", text, re.M):
            names += (included := [_join(folder, name) for name in line.split()])
            text += "".join(f"\n{self.source.text(name) or ''}" for name in included)
        variables = {"MAKE": "make", **dict(_VARIABLE.findall(text))}
        for _ in range(3):
            text = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda use: variables.get(use[1], f"${use[1]}")[:2000], text)
        rules: dict[str, tuple[list[str], str]] = {}
        for heads, needs, inline, recipe in _RULE.findall(text):
            for head in heads.split():
                known = rules.get(head, ([], ""))
                rules[head] = (known[0] + needs.split(), known[1] + inline + recipe)
        values = (options.get("-C"), options.get("-f"))
        wanted = [word for word in arguments if not re.match(r"-|\w+=|\d+$", word) and word not in values]
        wanted = wanted or [head for head in rules if not head.startswith(".")][:1]
        if not wanted or not all(target in rules for target in wanted):
            self.graph.lacks_target = True
            if not any(target in rules or "%" in rules for target in wanted):
                return
        self.graph.makefiles.update(names)
        self.graph.text += "".join(f"{line}\n" for line in re.findall(r"^export .*", text, re.M))
        known_targets = {*rules}
        for target in wanted:
            # A pattern rule, or a list that make works out.
            self.graph.is_partial |= target not in known_targets and not self.source.has(_join(folder, target))
            needs, recipe = rules.pop(target, ([], ""))
            wanted += needs
            if recipe.strip() and not self.source.has(_join(folder, target)):
                self.graph.makefiles.add(_join(folder, target))
            for line in recipe.splitlines():
                self.lines(line.strip().lstrip("@-+").replace("$$", "$"), folder)

    def _npm(self, program: str, arguments: list[str], folder: str) -> None:
        own = arguments[: [*arguments, "--"].index("--")]
        places = [value for option, value in pairwise(own) if option in _PLACE_OPTIONS]
        place = next((path for path in places if self.source.has(_join(folder, f"{path}/package.json"))), "")
        words = [word for word in own if not word.startswith("-") and word not in (place, "run", "run-script")]
        folder, name = _join(folder, place), "test" if words[:1] == ["t"] else "".join(words[:1])
        scripts = package_scripts(self.source.text(manifest := _join(folder, "package.json")))
        if name in ("exec", "dlx"):
            self.lines(shlex.join(word for word in arguments[arguments.index(name) + 1 :] if word != "--"), folder)
        elif name in ("install", "ci", "i"):
            pass
        elif not place and (program in _WORKSPACE_TOOLS or any(map(_IN_WORKSPACES.fullmatch, own))):
            self._workspaces({name, *words}, manifest)
        elif name in scripts:
            self._script(name, scripts, manifest, arguments[len(own) + 1 :] or words[1:])
        else:
            self.graph.lacks_target |= program == "npm" or name not in LINTERS | RUNNERS
            if program != "npm" and name in arguments:  # The others go on to look for a program of that name.
                self.lines(shlex.join(arguments[arguments.index(name) :]), folder)

    def _script(self, name: str, scripts: dict[str, str], manifest: str, arguments: list[str]) -> None:
        folder = posixpath.dirname(manifest)
        for step in (f"pre{name}", name, f"post{name}"):
            self.graph.npm_scripts.setdefault(manifest, set()).add(step)
            line = scripts.get(step, "")
            self.lines(" ".join([line, *arguments]) if step == name else line, folder)
            if re.search(r"\b(run-[sp]|npm-run-all|concurrently)\b", line):
                stems = [word.removeprefix("npm:").split("*")[0] for word in re.findall(r"[\w:*-]+", line)]
                for other in (other for other in scripts if other.startswith(tuple(filter(None, stems)))):
                    self.lines(f"npm run {other}", folder)

    def _workspaces(self, words: set[str], root: str) -> None:
        """Follow each script that a word names, in every package below: the tools differ in how they pick packages."""
        self.graph.workspace_roots.add(root)
        members = {
            path for each in (".", "*", "*/*", "*/*/*") for path in self.source.glob(workspace_manifest(root, each))
        }
        followed = False
        for path in sorted(path for path in members if "node_modules/" not in path):
            scripts = package_scripts(self.source.text(path))
            for name in sorted(words & scripts.keys()):
                self._script(name, scripts, path, [])
                followed = True
        self.graph.lacks_target |= not followed


def workspace_manifest(root: str, workspace: str) -> str:
    return _join(posixpath.dirname(root), f"{workspace}/package.json")


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
