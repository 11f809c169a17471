"""Rewrite a check's shell text so that no failure in it is lost.

`sh` returns the status of the last line, and of the last stage of a pipeline. Its own remedies do not fit: `set -e`
passes over `a && b`, and `pipefail`, which dash lacks, would break `grep X | wc -l` and `... | head -1`.
"""

import os
import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_CHAINS = {"list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect"}
_BLOCKS = {"program", "compound_statement", "subshell", "do_group", "case_item", "else_clause", "elif_clause"}
_COMPOUNDS = {"compound_statement", "subshell", "for_statement", "while_statement", "if_statement", "case_statement"}
_COMMANDS = {"command", "test_command", "variable_assignment", "variable_assignments", *_COMPOUNDS}

# These judge or count the text that they are given, so what feeds them may fail, as in `./app --bad | grep usage`.
_JUDGES = re.compile(
    rb"""(\w+=\S*\s+)*(
        (wc|diff|cmp|test|read|xargs|node|(ba|z)?sh|python[\d.]*|sha\d*sum|md5sum)(\s|$)
      | [\w.]+/  # A script of the project.
      | ([ef]?grep|rg)\s((?!(-\S+\s+)*-\w*v)|(-\S+\s+)*-\w*[qc])  # With only -v, it shows most of its input.
      | awk\s.*\b(exit|END)\b
      | jq\s+(-\S+\s+)*-\w*e
    )""",
    re.S | re.X,
)
_JUMPS = {b"exit", b"break", b"continue", b"return"}
_LINE_END = re.compile(rb"[ \t;]*(#.*)?\n(\s|#.*)*")
_READS_STATUS = re.compile(rb"[^\n]*\$\{?\?")
_STOP_IF_FAILED = b"\n(exit $?) || exit"

# Each stage appends its failure to a file, and the last one returns the first entry. Stages read their input to its
# end, so that `head` breaks no pipe. Only an endless input is cut off, and the 0 then excuses the broken pipe.
_HELPERS = """\
nextleg_note() { echo "$2" >> "${TMPDIR:-/tmp}/nextleg-$1"; }; \
nextleg_drain() { [ $(head -c 67108864 | wc -c) -lt 67108864 ] || nextleg_note "$1" 0; }; \
nextleg_status() ( file=${TMPDIR:-/tmp}/nextleg-$1; [ -e "$file" ] || exit 0; \
read -r code < "$file"; rm "$file"; exit "$code" ); """

Insertion = tuple[int, bytes]


def strict(text: str) -> str:
    """Return a command that does what `text` does, and fails if a line fails or a pipe would hide a failure."""
    source, root = _parse(text)
    if root.has_error:
        return f"set -e; {text}"
    in_pipes = list(_guard_pipes(root))
    at_line_ends = [] if re.search(r"\bset \+e", text) else list(_guard_lines(root, source))
    for position, inserted in sorted([*in_pipes, *at_line_ends], key=lambda insertion: insertion[0])[::-1]:
        source = source[:position] + inserted + source[position:]
    return (_HELPERS if in_pipes else "") + source.decode(errors="surrogateescape")


def may_hide_failure(text: str) -> bool:
    """Tell whether `text` has several parts that the grammar cannot read, so that only `set -e` guards them."""
    return bool(re.search(r"[|\n]", text)) and _parse(text)[1].has_error


def _parse(text: str) -> tuple[bytes, Node]:
    source = text.encode(errors="surrogateescape")
    while True:
        root = Parser(_BASH).parse(source).root_node
        missed = min(_missed_line_ends(root, source), default=0)
        if not missed or source.startswith(b";", missed):
            return source, root
        source = source[:missed] + b";" + source[missed:]


def _missed_line_ends(node: Node, source: bytes) -> Iterator[int]:
    """Find where the grammar takes the next line for more arguments, as it can after a pipeline of three stages."""
    if node.type in ("command", "file_redirect", "redirected_statement") and not node.has_error:
        yield from (child.end_byte for child in node.children[:-1] if _LINE_END.match(source, child.end_byte))
    for child in node.children:
        yield from _missed_line_ends(child, source)


def _guard_lines(block: Node, source: bytes) -> Iterator[Insertion]:
    """Stop after each line that fails, except where the script itself acts on that line's status."""
    for statement in _body(block):
        if statement.type in _BLOCKS | _COMPOUNDS:
            yield from _guard_lines(statement, source)
        if statement.type not in _COMMANDS | _CHAINS or (statement.type == "list" and _jumps(statement)):
            continue
        line_end = _LINE_END.match(source, statement.end_byte)
        after = source[line_end.end() :] if line_end else b""
        ends_loop = block.type == "do_group" and re.match(rb"\s*;\s*done", source[statement.end_byte :])
        if ends_loop or (after and not _READS_STATUS.match(after)):
            yield statement.end_byte, _STOP_IF_FAILED


def _jumps(node: Node) -> bool:
    """Tell whether a statement holds a jump. In `grep -q bad log && exit 1`, the failure of `grep` is the good case."""
    return (node.type == "command_name" and node.text in _JUMPS) or any(map(_jumps, node.children))


def _body(block: Node) -> list[Node]:
    """List a block's statements, without the condition of an `if` or a `while`."""
    if block.type in ("if_statement", "elif_clause"):
        return block.children[[child.type for child in block.children].index("then") :]
    return block.children[-1:] if block.type in ("while_statement", "for_statement") else block.children


def _guard_pipes(block: Node) -> Iterator[Insertion]:
    """Make each pipeline fail with any stage, from the last one that judges its input onwards."""
    pipelines: list[list[Node]] = []
    ends: dict[int, int] = {}
    is_piped = False
    for part in _flatten(block):
        if part.type == "file_redirect":
            ends |= {stages[-1].id: part.end_byte for stages in pipelines[-1:]}
        elif part.is_named and is_piped:
            pipelines[-1].append(part)
        elif part.is_named:
            pipelines.append([part])
        is_piped = part.type == "|"
    for stages in pipelines:
        for stage in stages:
            yield from _guard_pipes(stage) if stage.type in _BLOCKS | _COMPOUNDS else ()
        judges = [n for n, stage in enumerate(stages) if stage.type != "command" or _JUDGES.match(stage.text or b"")]
        first, *others = stages[max(judges, default=0) :]
        name = os.urandom(6).hex().encode()
        for stage in [first, *others] if others else []:
            steps = [b" || nextleg_note %s $?" % name]
            steps += [b"nextleg_drain " + name] if stage is not first else []
            steps += [b"nextleg_status " + name] if stage is others[-1] else []
            yield stage.start_byte, b"{ "
            yield ends.get(stage.id, stage.end_byte), b"; ".join([*steps, b"}"])


def _flatten(node: Node) -> Iterator[Node]:
    """Yield commands and operators in order. The grammar nests `a && b 2>&1 | c` otherwise than the shell does."""
    for child in node.children:
        if child.type in _CHAINS:
            yield from _flatten(child)
        elif child.type in _COMMANDS | _BLOCKS | {"file_redirect"} or not child.is_named:
            yield child
