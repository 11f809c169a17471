"""The sandbox on macOS. In a profile, the last rule that matches decides."""

from .view import View

_START = """\
(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny signal process-info* (target others))
(allow signal process-info* (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))"""
_WITH_NETWORK = '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))'
_WITHOUT_NETWORK = """\
(deny network-outbound (remote ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny mach-lookup (global-name "com.apple.SecurityServer"))"""
_RULES = {
    "hidden": "(deny file-read-data {path})\n(deny file-write* {path})",
    "read": "(allow file-read-data {path})\n(deny file-write* {path})",
    "write": "(allow file-read-data {path})\n(allow file-write* {path})\n"
    "(allow network-outbound (remote unix-socket {path}))",
}


def arguments(view: View, network: bool) -> list[str]:
    profile, parameters = [_START, _WITH_NETWORK if network else _WITHOUT_NETWORK], []
    for number, (path, right) in enumerate(view):
        # As a parameter, a path cannot be read as part of the profile.
        parameters += ["-D", f"P{number}={path}"]
        profile.append(_RULES[right].format(path=f'(subpath (param "P{number}"))'))
    return ["sandbox-exec", *parameters, "-p", "\n".join(profile)]
