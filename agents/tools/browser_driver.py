"""Runs inside the sandbox, where it can reach the model's servers: visits a page, and prints a line of JSON."""

import json
import sys
from base64 import b64encode
from typing import Any

from playwright.sync_api import Error, Page, sync_playwright

_STEP_MILLISECONDS = 10_000


def visit(program: str | None, url: str, steps: list[dict[str, str]], width: int) -> dict[str, Any]:
    notes: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("console", lambda message: notes.append(f"console {message.type}: {message.text}"))
        page.on("pageerror", lambda error: notes.append(f"uncaught: {error.message}"))
        page.on("response", lambda got: notes.append(f"HTTP {got.status}: {got.url}") if got.status >= 400 else None)
        page.goto(url)
        page.set_default_timeout(_STEP_MILLISECONDS)
        for number, step in enumerate(steps, 1):
            try:
                notes += _take(page, **step)
            except Error as error:
                notes.append(f"step {number} failed, and the rest were left out: {error.message}")
                break
        page.set_default_timeout(3 * _STEP_MILLISECONDS)
        page.wait_for_load_state()
        text = "\n".join([f"{page.url} {page.title()!r}", *notes, "", page.locator(":root").aria_snapshot()])
        return {"text": text, "screenshot": b64encode(page.screenshot()).decode()}


def _take(page: Page, do: str, on: str, text: str) -> list[str]:
    if do == "evaluate":
        return [f"{text} gives {json.dumps(page.evaluate(text), default=str)}"]
    target = page.locator(on).first
    if do == "click":
        target.click()
    elif do == "wait":
        target.wait_for()
    elif do == "fill":
        target.fill(text)
    elif do == "press":
        target.press(text)
    else:
        target.select_option(text)
    return []


if __name__ == "__main__":
    try:
        result = visit(**json.loads(sys.argv[1]))
    except Error as error:
        result = {"error": error.message}
    print("\n" + json.dumps(result))
