"""`graph`: draws the compiled graph itself, so the picture cannot go stale."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter
from langchain_core.runnables.graph import Graph

from nextleg.graphs.goal.graph import checkpoint_graph, goal_graph
from nextleg.graphs.loop.graph import loop_graph
from nextleg.graphs.review import review_graph

from .output import Json, show


def graph(
    which: Annotated[Literal["goal", "checkpoint", "review", "loop"], Parameter(help="The graph to draw.")] = "goal",
    /,
    *,
    mermaid: Annotated[bool, Parameter(help="Print a Mermaid diagram.")] = False,
    as_json: Json = False,
) -> int:
    drawings = {
        "goal": lambda: goal_graph().get_graph(),
        "checkpoint": lambda: checkpoint_graph().get_graph(),
        "review": lambda: review_graph().get_graph(xray=True),
        "loop": lambda: loop_graph().get_graph(),
    }
    names = ["goal", "checkpoint"] if which == "goal" and not mermaid else [which]
    drawn = {name: drawings[name]() for name in names}
    text = "\n\n".join(g.draw_mermaid(with_styles=False) if mermaid else _as_text(name, g) for name, g in drawn.items())
    show({name: _as_json(g) for name, g in drawn.items()}, text, as_json)
    return 0


def _as_json(drawing: Graph) -> dict[str, Any]:
    edges = [{"from": edge.source, "to": edge.target, "when": edge.data} for edge in drawing.edges]
    return {"nodes": list(drawing.nodes), "edges": edges}


def _as_text(title: str, drawing: Graph) -> str:
    lines, width = [title], max(map(len, drawing.nodes)) + 2
    for node in drawing.nodes:
        edges = sorted((e for e in drawing.edges if e.source == node), key=lambda e: e.data in ("asked", "halted"))
        for number, edge in enumerate(edges):
            joint = "─" if len(edges) == 1 else "┬" if not number else "└" if number == len(edges) - 1 else "├"
            name = f"{node.strip('_')} ".ljust(width, "─") if not number else " " * width
            lines.append(f"  {name}{joint}{f' {edge.data} ' if edge.data else '':─<18}→ {edge.target.strip('_')}")
    return "\n".join(lines)
