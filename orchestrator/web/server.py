"""Serve the page: who is admitted, its routes, and what each answers."""

import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, quote

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.ledger.ledger import open_tables

from .actions import ACTIONS
from .lists import FINISHED_A_PAGE, list_loops, list_runs
from .run_view import PARTS, RunView
from .templating import policy, render

# Any port, so that the page can be reached through an SSH tunnel.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)


class TokenAuth:
    """Admits only someone on this machine who has the page's token, and no other site.

    The token is the first part of every path. A cookie would also go to every other local port.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token
        self.headers = {
            "content-security-policy": f"{policy(True)}; frame-ancestors 'none'",
            "cache-control": "no-store",
            "cross-origin-resource-policy": "same-origin",
            "referrer-policy": "same-origin",
            "x-content-type-options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self.headers)
            await send(message)

        refusal = self._refusal(scope)
        await (PlainTextResponse(refusal, 403) if refusal else self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        if not _LOOPBACK.fullmatch(host):
            return "This page answers only to 127.0.0.1 and localhost."
        if origin != f"http://{host}" and (origin is not None or scope["method"] not in ("GET", "HEAD")):
            return "This request did not come from the page itself."
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return "Open the whole address that `nextleg serve` printed. It changes each time the command starts."
        return None


class Site:
    """Listens from the moment that it is made, so its address can be handed out before `serve` is called."""

    def __init__(self, home: Path, port: int = 0) -> None:
        self.home, token = home, secrets.token_urlsafe(24)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "There is no such port"
            raise InputError(f"Cannot listen on port {port}. {cause}. Leave out --port to get a free one.") from None
        self.root = f"/{token}"
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}{self.root}/"
        app = TokenAuth(self._app(), token)
        # The access log would hold the token.
        config = uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, access_log=False, log_config=None)
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def _app(self) -> Starlette:
        run = f"{self.root}/runs/{{run}}"
        routes = [
            Route(f"{self.root}/", self._runs),
            Route(f"{self.root}/loops", self._loops),
            Route(run, self._run),
            Route(f"{run}/pictures/{{name}}", self._picture),
            Route(f"{run}/file/{{key:int}}", self._file),
            Route(f"{run}/download/{{key:int}}", self._download),
            Route(f"{run}/call/{{name:path}}", self._call),
            Route(f"{run}/{{part}}/{{key:int}}", self._part),
            Route(f"{run}/{{action}}", self._act, methods=["POST"]),
        ]
        return Starlette(routes=routes, exception_handlers={InputError: self._fault, HTTPException: self._fault})

    def _runs(self, request: Request) -> Response:
        skip = _number(request, "skip") or 0
        with closing(open_tables(self.home)) as tables:
            groups, finished = list_runs(tables, self.home, skip)
        pages = {"Newer": max(0, skip - FINISHED_A_PAGE)} if skip else {}
        pages |= {"Older": skip + FINISHED_A_PAGE} if finished > skip + FINISHED_A_PAGE else {}
        return HTMLResponse(
            render("runs.html", root=self.root, groups=groups, pages=pages, skip=skip, finished=finished)
        )

    def _loops(self, request: Request) -> Response:
        with closing(open_tables(self.home)) as tables:
            return HTMLResponse(render("loops.html", root=self.root, loops=list_loops(tables, self.home)))

    def _run(self, request: Request) -> Response:
        with self._view(request) as view:
            return HTMLResponse(view.html())

    def _part(self, request: Request) -> Response:
        name, key = request.path_params["part"], request.path_params["key"]
        with self._view(request) as view:
            if name not in (*PARTS.get(view.started.what, ()), "calls"):
                raise HTTPException(404, "There is no such page.")
            return HTMLResponse(render("part.html", root=self.root, run=view, content=view.part(name, key)))

    def _file(self, request: Request) -> Response:
        with self._view(request) as view:
            content = view.part("file", request.path_params["key"])
            return HTMLResponse(render("part.html", root=self.root, run=view, content=content))

    def _download(self, request: Request) -> Response:
        key = request.path_params["key"]
        with self._view(request) as view:
            if not (file := view.files.beside(key).get(key)):
                raise HTTPException(404, "This file has changed, or is gone.")
            # As an attachment it is never opened as a page of this site, where an SVG's forms could press buttons.
            name = quote(Path(file.name).name, errors="replace")
            headers = {"content-disposition": f"attachment; filename*=utf-8''{name}"}
            return Response(file.read(), headers=headers, media_type=file.picture_type or "application/octet-stream")

    def _call(self, request: Request) -> Response:
        with self._view(request) as view:
            if not (call := view.calls.by_name.get(request.path_params["name"])):
                raise HTTPException(404, "There is no such call.")
            if name := request.query_params.get("picture"):
                if not (path := view.calls.pictures(call).get(name)):
                    raise HTTPException(404, "There is no such picture.")
                return FileResponse(path)
            return HTMLResponse(render("call.html", root=self.root, run=view, call=call, skip=_number(request, "skip")))

    def _picture(self, request: Request) -> Response:
        with self._view(request) as view:
            if not (path := view.picture(request.path_params["name"])):
                raise HTTPException(404, "There is no such picture.")
            return FileResponse(path, media_type="image/png")

    async def _act(self, request: Request) -> Response:
        if not (action := ACTIONS.get(request.path_params["action"])):
            raise HTTPException(404, "There is no such button.")
        run, form = request.path_params["run"], dict(parse_qsl((await request.body()).decode(errors="replace")))
        form = {name: value.replace("\0", "") for name, value in form.items()}
        started = await run_in_threadpool(action, run, form, self.home)
        return RedirectResponse(f"{self.root}/runs/{started or run}", 303)

    @contextmanager
    def _view(self, request: Request) -> Iterator[RunView]:
        with open_run(request.path_params["run"], home=self.home) as ledger:
            yield RunView(ledger, self.home, self.root, _number(request, "upto"), "whole" in request.query_params)

    def _fault(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            text, code = error.detail, error.status_code
        else:
            text, code = Secrets.of(os.environ).mask(str(error)), 409 if request.method == "POST" else 404
        return HTMLResponse(render("fault.html", root=self.root, text=text), code)


def _number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None
