"""Whether a link opens."""

import re
from urllib.parse import quote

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
