"""The sandbox on macOS. In a profile, the last rule that matches decides.

A profile can refuse a path, but cannot leave it out or change it. So a command gets a home folder of links, in which
a tool finds its settings without their secrets, and takes the rest for absent and not for broken.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from nextleg.orchestrator.contract.text import digest

from .credentials import SETTINGS_VARIABLES
from .scratch import Scratch
from .view import View

_START = """\
(version 1)
(allow default)
(deny file-read-data)
(deny file-write*)
(allow file-read-data (literal "/") (subpath "/dev"))
(allow file-write* (subpath "/dev"))
(allow file-read-data (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db"))
(deny signal process-info* (target others))
(allow signal process-info* (target same-sandbox))
(deny appleevent-send lsopen job-creation user-preference-write)
(deny mach-lookup (global-name "com.apple.pasteboard.1"))
(deny mach-lookup (global-name "com.apple.securityd.xpc") (global-name "com.apple.security.agent"))
(deny network-outbound (remote unix-socket))"""
# TLS needs the security server. The login keychain stays closed all the same, since its files are hidden.
_WITH_NETWORK = '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))'
_WITHOUT_NETWORK = """\
(deny network-outbound (remote ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny mach-lookup (global-name "com.apple.SecurityServer"))"""
_RULES = {
    "hidden": "(deny file-read-data (subpath {path}))\n(deny file-write* (subpath {path}))",
    "read": "(allow file-read-data (subpath {path}))\n(deny file-write* (subpath {path}))",
    "write": "(allow file-read-data (subpath {path}))\n(allow file-write* (subpath {path}))\n"
    "(allow network-outbound (remote unix-socket (subpath {path})))",
    "list": "(allow file-read-data (literal {path}))",
}
# The system's mktemp prefers the user's own temporary folder to TMPDIR.
_MKTEMP = """\
#!/bin/sh
flags= name=tmp
while getopts :dqut: flag; do
  case $flag in t) name=$OPTARG ;; [dqu]) flags="$flags -$flag" ;; *) exec /usr/bin/mktemp "$@" ;; esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "${TMPDIR%/}/$name.XXXXXXXXXX"
"""


def arguments(view: View, network: bool) -> list[str]:
    # Bun, pytest and others list each folder on the way to their files.
    on_the_way = {folder for path, right in view if right != "hidden" for folder in path.parents}
    profile, parameters = [_START, _WITH_NETWORK if network else _WITHOUT_NETWORK], []
    for number, (path, rule) in enumerate([*view, *((folder, "list") for folder in sorted(on_the_way))]):
        # As a parameter, a path cannot be read as part of the profile.
        parameters += ["-D", f"P{number}={path}"]
        profile.append(_RULES[rule].format(path=f'(param "P{number}")'))
    return ["sandbox-exec", *parameters, "-p", "\n".join(profile)]


def environment(view: View, scratch: Scratch, env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` with the command's own home and temporary folder, and extend the view to show them."""
    home, tmp = _make_home(view, scratch), scratch.tmp.resolve()
    view.set("read", [home])
    view.set("write", [tmp])
    own = {"TMPDIR": tmp, "CLAUDE_CODE_TMPDIR": tmp, "TMPPREFIX": tmp / "zsh"}
    for name in ("HOME", "XDG_CONFIG_HOME", *SETTINGS_VARIABLES):
        if name in env and (path := Path(env[name])).is_relative_to(Path.home()):
            if name == "HOME" and path != Path.home():
                continue  # An agent program was given a home of its own.
            own[name] = home / path.relative_to(Path.home())
    java = f'"-Djava.io.tmpdir={tmp}" "-Duser.home={home}" {env.get("JAVA_TOOL_OPTIONS", "")}'
    path_variable = f"{home}/.nextleg-bin{os.pathsep}{env.get('PATH', os.defpath)}"
    return {**env, **{name: str(path) for name, path in own.items()}, "JAVA_TOOL_OPTIONS": java, "PATH": path_variable}


def _make_home(view: View, scratch: Scratch) -> Path:
    real_home = Path.home().resolve()
    shown = [path for path, right in view if right != "hidden"]
    places = sorted(path for path in {*shown, *view.links, *view.replaced} if real_home in path.parents)
    home = scratch.folder / f"home-{digest(places, sorted(view.replaced.items()))}"
    if home.exists():
        return home
    draft = Path(mkdtemp(dir=scratch.folder))
    (draft / ".nextleg-bin").mkdir()
    (draft / ".nextleg-bin/mktemp").write_text(_MKTEMP)
    (draft / ".nextleg-bin/mktemp").chmod(0o755)
    (draft / "Library").mkdir()
    (draft / "Library/Caches").symlink_to(scratch.cache)
    for path in places:
        place = draft / path.relative_to(real_home)
        # Nothing is ever made through a link, which leads to the user's own files.
        if not any(step.is_symlink() for step in (place, *place.parents) if draft in step.parents):
            place.parent.mkdir(parents=True, exist_ok=True)
            if (content := view.replaced.get(path.resolve())) is not None:
                place.write_bytes(content)
            elif not place.exists():
                place.symlink_to(path)
    with suppress(OSError):  # Another command made the same meanwhile.
        draft.rename(home)
    return home
