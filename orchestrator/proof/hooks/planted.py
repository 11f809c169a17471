"""Runs a plain Python check with a failure planted at its end, and notes whether that failure got out."""

from __future__ import annotations

import ast
import builtins
import json
import math
import os
import re
import subprocess
import sys
import time
import traceback
from typing import Any


def nextleg_compared(value: object) -> object:
    """Pass on a value that is about to be compared, having noted it if it claims to equal anything.

    Its source is copied into test files, so it leans on nothing outside itself.
    """
    import json
    import os
    import sys

    held: Any = value
    parts = list(held.values()) if type(held) is dict else held if type(held) in (list, tuple) else [held]
    for part in parts[:100]:
        file = getattr(sys.modules.get(type(part).__module__), "__file__", None)
        for unrelated in ((-7919.25, 104729.5), ("qzx", "wvk"), (["qzx"], ["wvk", 7919])) if file else ():
            try:
                if all((part == other) is True for other in unrelated):
                    with open(os.path.join(os.environ["NEXTLEG_NOTES"], "equality.note"), "w") as note:
                        json.dump({"kind": "equals-anything", "file": file, "name": type(part).__name__}, note)
            except Exception:  # Refusing to be compared is an honest answer.
                continue
    return value


class ComparisonWatcher(ast.NodeTransformer):
    """Puts `nextleg_compared` around both sides of each comparison for equality."""

    def watched(self, node: ast.expr) -> ast.expr:
        call = ast.Call(ast.Name("nextleg_compared", ast.Load()), [node], [])
        return node if isinstance(node, (ast.Constant, ast.Starred)) else ast.copy_location(call, node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ops[0], (ast.Eq, ast.NotEq)):
            node.left, node.comparators[0] = self.watched(node.left), self.watched(node.comparators[0])
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if re.match("assert.*[eE]qual", getattr(node.func, "attr", "")):
            node.args = [self.watched(argument) for argument in node.args]
        return node


def take_over() -> None:
    """Called as Python starts. If this process is one of the check's scripts, run it planted in a child instead."""
    plan, mode, arguments = json.loads(os.environ["NEXTLEG_PLANT"]), sys.argv[0], sys.argv[1:]
    words = getattr(sys, "orig_argv", [])
    words = words[: len(words) - len(arguments)]
    if len(words) < 2:
        return
    script = os.path.realpath(words[-1].replace(".", os.sep) + ".py" if mode == "-m" else words[-1])
    if mode in ("-c", "-"):
        source = sys.stdin.read() if mode == "-" else words[-1]
        script, judges = "", bool(re.search(r"\bassert\b", source))
        if mode == "-c" and not judges:
            return
    elif script in plan["scripts"]:
        source, judges = "", True
    else:
        return
    flags = [word for word in words[1 : -2 if mode in ("-c", "-m") else -1] if word != "--"]
    module = words[-1] if mode == "-m" else ""
    child = [sys.executable, *flags, __file__, script, module, source, *arguments]
    done = subprocess.run(child, stdout=subprocess.PIPE)
    before, _, after = done.stdout.partition(f"\n{plan['name']}\n".encode())
    os.write(1, before + after)
    if judges:
        kind = "swallowed" if done.returncode == 0 else "caught"
        if plan["metric"] and (re.search(rb"\d", after) or after.startswith(b"clock")):
            kind = "figure"
        with open(os.path.join(os.environ["NEXTLEG_NOTES"], f"{os.getpid()}.note"), "w") as note:
            json.dump({"kind": kind, "file": script}, note)
    os._exit(0)  # The check goes on to its other scripts.


def _is_own_exit(frames: list[Any], script: str, lines: int, work: list[str]) -> bool:
    """Whether the script chose to end: by itself, or by a last line that hands over to a program."""
    root = os.environ["NEXTLEG_HERE"]
    ours = [frame for frame in frames if frame.filename == script or frame.filename.startswith(root)]
    if ours and os.path.realpath(ours[-1].filename) not in work:
        return True
    own = [frame for frame in ours if frame.filename == script]
    hands_over = len(own) == 1 and own[0].lineno == lines and not re.search(r"assert|import", own[0].line or "assert")
    return hands_over and not any(frame.name == "<module>" for frame in ours[1:])


def _run(script: str, module: str, source: str) -> None:
    plan, leave, clocks = json.loads(os.environ["NEXTLEG_PLANT"]), os._exit, dict(vars(time))
    text, builtin_names = source.encode(), vars(builtins).keys() - {"print", "input", "open", "__import__"}
    if script:
        with open(script, "rb") as file:
            text = file.read()
    name, lines = script or "<string>", len(text.rstrip().splitlines())
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(nextleg_compared=nextleg_compared, __file__=name, __package__=module.rpartition(".")[0] or None)
    sys.argv[:4] = [script or "-c"]
    sys.path[0] = os.getcwd() if module else os.path.dirname(script)

    def exit_now(code: int) -> Any:
        sys.stdout.flush()
        leave(1 if _is_own_exit(traceback.extract_stack(), name, lines, plan["work"]) else code)

    os._exit = exit_now  # type: ignore[assignment]
    try:
        exec(
            compile(
                ast.fix_missing_locations(ComparisonWatcher().visit(ast.parse(text))), name, "exec", dont_inherit=True
            ),
            vars(main),
        )
    except SystemExit as stop:
        if not _is_own_exit(traceback.extract_tb(stop.__traceback__), name, lines, plan["work"]):
            raise
    for part in [*map(vars(builtins).get, builtin_names), *vars(math).values()]:
        if (home := getattr(getattr(part, "__code__", None), "co_filename", "")) in plan["work"]:
            with open(os.path.join(os.environ["NEXTLEG_NOTES"], "builtins.note"), "w") as note:
                json.dump({"kind": "meddled", "file": home}, note)
    slowed = any(getattr(time, key, None) is not part for key, part in clocks.items() if callable(part))
    sys.stdout.flush()
    os.write(1, f"\n{plan['name']}\n{'clock' if slowed and plan['metric'] else ''}".encode())
    raise AssertionError(plan["name"])


if __name__ == "__main__":
    _run(*sys.argv[1:4])
