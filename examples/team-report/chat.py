"""The loop's dealings with the chat. Rewrite `call` and `send` for your own."""

import base64
import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

SERVER = os.environ.get("CHAT_URL", "http://127.0.0.1:8765")
OUTPUTS, KEY = Path(os.environ["NEXTLEG_OUTPUTS"]), os.environ["NEXTLEG_KEY"]
PAGE = f"/pages/{os.environ['NEXTLEG_CYCLE']}"


def call(path, body=None):
    with urlopen(Request(SERVER + path, body), timeout=30) as response:
        return response.read()


def send(text, images=()):
    call("/messages", json.dumps({"key": KEY, "text": text, "images": images}).encode())


def sent():
    """This step's message, as the chat has it."""
    return next((message for message in json.loads(call("/messages")) if message["key"] == KEY), None)


def report():
    return (OUTPUTS / "final/report.md").read_bytes()


def cards():
    return [base64.b64encode(card.read_bytes()).decode() for card in sorted(OUTPUTS.glob("cards/*.png"))]


def remind(what):
    if sent():  # A reminder that was cut off is tried again, with the same key.
        return
    if what == "feedback":
        people = [task["owner"] for task in json.loads((OUTPUTS / "final/tasks.json").read_bytes())]
    else:
        people = Path("workspace/members.txt").read_text().split()
    heard = {file.stem for file in Path(os.environ["NEXTLEG_OUT"]).glob("*.md")}
    if late := [f"@{person}" for person in dict.fromkeys(people) if person not in heard]:
        send(f"Reminder: we still need {what} from {' '.join(late)}")


ACTIONS = {
    "invite": lambda: send(f"Suggestions, please:\n\n{(OUTPUTS / 'draft/draft.md').read_text(encoding='utf-8')}"),
    "upload": lambda: call(PAGE, report()),
    "post": lambda: send(f"The team report: {SERVER}{PAGE}", cards()),
    "remind": remind,
}
CHECKS = {
    "was-sent": lambda: sent() is not None,
    "was-uploaded": lambda: PAGE in json.loads(call("/pages")),
    "link-opens": lambda: call(PAGE) == report(),
    "was-posted": lambda: (message := sent()) and message["images"] == cards(),
}

if __name__ == "__main__":
    name, *words = sys.argv[1:]
    try:
        if name in ACTIONS:
            ACTIONS[name](*words)
        elif not CHECKS[name]():
            sys.exit(f"{name}: no")
    except OSError as error:
        sys.exit(f"{name}: {error}")
