"""A scripted stand-in for a model, so that the example runs with no key. It copies; it does not write."""

import json
import re
import sys
from pathlib import Path

prompt = sys.stdin.read()
notes = re.findall(r"- (\w+): (.*?) Next is (.*)\.", Path("notes.md").read_text())
if Path("draft.md").exists():
    suggestions = sorted(Path("inputs/suggestions").glob("*.md"))
    lines = [Path("draft.md").read_text(), "## Suggestions"]
    lines += [f"- {file.stem}: {file.read_text().strip()}" for file in suggestions]
    Path("report.md").write_text("\n".join(lines) + "\n")
    Path("tasks.json").write_text(json.dumps([{"owner": owner, "task": task} for owner, _, task in notes]))
else:
    feedback = re.findall(r"^feedback/(\w+)\.md:\n```\n(.*)$", prompt, re.M)
    lines = ["# Team report", "## Done", *(f"- {owner}: {done}" for owner, done, _ in notes)]
    lines += ["## Next", *(f"- {owner}: {task}" for owner, _, task in notes)]
    lines += ["## Risks", *([f"- {owner} said: {text}" for owner, text in feedback] or ["None known."])]
    Path("draft.md").write_text("\n".join(lines) + "\n")
print("Scripted: copied from the notes.")
