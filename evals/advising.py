"""The call with which gepa has an evaluator's advice rewritten. It is a trial, so it is counted and recorded."""

from dataclasses import replace
from typing import Literal

from ..agents.caller import AgentKeepsFailing
from ..agents.role import Given, Role
from ..graphs.reading import room
from ..orchestrator.contract.model import Model
from .station import Station
from .templates import part


class Advice(Model):
    advice: str


class Experience(Given):
    advice: str
    examples: list[str]


TUNER = Role("tuner", "evaluator", Experience, Advice, tools="none")


class Advising(Model):
    what: Literal["advising"] = "advising"
    experience: Experience

    def carry_out(self, station: Station) -> Advice:
        caller = replace(station.caller(), options=station.players.options.but(prompts={TUNER.name: part("tuner")}))
        try:
            with room(caller, {"advice.md": self.experience.advice}) as cwd:
                return caller.ask(TUNER, self.experience, name=TUNER.name, cwd=cwd)
        except AgentKeepsFailing:
            return Advice(advice=self.experience.advice)
