"""Load the agents of a run, and make the `Caller` through which they are used."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.options import AgentSlot, Options
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.sandbox.sandbox import Access, Sandbox, use_sandbox
from nextleg.orchestrator.sandbox.shell import Shell

from .backends.protocol import Agent
from .backends.registry import load_agent
from .caller import Caller
from .outages import Fallbacks


@dataclass(frozen=True)
class Agents:
    """The agents of a run, checked before anything starts."""

    options: Options
    agents: dict[AgentSlot, Agent]
    sandboxed: bool
    fallbacks: dict[str, Agent] = field(default_factory=dict)
    hidden: Sequence[Path] = ()
    """What their sandbox must never show, such as an experiment's answers."""


def load_agents(options: Options, *, with_fallbacks: bool = False) -> Agents:
    """Load the agent of each slot that is not switched off. Slots with the same spec share one.

    Only a goal's run has fallbacks: a measurement or a trial call must be of the agent that was named.
    """
    specs = {slot: spec for slot, spec in options.agents.items() if options.plays(slot)}
    spare = options.fallback if with_fallbacks else []
    loaded = {spec: load_agent(spec, options) for spec in dict.fromkeys([*specs.values(), *spare])}
    has_model = any(not spec.startswith("replay:") for spec in loaded)
    agents = {slot: loaded[spec] for slot, spec in specs.items()}
    return Agents(
        options, agents, use_sandbox(options.sandbox, has_model=has_model), {spec: loaded[spec] for spec in spare}
    )


def make_caller(
    ledger: Ledger,
    loaded: Agents,
    limits: Limits,
    *,
    home: Path,
    hidden: Sequence[Path] = (),
    readable: Sequence[Path] = (),
    access: Access | None = None,
    clone: Path | None = None,
) -> Caller:
    """Make a run's `Caller`. `hidden`, `readable` and `clone` shape its sandbox. The state directory is hidden."""
    folder = run_folder(home, ledger.run)
    meter = Meter(ledger, limits)
    notify_once = cache(lambda text: ledger.add(Notice(text=text)))
    sandbox = Sandbox([home, *loaded.hidden, *hidden], readable, clone, notify_once) if loaded.sandboxed else None
    shell = Shell(folder / "jobs", sandbox, meter.watch, access or Access())
    return Caller(
        loaded.agents,
        loaded.options,
        meter,
        shell,
        folder / "calls",
        Fallbacks(ledger, loaded.options, loaded.fallbacks),
    )
