"""The call with which gepa has an evaluator's advice rewritten. It is a trial, so it is counted and recorded."""

from dataclasses import replace
from typing import Literal

from nextleg.agents.caller import AgentKeepsFailing
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.prompts import part
from nextleg.graphs.review.readers import documents_folder
from nextleg.orchestrator.contract.model import Model


class Advice(Model):
    advice: str


class Experience(RoleInput):
    advice: str
    examples: list[str]


TUNER = Role("tuner", "evaluator", Experience, Advice, tools="none")


class AdviceTrial(Model):
    what: Literal["advising"] = "advising"
    experience: Experience

    def carry_out(self, station: TrialContext) -> Advice:
        caller = replace(station.caller(), options=station.players.options.but(prompts={TUNER.name: part("tuner")}))
        try:
            with documents_folder(caller, {"advice.md": self.experience.advice}) as cwd:
                return caller.ask(TUNER, self.experience, name=TUNER.name, cwd=cwd)
        except AgentKeepsFailing:
            return Advice(advice=self.experience.advice)
