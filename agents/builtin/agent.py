"""Set up one call of the built-in agent: the role's tools, a session with the model, and the loop."""

import json
from contextlib import ExitStack
from dataclasses import dataclass

from langchain_core.tools import BaseTool

from nextleg.agents.backends.protocol import Host, Reply, Request
from nextleg.agents.outages import Outages
from nextleg.agents.tools.background import Background
from nextleg.agents.tools.browser import Browser, can_browse
from nextleg.agents.tools.files import FileTools
from nextleg.agents.tools.mcp import mcp_tools, require_mcp
from nextleg.agents.tools.terminal import Terminal
from nextleg.agents.tools.toolbox import Toolbox, described, tools_from
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.prompts import render_prompt

from .adapters.base import RequestPrefix
from .loop import REPLY, AgentLoop
from .provider import Provider, ProviderSession
from .status_bar import StatusBarWriter, TodoList


@dataclass
class BuiltinAgent:
    provider: Provider
    options: Options

    def __post_init__(self) -> None:
        require_mcp(self.options)

    def answer(self, request: Request, host: Host) -> Reply:
        parts, mask, outputs = self.options.status_bar, host.meter.ledger.secrets.mask, request.folder / "outputs"
        with ExitStack() as stack:
            terminal = stack.enter_context(Terminal(host.shell, request.cwd, outputs, host.meter.watch))
            background = stack.enter_context(Background(host.meter.watch))
            todo, tools = TodoList(), []
            if request.tools != "none":
                tools = self._own_tools(request, terminal, FileTools(terminal, mask, request.skills), todo)
                tools += mcp_tools(host, self.options, request.folder, background, stack)
            toolbox = Toolbox(tools, outputs, mask, detailed_errors=parts.errors)
            reply = described(REPLY, "End your work with your reply. Call it alone.", request.schema)
            prefix = RequestPrefix(
                tools=[*toolbox.described(), reply] if tools else [],
                schema=None if tools else reply["parameters"],
                cache_key=digest(request.folder),
            )
            variables = {"tools": request.tools, "todo": parts.todo, "schema": json.dumps(reply["parameters"])}
            bar = StatusBarWriter(parts, host.meter, self.provider.pricing.known, todo, toolbox, terminal)
            outages = Outages(host.meter, self.provider.spec, self.options.outage_minutes, host.has_fallback)
            session = ProviderSession(self.provider, prefix, host, background, outages)
            return AgentLoop(request, host, session, toolbox, bar).run(render_prompt("builtin", variables))

    def _own_tools(self, request: Request, terminal: Terminal, files: FileTools, todo: TodoList) -> list[BaseTool]:
        tools = tools_from(terminal.shell, files.read, files.search)
        if request.tools == "edit":
            tools += tools_from(files.edit, files.write)
        if request.role == "evaluator" and can_browse():
            tools += tools_from(Browser(terminal).browser)
        return tools + (tools_from(todo.todo) if self.options.status_bar.todo else [])
