"""What a draft and a final report must hold. Exits with the list of what is missing."""

import json
import sys
from pathlib import Path

members = Path("members.txt").read_text().split()
is_final = sys.argv[1] == "final"
text = Path("report.md" if is_final else "draft.md").read_text(encoding="utf-8")
missing = [words for words in ("## Done", "## Next", "## Risks", *members) if words not in text]
if is_final:
    answered = text.partition("## Suggestions")[2]
    authors = [file.stem for file in Path("inputs/suggestions").glob("*.md")]
    missing += [f"the suggestion of {author}" for author in authors if author not in answered]
    owners = {task["owner"] for task in json.loads(Path("tasks.json").read_bytes()) if task["task"].strip()}
    missing += [f"a task for {member}" for member in members if member not in owners]
sys.exit(f"missing: {', '.join(missing)}" if missing else 0)
