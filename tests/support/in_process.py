"""An agent that runs a script of `Project` in this process, for tests of routing that need no real command."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from nextleg.agents.backends.protocol import CallFailed
from support.project import AGENT, HALF, WHOLE


class _Replied(Exception):
    pass


class InProcessAgent:
    """The script gets `role`, `prompt`, `brief`, `nth`, `write`, `say`, `verdict` and `print`, as usual."""

    def __init__(self, spec, options):
        file = Path(spec.rpartition(" ")[2])
        self.root = file.parent
        self.script = file.read_text().split("\n", AGENT.count("\n"))[-1]

    def answer(self, request, host):
        journal, printed = self.root / f"{request.role}.jsonl", []
        with journal.open("a") as file:
            print(json.dumps({"prompt": request.prompt, "brief": request.brief}), file=file)

        def write(name, text):
            (request.cwd / name).parent.mkdir(parents=True, exist_ok=True)
            (request.cwd / name).write_text(text)

        def say(**reply):
            printed.append(json.dumps(reply))
            raise _Replied

        def verdict(met, *findings):
            graded = [{"id": each["id"], "met": met, "evidence": "ran it"} for each in request.brief["criteria"]]
            say(criteria=graded, findings=findings)

        names = {"role": request.role, "prompt": request.prompt, "brief": request.brief, "HALF": HALF, "WHOLE": WHOLE}
        names |= {"write": write, "say": say, "verdict": verdict, "print": printed.append, "sys": sys}
        try:
            with suppress(_Replied):
                exec(self.script, {**names, "nth": len(journal.read_text().splitlines())})
        except SystemExit as ended:
            raise CallFailed(f"it exited with {ended.code}") from None
        return "\n".join(printed)
