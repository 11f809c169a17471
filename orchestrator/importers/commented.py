"""Write a drafted goal as a file whose comments explain its keys."""

from nextleg.orchestrator.config.goal_file import dump_yaml, goal_values
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.text import one_line

# key: (what it is for, an example to show while it is not set)
_GUIDE = {
    "outcome": ("What can be observed once the work is done.", ""),
    "why": ("Why it matters.", ""),
    "non_goals": ("What to leave alone.", "non_goals: [Changing the public API]"),
    "read_first": ("What every agent reads before it starts.", "read_first: [README.md]"),
    "setup": ("Makes a fresh checkout runnable.", "setup: npm ci"),
    "constraints": (
        "What may change.",
        'constraints: {may_change: ["src/**", "tests/**"], rules: [Add no dependency]}',
    ),
    "budget": ("Totals for the run.", "budget: {rounds: 20, minutes: 2h, usd: $10}"),
    "verify": ("Must hold on the final commit. At least one check should fail today.", ""),
    "checkpoints": (
        "The steps. Without them, the planner writes them.",
        "checkpoints:\n  - id: first\n    goal: What is true after this step.\n    verify: ./its-own-check.sh",
    ),
}


def commented(goal: Goal, missing: list[str]) -> str:
    values = goal_values(goal)
    parts = ["".join(f"# TODO: {_printable(text)}\n" for text in missing)]
    for key, (purpose, example) in _GUIDE.items():
        if key in values:
            parts.append(f"# {purpose}\n{dump_yaml({key: values.pop(key)})}")
        elif example:
            parts.append("".join(f"# {line}\n" for line in (purpose, *example.split("\n"))))
    return "\n".join(filter(None, [*parts, dump_yaml(values) if values else ""]))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, one_line(text, 500)))
