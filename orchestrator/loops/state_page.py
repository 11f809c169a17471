"""`state.md`: a standing loop on one page."""

from nextleg.orchestrator.handoff.markdown import code, inline
from nextleg.orchestrator.ledger.loops import LoopState

_MARKS = {"passed": "[x]", "active": "[>]", "pending": "[ ]"}


def state_markdown(state: LoopState) -> str:
    place = f" at {state.step} of cycle {state.cycle} ({state.run})" if state.step else ""
    facts = {
        "Goal": state.goal,
        "Phase": f"{state.phase}{place}: {state.reason}".removesuffix(": "),
        "Last run": state.last_run,
        "Next trigger": state.next_trigger,
    }
    lines = [f"# {inline(state.name)}", "", *(f"- **{title}:** {inline(text)}" for title, text in facts.items())]
    lines += [f"- **To go on:** {code(state.next)}"] if state.next else []
    lines += ["", "## Steps", "", *(f"- {_MARKS[s.state]} {inline(s.id)}: {code(s.goal)}" for s in state.steps)]
    sections = {
        "Blockers": state.blockers,
        "Warnings": state.warnings,
        "Inputs": state.inputs,
        "Outputs": state.outputs,
        "QA": state.qa,
        "Automatic": state.automatic,
        "Must be asked": state.must_ask,
        "Routes": [f"{situation}: {route}" for situation, route in state.routes.items()],
    }
    for title, texts in sections.items():
        lines += ["", f"## {title}", "", *([f"- {inline(text)}" for text in texts] or ["None."])]
    return "\n".join([*lines, "", f"Rendered from the ledger. To change the loop, edit {code(state.file)}.", ""])
