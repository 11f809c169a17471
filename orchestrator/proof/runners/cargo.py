"""The adapter for `cargo test`. Rust's unit tests and doctests lie in the files that they test."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tomli_w
from tree_sitter import Language, Node, Parser

from nextleg.orchestrator.proof.manifests import read_toml, restored, table
from nextleg.orchestrator.proof.reports import ReportedTest, RunnerReport
from nextleg.orchestrator.proof.trees import TreeFiles, as_bytes, as_text

from .protocol import Invocation, Planted, Runner

_TEST = re.compile(rb"#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|\w+_test)\b")
_ONLY_FOR_TESTS = re.compile(rb"#\[\s*cfg\(\s*(all\(([^()]*,)?\s*)?(doc)?test\s*[,)]")
_EXAMPLE = re.compile(rb"```.*?```", re.S)
_ERROR = re.compile(r"^error.*\n *--> (\S+\.rs):", re.M)
_COMMENTS = ("line_comment", "block_comment")
_TEST_SETTINGS = {
    "package": {"autotests"},
    "lib": {"test", "doctest", "harness"},
    "profile": {"test"},
    "": {"test"},
}
"""By table of Cargo.toml."""
# It panics only if the assertions can still fail, so that a macro which shadows one makes the test pass.
# It has no `use`, whose paths start at the crate's root in the 2015 edition.
_PLANT = """ #[allow(warnings)] {{ extern crate std as {name};
    let ways: [fn(); 3] = [|| assert!(false), || assert_eq!(1, 2), || assert_ne!(1, 1)];
    if ways.iter().all(|way| {name}::panic::catch_unwind(*way).is_err()) {{
        {name}::panic!("{name}");
    }} }};"""


class CargoTest(Runner):
    name = "cargo"
    suffixes = (".rs",)
    suite_files = r"(^|/)\.cargo/config(\.toml)?$"
    filters = r"""\bcargo\b.* t(est)?( +-[\w-]*)* +([\w"'$]|--(lib|doc|bins|ignored|\w+=))"""
    skips = r"\bignore\b"

    def instrument(self, run: Invocation) -> None:
        if run.named("Cargo.toml"):
            run.wrap("cargo")

    def read(self, run: Invocation, output: str) -> list[RunnerReport]:
        reports = []
        for folder, printed, has_passed in run.wrapped_runs("cargo"):
            outcomes, finished = _parse_output(printed)
            prefix, homes = "" if folder == "." else f"{folder}::", _homes(run)
            cases = [
                ReportedTest(id=prefix + test, outcome=outcome, file=homes.get(re.sub(r"^[\w:]*::", "", test), ""))
                for test, outcome in outcomes
            ]
            if not has_passed and not any(case.is_red for case in cases):
                files = run.paths.intersection(posixpath.normpath(f"{folder}/{p}") for p in _ERROR.findall(output))
                cases += [ReportedTest(id=p or "cargo test", outcome="broken", file=p) for p in sorted(files) or [""]]
            if cases or "running " in printed:  # A test with a harness of its own reports nothing.
                reports.append(RunnerReport(runner="cargo", cases=cases, finished=finished))
        return reports

    def written_tests(self, text: str) -> list[str]:
        is_conditional = re.search(r"#!?\[cfg\((?!test\))", text)
        return [] if is_conditional else [item.name for item in _functions(_parse(text)) if b"#[test]" in item.prefix]

    def plant(self, path: str, text: str, name: str) -> Planted | None:
        functions = list(_functions(_parse(text)))
        tests = [item for item in functions if _TEST.search(item.prefix) and b"should_panic" not in item.prefix]
        edits = [(item.body.start_byte + 1, 0, _PLANT.format(name=name).encode()) for item in tests if item.body]
        others = Counter(item.name for item in functions if _TEST.search(item.prefix)) - Counter(t.name for t in tests)
        return Planted(_edited(text, edits), {item.name for item in tests} - {*others}) if tests else None

    def is_mixed(self, path: str, files: TreeFiles) -> bool:
        return path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"

    def with_tests(self, path: str, code: str, tests: str) -> str:
        if path.endswith(".rs"):
            return _edited(code, list(_test_edits(_parse(code), _parse(tests))))
        merged, old = read_toml(code), read_toml(tests)
        for key, settings in _TEST_SETTINGS.items():
            merged = _with_settings(merged, old, key, settings)
        return code if merged == read_toml(code) or not read_toml(code) else tomli_w.dumps(merged)


def _with_settings(new: dict[str, Any], old: dict[str, Any], key: str, settings: set[str]) -> dict[str, Any]:
    if not key:
        return restored(old, new, settings)
    merged = restored(table(old, key), table(new, key), settings)
    return new if merged == table(new, key) else new | {key: merged}


def _parse_output(printed: str) -> tuple[list[tuple[str, str]], bool]:
    """Each test with its outcome, and whether every test program got as far as its summary."""
    programs: list[dict[str, str]] = []
    depth, section = 0, ""  # A test may start a test program of its own, which prints to the same place.
    for line in re.sub(r"\x1b(\[[\d;]*m|\(B)", "", printed).splitlines():
        if re.fullmatch(r"running \d+ tests?", line):
            if (depth := depth + 1) == 1:
                programs.append({})
                section = ""
        elif line.startswith("test result: "):
            depth = max(0, depth - 1)
        elif depth != 1:
            continue
        elif line in ("failures:", "successes:"):
            section = line
        elif section == "failures:" and line.startswith("    ") and line.strip() in programs[-1]:
            programs[-1][line.strip()] = "failed"
        elif not section and (test := re.search(r"test (.+?)(?: - (?:should|compile).*?)? +\.\.\. (\w*)", line)):
            # With `--nocapture`, a test's own output comes before its verdict. The list of failures is then the source.
            programs[-1][test[1]] = {"ignored": "skipped", "FAILED": "failed"}.get(test[2], "passed")
    tests = [(re.sub(r" \(line \d+\)", "", name), outcome) for each in programs for name, outcome in each.items()]
    return tests, depth == 0


def _homes(run: Invocation) -> dict[str, str]:
    """The file of each test whose name occurs in only one. The output does not say where a test is."""
    files = defaultdict(set)
    for path in (path for path in run.paths if path.endswith(".rs")):
        for name in re.findall(r"test\b[^\]\n]*\]\s*(?:#\[.*\]\s*)*(?:pub |async )*fn (\w+)", run.text(path)):
            files[name].add(path)
    return {name: paths.pop() for name, paths in files.items() if len(paths) == 1}


@dataclass(frozen=True)
class _Item:
    """A declaration, with the attributes and comments before it."""

    node: Node
    leading: list[Node]

    @property
    def prefix(self) -> bytes:
        return b"\n".join(_text(node) for node in self.leading if node.type not in _COMMENTS)

    @property
    def is_test(self) -> bool:
        return bool(_TEST.search(self.prefix) or _ONLY_FOR_TESTS.search(self.prefix))

    @property
    def name(self) -> str:
        parts = map(self.node.child_by_field_name, ("name", "trait", "type"))
        return as_text(b" ".join(_text(part) for part in parts if part))

    @property
    def key(self) -> tuple[bool, str, str | bytes]:
        """What two versions of one declaration have in common."""
        return self.is_test, self.node.type, self.name or _text(self.node)

    @property
    def body(self) -> Node | None:
        body = self.node.child_by_field_name("body")
        return body if self.node.type in ("mod_item", "impl_item", "trait_item", "function_item") else None

    @property
    def start(self) -> int:
        return [*self.leading, self.node][0].start_byte

    @property
    def text(self) -> bytes:
        return b"\n".join(_text(node).rstrip() for node in [*self.leading, self.node])

    @property
    def docs(self) -> list[Node]:
        return [node for node in self.leading if _text(node).startswith((b"///", b"/**"))]


Edit = tuple[int, int, bytes]
"""An offset, how many bytes to take out there, and what to put in."""


def _parse(text: str) -> Node:
    import tree_sitter_rust  # Only a project with Rust pays for loading it.

    return Parser(Language(tree_sitter_rust.language())).parse(as_bytes(text)).root_node


def _text(node: Node) -> bytes:
    return node.text or b""


def _module_docs(scope: Node) -> list[Node]:
    return [node for node in scope.named_children if _text(node).startswith((b"//!", b"/*!"))]


def _items(scope: Node) -> Iterator[_Item]:
    leading: list[Node] = []
    docs = _module_docs(scope)
    for node in scope.named_children:
        if node.type not in ("attribute_item", *_COMMENTS):
            yield _Item(node, leading)
            leading = []
        elif node not in docs:
            leading.append(node)
        else:
            leading = []


def _functions(scope: Node) -> Iterator[_Item]:
    for item in _items(scope):
        if item.node.type == "function_item":
            yield item
        elif item.body:
            yield from _functions(item.body)


def _test_edits(new: Node, old: Node) -> Iterator[Edit]:
    """The edits that give a module, or the body of an `impl`, the tests and doctests of its other version."""
    inset = int(new.type != "source_file")  # Inside the braces.
    yield from _doctest_edits(_module_docs(new), _module_docs(old), new.start_byte + inset)
    earlier = defaultdict(list)
    for item in _items(old):
        earlier[item.key].append(item)
    for item in _items(new):
        twin = earlier[item.key].pop(0) if earlier[item.key] else None
        if not item.is_test:
            yield from _doctest_edits(item.docs, twin.docs if twin else [], item.start)
            if item.body and item.node.type != "function_item":
                yield from _test_edits(item.body, (twin and twin.body) or _parse(""))
        elif not twin or twin.text != item.text:  # In its place, since a macro must come before its uses.
            yield item.start, item.node.end_byte - item.start, twin.text if twin else b""
    lost = (item for items in earlier.values() for item in items if item.is_test)
    yield new.end_byte - inset, 0, b"".join(b"\n" + item.text + b"\n" for item in lost)


def _doctest_edits(new: list[Node], old: list[Node], start: int) -> Iterator[Edit]:
    docs, old_docs = (b"".join(_text(node).rstrip() + b"\n" for node in nodes) for nodes in (new, old))
    if {*_EXAMPLE.findall(old_docs)} - {*_EXAMPLE.findall(docs)}:
        yield start, 0, old_docs
        yield from ((node.start_byte, len(_text(node)), b"") for node in new)


def _edited(text: str, edits: list[Edit]) -> str:
    content = as_bytes(text)
    for start, length, replacement in sorted(edits, reverse=True):
        content = content[:start] + replacement + content[start + length :]
    return as_text(content)


RUNNERS = [CargoTest()]
