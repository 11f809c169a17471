"""Every decision of a run: from a node and its outcome to the next node."""

from langgraph.graph import END

from nextleg.graphs.wiring import Routes

ROUTES: Routes = {
    # The run. `review` and `checkpoint` are subgraphs.
    "initializer": {"ready": "planner", "cannot run": "commands"},
    "commands": {"settled": "initializer"},
    "planner": {"needs review": "review", "ready": "approval", "sent back": "planner"},
    "review": {"collated": "holes", "halted": "stop"},
    "holes": {"none blocking": "approval", "sent back": "planner"},
    "approval": {"approved": "schedule", "sent back": "planner"},
    "schedule": {
        "work to do": "checkpoint",
        "sent back": "planner",
        "cannot run": "commands",
        "all passed": "final-checks",
    },
    "checkpoint": {"finished": "schedule"},  # The workers join there, and it passes on a halt of theirs.
    "final-checks": {"proved": "final-evaluation", "failed": "schedule"},
    "final-evaluation": {"nothing missing": "done", "missing": "schedule", "request changed": "final-evaluation"},
    "needs-input": {"answered": "initializer"},  # Each node skips what the ledger already holds.
    # The rounds, which each worker goes through for one checkpoint after another.
    "queue": {"its turn": "generator", "work to judge": "guard", "round to weigh": "repair", "none left": END},
    "generator": {"handed in": "guard"},
    "guard": {"clean": "checks", "drifted": "drift", "disputed": "dispute", "failed": "repair"},
    "drift": {"settled": "guard", "failed": "repair"},
    "dispute": {"settled": "checks"},
    "checks": {"passed": "evaluator", "locked tests": "unlock", "failed": "repair"},
    "unlock": {"settled": "guard", "failed": "repair"},
    "evaluator": {"passed": "commit", "failed": "repair"},
    "commit": {"accepted": "queue", "failed": "repair"},
    "repair": {"try again": "generator", "stuck": "stall", "sent back": "queue"},
    "stall": {"try again": "generator", "sent back": "queue"},
}

FROM_ANY_RUN_NODE = {"halted": "stop", "asked": "needs-input"}
# A question sets only its own checkpoint aside. The run stops for it once nothing else can be done.
FROM_ANY_ROUND_NODE = {"halted": END, "asked": "queue"}
