"""Call an agent: once for each name, within the budget, and with its reply validated."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import AgentSlot, Options
from nextleg.orchestrator.contract.text import clip, each_text, legible, one_line
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.ledger.activity import Activity, Call, FailedCall, Spent
from nextleg.orchestrator.ledger.calls import CallEnded, CallSpent, CallStarted
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.prompts import render_prompt
from nextleg.orchestrator.sandbox.shell import Shell

from .backends.protocol import Agent, CallFailed, Host, RateLimited, Reply, Request, Unavailable
from .backends.replies import REPLY_FILE, ReplyFile, reply_in, usage_in
from .outages import LONG_WAIT, LONGEST_PAUSE, Fallbacks, Outages
from .roles.role import InputT, ReplyT, Role
from .skills import find_skills, skills_section

TRIES = 3


class AgentKeepsFailing(Halt):
    def __init__(self, role: str, error: str) -> None:
        super().__init__("blocked", f"the {role} failed {TRIES} times in a row; last, {one_line(error, 600)}")


@dataclass(frozen=True)
class WorkingCopy:
    """The checkout whose content is part of the reply, and the tree that it held before the call."""

    checkout: Checkout
    before: str
    opened: str | None = None
    """The tree that its round began with, which differs from `before` after an earlier call was cut off."""

    def tree(self) -> str:
        self.checkout.restore_if_deleted(self.before)
        return self.checkout.snapshot()


@dataclass(frozen=True)
class Caller:
    """Makes the calls of one run, and records each in its ledger."""

    agents: Mapping[AgentSlot, Agent]
    options: Options
    meter: Meter
    shell: Shell
    folder: Path
    """Gets a folder for each call."""
    fallbacks: Fallbacks
    project_skills: Callable[[], Sequence[Path]] = tuple
    """Returns the folders that hold the project's skills."""

    def using(self, shell: Shell) -> "Caller":
        return replace(self, shell=shell)

    def finished(self, role: Role[InputT, ReplyT], name: str) -> ReplyT | None:
        """Return the reply of the call with this name, if it has been made."""
        call = self.meter.ledger.get(Call, name)
        return role.reply.model_validate(call.reply) if call else None

    def forget_reply(self, name: str) -> None:
        """Have the call made again, though its reply was kept: some of its files could not be stored."""
        (self.folder / name / REPLY_FILE).unlink(missing_ok=True)

    def ask(
        self,
        role: Role[InputT, ReplyT],
        inputs: InputT,
        *,
        name: str,
        cwd: Path,
        subject: str = "",
        images: Sequence[Path] = (),
        work: WorkingCopy | None = None,
        renew: Callable[[], object] = lambda: None,
    ) -> ReplyT:
        """Make the call of this name, unless the ledger holds its reply. `renew` prepares `cwd` for a retry."""
        last_error, tries = "", Counter[str]()
        while (reply := self.finished(role, name)) is None:
            self.meter.before_call()
            spec = self.fallbacks.usable(role.slot)[0]
            request = self._request(role, inputs, name, cwd, subject, images, last_error)
            try:
                self._call(role.slot, spec, request, name, work)
                continue
            except CallFailed as failure:
                last_error, tries[spec] = str(failure), tries[spec] + 1
                if tries[spec] >= TRIES:
                    self._hand_over(role.slot, spec, AgentKeepsFailing(role.name, last_error))
            except RateLimited as limit:
                self.fallbacks.take_over(role.slot, str(limit), spec=spec, seconds=max(limit.seconds, LONG_WAIT))
            except Halt as halt:
                self._hand_over(role.slot, spec, halt)
            renew()
        return reply

    def _hand_over(self, slot: AgentSlot, spec: str, halt: Halt) -> None:
        """Let a fallback take the place of an agent that cannot go on. With none left, raise the halt."""
        if halt.state != "blocked" or self.fallbacks.usable(slot) == [spec]:
            raise halt
        self.meter.between_steps()  # The halt may be the run's, and no fault of this agent.
        if not self.fallbacks.take_over(slot, halt.reason, spec=spec):
            raise halt

    def _request(
        self,
        role: Role[InputT, ReplyT],
        inputs: InputT,
        name: str,
        cwd: Path,
        subject: str,
        images: Sequence[Path],
        last_error: str,
    ) -> Request:
        ledger = self.meter.ledger
        variables = {"sandboxed": bool(self.shell.sandbox), "network": self.shell.access.network, **dict(inputs)}
        prompt = render_prompt(role.name, variables, self.options.prompts.get(role.name, role.prompt))
        skills = [] if role.tools == "none" else find_skills([*map(Path, self.options.skills), *self.project_skills()])
        prompt += skills_section(skills)
        if last_error:
            prompt += f"\n## An earlier try of this call failed\n\n{clip(last_error, 1500)}\n"
        previous = ledger.last(Call, f"{role.name}/{subject}")
        request = Request(
            role=role.name,
            prompt=ledger.secrets.mask(prompt).encode(errors="replace").decode(),
            schema=_schema(role.reply),
            parse=partial(_parse, role, inputs),
            tools=role.tools,
            cwd=cwd,
            folder=self.folder / name,
            brief=inputs.brief(),
            subject=subject,
            turn=previous.turn + 1 if previous else 0,
            images=images,
            skills=[skill.folder for skill in skills],
        )
        request.folder.mkdir(parents=True, exist_ok=True)
        (request.folder / "prompt.md").write_text(request.prompt, encoding="utf-8")
        (request.folder / "schema.json").write_text(json.dumps(request.schema))
        (request.folder / "brief.json").write_text(ledger.secrets.mask(json.dumps(request.brief)))
        return request

    def _call(self, slot: AgentSlot, spec: str, request: Request, name: str, work: WorkingCopy | None) -> None:
        usage, seconds_left = Usage(), self.meter.left().seconds
        activity = Activity(role=request.role, checkpoint=request.subject, round=request.brief.get("round"))
        about = {"name": name, "role": request.role, "subject": request.subject, "agent": spec.partition(" ")[0]}
        started, ended = CallStarted(**about, round=activity.round, pid=os.getpid()), CallEnded(name=name)

        def spend(more: Usage) -> None:
            nonlocal usage
            if more != Usage():
                # A price that comes late, as a program's does, covers the call's earlier tokens.
                counted, usage = Spent.of(usage), usage + more
                self.meter.count(Spent.of(usage) - counted, CallSpent(name=name, usage=usage))

        def progress(detail: str) -> None:
            # Masked first, since a secret that was cut short would no longer be recognised.
            self.meter.ledger.add(activity.but(detail=one_line(self.meter.ledger.secrets.mask(detail), 300)))

        def seconds() -> float:
            return round(max(0, seconds_left - self.meter.left().seconds), 3)

        access = replace(self.shell.access, readable=[*self.shell.access.readable, *request.skills])
        host = Host(
            replace(self.shell, access=access), self.meter, spend, progress, self.fallbacks.usable(slot) != [spec]
        )
        reply_file = ReplyFile(request, host)
        try:
            if (kept := reply_file.recover()) is not None:
                reply, usage = request.parse(kept), usage_in(kept)
            else:
                self.meter.count(Spent(calls=1), started, activity)
                reply = request.parse(self._answer(slot, spec, request, host, has_answered=lambda: usage != Usage()))
            fields, took = reply.model_dump(exclude_defaults=True), seconds()
            if work:
                reply_file.keep(fields, usage)  # Taking the files in can be slow, or fill the disk.
            tree = work.tree() if work else None
            if work and (refused := work.checkout.refused):
                self.forget_reply(name)
                raise CallFailed("; ".join(f"{path} was not stored: {why}" for path, why in refused.items()))
        except CallFailed as failure:
            error = clip(str(failure), 2000)
            self.meter.spend(
                None, FailedCall(name=name, role=request.role, error=error, usage=usage, seconds=seconds()), ended
            )
            raise
        except (Halt, RateLimited):
            self.meter.ledger.add(ended)
            raise
        call = Call(
            **about,
            turn=request.turn,
            reply=fields,
            usage=usage,
            seconds=took,
            prompt_bytes=len(request.prompt.encode()),
            transcript=str(request.folder),
            before=(work.opened or work.before) if work else None,
            tree=tree,
        )
        self.meter.count(Spent(unpriced_calls=int(usage.usd is None)), call, ended)

    def _answer(
        self, slot: AgentSlot, spec: str, request: Request, host: Host, has_answered: Callable[[], bool]
    ) -> Reply:
        """Get the agent's answer, waiting through its provider's limits and outages. They use up no try."""
        agent = self.agents[slot] if spec == self.options.agents[slot] else self.fallbacks.agents[spec]
        outages, limited = Outages(self.meter, spec, self.options.outage_minutes, host.has_fallback), 0.0
        while True:
            seconds_left = self.meter.left().seconds
            try:
                answer = agent.answer(request, host)
            except RateLimited as limit:
                if (limited := limited + limit.seconds) > LONG_WAIT and host.has_fallback:
                    raise
                self.meter.wait(str(limit), limit.seconds)
            except Unavailable as fault:
                # A program retries for minutes before it reports an outage. With more jobs, others used that time.
                if self.options.jobs == 1 and seconds_left - self.meter.left().seconds < LONGEST_PAUSE:
                    self.meter.rewind(seconds_left)
                outages.wait(fault, has_answered=has_answered())
            else:
                outages.end()
                return answer
            self.meter.before_call()
            host.progress("tries again")


@cache
def _schema(reply: type[Model]) -> dict[str, Any]:
    schema = reply.model_json_schema()
    # The prompts ask for checks as plain commands, and an agent program may hold its model to this schema.
    if check := schema.get("$defs", {}).get("Check"):
        schema["$defs"]["Check"] = {"anyOf": [{"type": "string"}, check]}
    return schema


def _parse(role: Role[InputT, ReplyT], inputs: InputT, raw: Reply) -> ReplyT:
    value = reply_in(raw) if isinstance(raw, str) else raw
    if isinstance(value, dict) and (keys := value.keys() - {"usage"}) and keys.isdisjoint(role.reply.model_fields):
        # Where every field has a default, an agent's `{"error": ...}` would pass for a reply. Prose may quote JSON.
        if not isinstance(raw, str) or raw.rstrip("`\r\n ").endswith("}") or not role.text_field:
            said = one_line(json.dumps(value, ensure_ascii=False), 900)
            raise CallFailed(f"its reply has no key of the schema: {said}")
        value = raw
    if isinstance(value, str):
        if not role.text_field:
            raise CallFailed(f"its reply holds no JSON object: {one_line(value) or 'it is empty'}")
        value = {role.text_field: clip(value.strip(), 2000)}
    fields = {key: field for key, field in value.items() if key != "usage" and field is not None}
    try:
        reply = role.reply.model_validate(each_text(fields, legible))
    except RecursionError:
        raise CallFailed("its reply is nested too deeply") from None
    except ValidationError as error:
        raise CallFailed(f"its reply does not fit the schema: {summarise(error)}") from None
    if fault := inputs.fault_in(reply):
        raise CallFailed(fault)
    return reply
