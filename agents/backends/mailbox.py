"""`mailbox:DIR`: each request is a file, and a person or an assistant outside writes the reply next to it."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.git.folders import write_whole

from .protocol import Host, Reply, Request
from .replies import last_json_object, usage_in

_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 3
"""A reply that is not yet whole JSON may be half written. It counts once it has stopped changing."""

_WHERE = {
    "none": "The documents are above, and also in `{cwd}`. Read nothing else.",
    "inspect": "Your working directory is `{cwd}`, a disposable copy. Run what you like there, and nowhere else.",
    "edit": "Your working directory is `{cwd}`. Make your changes there, and nowhere else.",
}
_FOOTER = """

## How to answer this request

{where}{images}
When you have finished, write your reply to `{reply}` as one JSON object that fits this schema.
It is collected at once, and your working directory may then be reused, so write it last.

```json
{schema}
```
"""


class MailboxAgent:
    def __init__(self, argument: str, options: Options) -> None:
        self._folder = Path(argument)
        existing = next(place for place in (self._folder, *self._folder.parents) if os.path.lexists(place))
        if not (argument and existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"mailbox:{argument} needs a folder that you can write, as in mailbox:../mail")

    def answer(self, request: Request, host: Host) -> Reply:
        # The call's folder is the same after a restart, so a reply that came in the meantime is found.
        name = f"{request.role}-{digest(request.folder)[:8]}"
        request_file, reply_file = self._folder / f"{name}.request.md", self._folder / f"{name}.reply.json"
        footer = _FOOTER.format(
            where=_WHERE[request.tools].format(cwd=request.cwd),
            images="".join(f"\nLook at the image `{image}`." for image in request.images),
            reply=reply_file,
            schema=json.dumps(request.schema),
        )
        write_whole(request_file, request.prompt + footer)
        host.progress(f"waits for a reply to {request_file}")
        try:
            while (reply := _read_reply(reply_file)) is None:
                host.meter.watch()
                time.sleep(_POLL_SECONDS)
        except Halt as halt:
            if halt.state == "cancelled":  # After any other stop, a reply is still of use.
                request_file.unlink(missing_ok=True)
            raise
        # Moved away, so that the folder shows what is open and a second try gets a new reply.
        (self._folder / "answered").mkdir(exist_ok=True)
        for path in (reply_file, request_file):
            with suppress(FileNotFoundError):
                path.replace(self._folder / "answered" / path.name)
        host.spend(usage_in(reply))
        return reply


def _read_reply(path: Path) -> Reply | None:
    try:
        settled = time.time() - path.stat().st_mtime > _SETTLE_SECONDS
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        text = decode(content, str(path))
    except InputError as error:
        return str(error) if settled else None
    if (reply := last_json_object(text)) is not None:
        return reply
    return text if text.strip() and settled else None
