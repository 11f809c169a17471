"""Adding text to a role's prompt, in place of keeping a copy of it."""

import re
from pathlib import Path

from nextleg.orchestrator.contract.options import Options

PROMPTS = Path(__file__).parent


def part(name: str) -> str:
    return (PROMPTS / "parts" / f"{name}.md").read_text(encoding="utf-8")


def extended(template: str, text: str) -> str:
    """`text` may be a model's or hold code, so nothing in it is read as Jinja."""
    defused = re.sub(r"\{%(?=[-+]?\s*endraw)", "{ %", text.strip())
    return f"{template.rstrip()}\n\n\n{{% raw %}}{defused}\n{{% endraw %}}\n"


def with_added_prompt(options: Options, role: str, text: str) -> Options:
    template = options.prompts.get(role, f'{{% include "{role}.md" %}}')
    return options.but(prompts={**options.prompts, role: extended(template, text)})
