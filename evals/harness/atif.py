"""Any run as ATIF, the Agent Trajectory Interchange Format: a step for each call, which holds that call's own steps."""

import json
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nextleg.agents.transcript import lines_in
from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.ledger.activity import Call, FailedCall, Spent, Started
from nextleg.orchestrator.ledger.experiments import TrialOutcome
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.ledger.status import current_state

from .trials import Json, trial_run


def trajectory(ledger: Ledger, home: Path) -> Json:
    latest = current_state(ledger)
    ending = {"source": "system", "message": f"{latest.state}: {latest.reason}"}
    return _of_run(ledger, home, ledger.latest(Started).title, ending)


def _of_run(ledger: Ledger, home: Path, title: str, ending: Json) -> Json:
    steps: list[Json] = [{"source": "user", "message": title}]
    inner: list[Json] = []
    for record in ledger.since(0):
        step: Json = {"source": "system", "timestamp": datetime.fromtimestamp(record.at, UTC).isoformat()}
        match record:
            case Call():
                inner.append(_of_call(ledger.run, record))
                steps.append(step | _delegation(record.name, inner[-1]))
            case TrialOutcome(facts=dict()) if own := _of_trial(ledger, home, record):
                inner.append(own)
                steps.append(step | _delegation(f"trial {record.trial}", own))
            case FailedCall():
                steps.append(step | {"message": f"{record.name} failed: {record.error}"})
            case Round():
                lines = [f"Round {record.number} of {record.checkpoint}: {record.outcome}"]
                steps.append(step | {"message": "\n".join(lines + [problem.text for problem in record.problems])})
    spent = ledger.last(Spent) or Spent()
    totals = {"total_cost_usd": spent.usd, "extra": spent.model_dump()}
    return _trajectory(ledger.run, "nextleg", [*steps, ending]) | {
        "final_metrics": totals,
        "subagent_trajectories": inner,
    }


def _trajectory(name: str, agent: str, steps: list[Json], model: str | None = None) -> Json:
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": name.partition("/")[0],
        "trajectory_id": name,
        "agent": {"name": agent, "version": version("nextleg"), "model_name": model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
    }


def _delegation(message: str, inner: Json) -> Json:
    reference = {"subagent_trajectory_ref": [{"trajectory_id": inner["trajectory_id"]}]}
    return {"message": message, "observation": {"results": [reference]}}


def _of_trial(experiment: Ledger, home: Path, outcome: TrialOutcome) -> Json | None:
    run = trial_run(experiment.run, outcome.trial)
    if not (path := run_folder(home, run) / "ledger.db").exists():
        return None  # It ran on another machine, or was cleared away.
    with closing(SqliteTables(path)) as tables:
        ending = {"source": "system", "message": json.dumps(outcome.facts)}
        return _of_run(Ledger(tables, run, experiment.secrets), home, f"Trial {outcome.trial}", ending)


def _of_call(run: str, call: Call) -> Json:
    """Only the built-in agent keeps every message. Of any other there are the prompt, tool calls and reply."""
    folder, steps = Path(call.transcript), []
    for line in lines_in(folder):
        if line["role"] != "tool":
            steps.append(_step(line))
        elif steps and any(line["tool_call_id"] == asked["tool_call_id"] for asked in steps[-1].get("tool_calls", [])):
            result = {"source_call_id": line["tool_call_id"], "content": line["content"]}
            steps[-1].setdefault("observation", {"results": []})["results"].append(result)
    if not any("metrics" in step for step in steps):
        prompt = _text(folder / "prompt.md") or "(The prompt is no longer kept.)"
        reply = {"source": "agent", "message": json.dumps(call.reply), "metrics": _metrics(call.usage)}
        steps = [{"source": "user", "message": prompt}, *(step for step in steps if step.get("tool_calls")), reply]
    totals = {f"total_{name}": value for name, value in _metrics(call.usage).items()}
    return _trajectory(f"{run}/{call.name}", call.role, steps, call.agent) | {"final_metrics": totals}


def _step(line: Json) -> Json:
    step = {"source": line["role"], "message": line["content"], "timestamp": line["time"]}
    if line["role"] != "assistant":
        return step
    asked = [
        {"tool_call_id": c["id"], "function_name": c["name"], "arguments": c["arguments"]} for c in line["tool_calls"]
    ]
    step |= {"source": "agent", "tool_calls": asked}
    if "usage" in line:
        step |= {"model_name": line["model"], "metrics": _metrics(Usage.model_validate(line["usage"]))}
    return step


def _metrics(usage: Usage) -> dict[str, Any]:
    tokens = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    return {**tokens, "cached_tokens": usage.cached_tokens, "cost_usd": usage.usd}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
