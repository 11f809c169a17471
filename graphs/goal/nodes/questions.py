"""Questions for a person, as LangGraph interrupts.

An interrupt's value is a `Question` as JSON, and it is resumed with the words that follow `nextleg answer RUN`.
The ledger holds both as well, so a run whose checkpointer is lost asks nothing twice.
"""

from functools import wraps
from typing import Literal

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, interrupt

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState
from nextleg.graphs.wiring import Node
from nextleg.orchestrator.contract.questions import Question, understand
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.ledger.activity import Answered, Asked


def needs_input(state: RunState, run: RunContext) -> Literal["answered"]:
    """Wait for the answer to the oldest open question."""
    asked = run.ledger.get(Asked, state.get("question") or "")
    if asked and not run.ledger.get(Answered, asked.question.id):
        first_word, _, rest = interrupt(asked.question.model_dump()).partition(" ")
        choice, text = understand(asked.question, first_word, rest)
        run.ledger.add(Answered(question=asked.question.id, choice=choice, text=text))
    return "answered"


def with_questions(name: str, node: Node) -> Node:
    """Turn a node's own `interrupt(text)` into a question that `status` shows and `answer` settles."""

    @wraps(node)
    def asking(state: RunState, run: RunContext) -> str:
        try:
            return node(state, run)
        except GraphInterrupt as raised:
            (pending,) = raised.args[0]
            # An answer holds for this plan and this work alone.
            about = digest(str(pending.value), *(state.get(key) for key in ("plan_version", "checkpoint", "tree")))
            question = Question.of_kind(
                "node",
                id=f"{run.snapshot().question_prefix}node/{name}/{about}",
                text=str(pending.value),
                recommendation=f"Answer in words. The node {name} is given them.",
                checkpoint=state.get("checkpoint") or "",
            )
            run.ledger.add(Asked(question=question))
            raise GraphInterrupt([Interrupt(question.model_dump(), pending.id)]) from None

    return asking
