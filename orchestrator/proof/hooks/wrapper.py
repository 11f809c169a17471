"""Stands on PATH for `go` or `cargo`. It runs the real program, and keeps a copy of what its tests report.

The copy's first line is the folder that the program ran in, and its last is the exit code.
"""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from typing import Iterable, Iterator


def cargo_arguments(words: list[str]) -> list[str] | None:
    """The arguments with which `cargo test` runs every target and names each test. None if no test is to run."""
    start = re.match(r"((\+\S+|(--color|--config|-[CZ]) \S+|-\S+) )*t(est)?(?= |$)", " ".join(words))
    if not start or {"--no-run", "--list", "--format", "--help", "-h"} & {word.split("=")[0] for word in words}:
        return None
    at = start[0].count(" ") + 1
    added = [] if "--no-fail-fast" in words else ["--no-fail-fast"]
    return [word for word in [*words[:at], *added, *words[at:]] if word not in ("-q", "--quiet")]


def go_arguments(words: list[str]) -> list[str] | None:
    """The arguments with which `go test` prints events. None if no test is to run."""
    start = re.match(r"(-C[ =]\S+ )?test( -C[ =]\S+)?(?= |$)", " ".join(words))
    if not start or any(re.fullmatch(r"--?(c|n|h|help|list|bench|fuzz)(=.*)?", word) for word in words):
        return None
    at = start[0].count(" ") + 1
    return [*words[:at], "-json", *words[at:]]


def go_text(lines: Iterable[bytes], words: list[str]) -> Iterator[bytes]:
    """Turn the events back into what `go test` prints with these arguments: without `-v`, only what failed."""
    is_verbose = any(re.fullmatch(r"--?(test\.)?v(=true)?", word) for word in words)
    lists_packages = any(word.startswith(".") for word in words)
    held: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    for line in lines:
        try:
            event = json.loads(line)
            text, test = event.get("Output", "").encode(), (event.get("Package"), event.get("Test", "").split("/")[0])
        except (ValueError, AttributeError):
            yield line
            continue
        if is_verbose or not (test[1] or (lists_packages and text == b"PASS\n")):
            yield text
        elif test[1] and not re.match(rb"=== |\s*--- (PASS|SKIP)", text):
            held[test].append(text)
        if event.get("Test") == test[1] and event.get("Action") in ("pass", "skip", "fail"):
            texts = held.pop(test, [])
            yield from texts if event["Action"] == "fail" else ()
    yield from (text for texts in held.values() for text in texts)  # Of tests that never ended.


def main(out: str, program: str, words: list[str]) -> int:
    # A runner that a test starts is that test's business, and a version manager would find this wrapper again.
    os.environ["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if folder != os.path.join(out, "bin"))
    arguments = {"cargo": cargo_arguments, "go": go_arguments}[program](words)
    if arguments is None:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(program, [program, *words])
    os.environ.pop("NEXTLEG_REPORTS", None)
    with open(os.path.join(out, f"{time.time_ns()}.{program}"), "wb", buffering=0) as copy:
        copy.write(os.getcwdb() + b"\n")
        process = subprocess.Popen([program, *arguments], stdout=subprocess.PIPE)
        lines: Iterator[bytes] = (line for line in process.stdout or () if copy.write(line))
        for text in go_text(lines, words) if program == "go" and not {"-json", "--json"} & {*words} else lines:
            with suppress(BrokenPipeError), open(1, "wb", closefd=False) as stdout:
                stdout.write(text)
        copy.write(b"\nexit %d" % process.wait())
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
