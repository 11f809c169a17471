"""A scripted agent for every role: it plans one checkpoint, applies a patch, and objects to nothing.

Usage: agent.py PATCH TEST_COMMAND
"""

import json
import os
import subprocess
import sys
from pathlib import Path


def reply(role: str, patch: str, test: str) -> dict[str, object]:
    if role == "planner":
        return {"design": "One change.", "checkpoints": [{"id": "change", "goal": "Make it.", "verify": [test]}]}
    if role == "generator":
        subprocess.run(["git", "apply", "--whitespace=nowarn", patch], check=True)
        return {"summary": "Applied the commit."}
    if role == "evaluator":
        criteria = json.loads(Path(os.environ["NEXTLEG_BRIEF"]).read_text())["criteria"]
        return {"criteria": [{"id": criterion["id"], "met": True, "evidence": "scripted"} for criterion in criteria]}
    return {"findings": [], **({"restatement": "One change."} if role == "restate" else {})}


if __name__ == "__main__":
    print(json.dumps(reply(os.environ["NEXTLEG_ROLE"], *sys.argv[1:])))
