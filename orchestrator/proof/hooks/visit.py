"""Run a URL check. This script starts the server itself, because only then do both share a sandbox's network.

The last line printed says what is wrong, or gives the share of pixels that differ from the reference.
"""

from __future__ import annotations

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PORT_TAKEN = 75
NO_BROWSER = 76
BODY_LIMIT = 16 * 2**20
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--hide-scrollbars"]


class VisitFailed(Exception):
    def __init__(self, reason: str, code: int = 1) -> None:
        super().__init__(reason)
        self.code = code


def listens(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)), 2).close()
    except OSError:
        return False
    return True


def fetch(url: str, server: subprocess.Popen[bytes] | None, deadline: float) -> str:
    """Fetch the page, once the server that was started for it is ready."""
    opener = urllib.request.build_opener(*([urllib.request.ProxyHandler({})] if server or is_local(url) else []))
    while True:
        try:
            with opener.open(url, timeout=max(0.1, deadline - time.monotonic())) as answer:
                return str(answer.read(BODY_LIMIT).decode(answer.headers.get_content_charset("utf-8"), "replace"))
        except urllib.error.HTTPError as error:
            reason, starting = f"it answered with status {error.code}", error.code in (502, 503)
        except Exception as error:  # Whatever a server can do wrong is a reason, not a crash.
            reason, starting = f"it did not answer: {getattr(error, 'reason', error)}", True
        if server and server.poll():
            raise VisitFailed(f"the server exited with code {server.returncode} before it answered")
        if not (server and starting) or time.monotonic() > deadline:
            raise VisitFailed(reason)
        time.sleep(0.1)


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def compare(url: str, reference: Path, folder: Path, deadline: float) -> tuple[float, str]:
    """Return the share of pixels that differ at the reference's size, and the page as rendered."""
    from PIL import Image, ImageChops
    from pixelmatch.contrib.PIL import pixelmatch
    from playwright.sync_api import Error, sync_playwright

    try:
        wanted = Image.open(reference).convert("RGBA")
    except OSError:
        raise VisitFailed(f"the reference image {reference} is missing or damaged") from None
    with sync_playwright() as playwright:
        try:
            program = next(filter(None, map(shutil.which, BROWSERS)), None)
            browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        except Error as error:
            raise VisitFailed(f"Chromium does not start: {error.message.splitlines()[0]}", NO_BROWSER) from None
        try:
            page = browser.new_page(viewport={"width": wanted.width, "height": wanted.height})
            page.goto(url, wait_until="networkidle", timeout=max(1, deadline - time.monotonic()) * 1000)
            page.screenshot(path=folder / "screenshot.png", animations="disabled")
            rendered = page.content()
        except Error as error:
            raise VisitFailed(f"the page does not load: {error.message.splitlines()[0]}") from None
    seen = Image.open(folder / "screenshot.png").convert("RGBA")
    difference, count = Image.blend(wanted, Image.new("RGBA", wanted.size, "white"), 0.9), 0
    # pixelmatch is slow, so it is given only the part that differs.
    if box := ImageChops.difference(wanted, seen).getbbox(alpha_only=False):
        box = (max(0, box[0] - 2), max(0, box[1] - 2), min(wanted.width, box[2] + 2), min(wanted.height, box[3] + 2))
        marked = Image.new("RGBA", (box[2] - box[0], box[3] - box[1]))
        count = pixelmatch(wanted.crop(box), seen.crop(box), marked)
        difference.paste(marked, box)
    difference.save(folder / "difference.png")
    return count / (wanted.width * wanted.height), rendered


def visit(check: dict[str, Any], folder: Path) -> str:
    url, deadline, server = check["url"], time.monotonic() + check["timeout"], None
    if check["serve"]:
        if listens(url):
            raise VisitFailed(f"another server already listens at {url}", PORT_TAKEN)
        server = subprocess.Popen(check["serve"], shell=True, stdout=sys.stderr)
    page, verdict = fetch(url, server, deadline), "it answered"
    if check["screenshot"]:
        ratio, rendered = compare(url, Path(check["screenshot"]), folder, deadline)
        page, verdict = page + rendered, f"mismatch ratio {ratio:.6g}"
    if check["contains"] and check["contains"] not in page:
        raise VisitFailed(f"the page does not contain {check['contains']!r}")
    return verdict


if __name__ == "__main__":
    try:
        print(visit(json.loads(sys.argv[1]), Path(sys.argv[2])))
    except VisitFailed as failure:
        print(failure)
        sys.exit(failure.code)
