"""Poll a loop's schedule, files, links and commands, and append what is new to `signals.jsonl`."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice, takewhile
from typing import Any
from urllib.parse import quote

from nextleg.orchestrator.contract.text import digest, plural
from nextleg.orchestrator.git.folders import write_whole
from nextleg.orchestrator.ledger.loops import CycleOpened

from .files import content_digest, matching_files, stamp_of, why_unfinished
from .loop import Loop
from .schedule import times_after
from .signals import SignalLine, append, read_new, unused
from .spec import SCHEDULE, Watch

_STATE_FILE = "seen.json"
_TRY_SECONDS = 30
_MOST_MISSED = 1000


@dataclass
class PollState:
    """What the last poll saw. It is saved after its signals, which a crash in between repeats under the same ids."""

    seen: dict[str, Any] = field(default_factory=dict)
    looks: int = 0
    """How many polls have found something, so that a thing which comes back is a new signal."""

    def signal(self, name: str, text: str, mark: object, path: str = "") -> SignalLine:
        return SignalLine(id=digest(name, path, mark, self.looks), name=name, text=text, path=path)


def poll(loop: Loop) -> None:
    """Poll everything once, and read the new signals into the ledger. The caller holds the loop's lock."""
    if not loop.file.exists():
        return  # Its folder was moved. Files that seem to be gone would count again at the new place.
    loop.warnings, loop.unfinished = [], set()
    old = _load_state(loop)
    new, lines, renamed = PollState(looks=old.looks), [], cache(partial(_renamed, loop, old))
    if schedule := loop.spec.schedule:
        key = f"{schedule} {loop.spec.timezone}"
        new.seen[key] = since = old.seen.get(key, _just_before(loop))
        due = takewhile(loop.now().__ge__, times_after(schedule, loop.zone, since))
        if times := list(islice(due, _MOST_MISSED)):
            missed = f", and {plural(len(times) - 1, 'later time')} that came before this look" * (len(times) > 1)
            lines.append(SignalLine(id=digest(key, times[0]), name=SCHEDULE, text=f"due {loop.when(times[0])}{missed}"))
            new.seen[key] = loop.now()
    for watch in loop.spec.watches:
        key = digest(watch.id, watch.files, watch.changed, watch.link, watch.command)
        poll_watch = _poll_files if watch.files or watch.changed else _poll_link_or_command
        seen = new.seen.setdefault(key, {})
        found = list(poll_watch(loop, watch, new, old.seen.get(key), seen))
        lines += [line for line in found if _identity(seen[line.path] if line.path else seen) not in renamed()]
    if lines:
        append(loop, lines)
        new.looks += 1
    if new != old:
        write_whole(loop.folder / _STATE_FILE, json.dumps(vars(new)))
    read_new(loop)


def _load_state(loop: Loop) -> PollState:
    try:
        return PollState(**json.loads((loop.folder / _STATE_FILE).read_bytes()))
    except FileNotFoundError:
        return PollState()
    except (ValueError, TypeError):
        loop.warnings.append(f"{_STATE_FILE} was damaged, so files that have counted may count once more.")
        return PollState()


def _renamed(loop: Loop, old: PollState) -> set[str]:
    """The files and results that have acted under a name, or for a watch, that is gone. They do not act again."""
    groups = [seen for seen in old.seen.values() if isinstance(seen, dict)]
    entries = [("", seen) for seen in groups if isinstance(seen.get("watch"), str)]
    entries += [(path, e) for seen in groups for path, e in seen.items() if isinstance(e, dict) and "watch" in e]
    watches = {watch.id for watch in loop.spec.watches}
    gone = [(path, e) for path, e in entries if e["watch"] not in watches or not loop.path(path).exists()]
    waiting = {(name, signal.path) for name in {e["watch"] for _, e in gone} for signal in unused(loop, name)}
    return {_identity(entry) for path, entry in gone if (entry["watch"], path) not in waiting}


def _identity(entry: dict[str, Any]) -> str:
    """What a rename leaves alone: the content, and a file's size and time of modification."""
    return f"{entry.get('mark')} {entry.get('stamp', '').rpartition(' ')[0]}"


def _just_before(loop: Loop) -> float:
    """A first tick from cron comes a moment after its minute, which counts unless a cycle has opened since."""
    opened = loop.ledger.last(CycleOpened)
    return max(loop.now() // 60 * 60 - 1, opened.time if opened else 0)


def _poll_files(
    loop: Loop, watch: Watch, poll_state: PollState, before: dict[str, Any] | None, seen: dict[str, Any]
) -> list[SignalLine]:
    """Signal each file whose content is new. Times do not count: a checkout or a sync tool changes them all."""
    lines = []
    for name in matching_files(loop, watch.files or watch.changed or ""):
        path, known = loop.path(name), (before or {}).get(name, {})
        try:
            if name != os.fsencode(name).decode(errors="replace"):
                raise OSError(0, "its name is not UTF-8")
            if (stamp := stamp_of(path)) == known.get("stamp"):
                seen[name] = known | {"watch": watch.id}
                continue
            fault, mark = why_unfinished(path), content_digest(path)
            fault = fault or ("it is still growing" if stamp_of(path) != stamp else "")
        except OSError as error:
            fault = f"it cannot be read: {error.strerror}"
        if fault:
            seen[name] = {"mark": known.get("mark")}
            loop.unfinished.add(name)
            loop.warnings.append(f"{os.fsencode(name).decode(errors='replace')} does not count yet: {fault}.")
            continue
        seen[name] = {"stamp": stamp, "mark": mark, "watch": watch.id}
        # A wait that stopped counting a file while it was being rewritten must hear that it is whole again.
        is_back = known and "stamp" not in known and any(signal.path == name for signal in unused(loop, watch.id))
        if (mark != known.get("mark") or is_back) and (watch.files or before is not None):
            lines.append(
                poll_state.signal(watch.id, f"{name} {'changed' if known.get('mark') else 'arrived'}", mark, name)
            )
    return lines


def _poll_link_or_command(
    loop: Loop, watch: Watch, poll_state: PollState, before: dict[str, Any] | None, seen: dict[str, Any]
) -> Iterator[SignalLine]:
    seen |= (before or {}) | {"watch": watch.id}
    if not before or not 0 <= loop.now() - before["time"] < watch.every:
        if watch.link:
            fault = link_fault(os.path.expandvars(watch.link), _TRY_SECONDS)
            mark, text, trouble = "dead" if fault else "", f"{watch.link} is dead: {fault}", ""
        else:
            text, trouble = _run_watch_command(loop, watch)
            mark = digest(text) if text else ""
        if mark and mark != seen.get("mark"):
            yield poll_state.signal(watch.id, text, mark)
        seen |= {"time": loop.now(), "mark": mark, "trouble": trouble}
    if seen["trouble"]:
        loop.warnings.append(f"The command of the watch {watch.id} {seen['trouble']}.")


def _run_watch_command(loop: Loop, watch: Watch) -> tuple[str, str]:
    """What the command found, or nothing while it exits with another code than 0. And what is wrong with it."""
    from nextleg.orchestrator.sandbox.processes import end_leftovers
    from nextleg.orchestrator.sandbox.sandbox import Access
    from nextleg.orchestrator.sandbox.shell import Command, Shell, read_log

    end_leftovers(jobs := loop.folder / "jobs")
    log, errors = loop.folder / "watch.log", loop.folder / "watch-errors.log"
    shell = Shell(jobs, access=Access(secrets=loop.spec.env))
    finished = shell.run(Command(watch.command or "", loop.file.parent, log, _TRY_SECONDS, error_log=errors))
    if finished.cut_off or finished.code in (126, 127):
        return "", f"was cut off ({finished.cut_off})" if finished.cut_off else "cannot be run"
    return ("" if finished.code else read_log(log, 4000).strip() or f"{watch.command} exited with 0"), ""


_LARGEST_PAGE = 2**22


def link_fault(url: str, timeout: float, contains: str | None = None) -> str:
    """Why the link does not open, or nothing."""
    from http.client import HTTPException  # With ssl, too heavy for a watcher that has no link to try.
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    if not re.match("https?://", url, re.I):
        return "it is not an http or https address"
    try:
        request = Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "nextleg"})
        with urlopen(request, timeout=timeout) as response:
            charset = response.headers.get_content_charset() or "utf-8"
            if contains and contains not in response.read(_LARGEST_PAGE).decode(charset, "replace"):
                return f"the page does not contain {contains!r}"
    except HTTPError as error:
        error.close()
        return f"it answered with {error.code}"
    except (OSError, HTTPException, ValueError, LookupError) as error:
        return f"it did not answer ({getattr(error, 'reason', error)})"
    return ""
