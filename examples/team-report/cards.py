"""Draws a PNG card for each task, with nothing but the standard library. Its small font knows A to Z and digits."""

import json
import os
import struct
import sys
import textwrap
import zlib
from pathlib import Path

# Five rows of three dots for each letter, a row to an octal digit.
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .,-:"
SHAPES = """25755 65656 34443 65556 74647 74644 34553 55755 72227 11152 55655 44447 57755 65555 25552 65644 25563 65655
34216 72222 55557 55552 55775 55255 55222 71247 75557 26227 61247 61216 55711 74616 34757 71222 75757 75716 00000 00002
00024 00700 02020"""
FONT = dict(zip(LETTERS, SHAPES.split(), strict=True))
COLUMNS, SCALE, UNKNOWN = 26, 5, "61202"


def card(owner, task):
    lines = [f" {line}".ljust(COLUMNS)[:COLUMNS] for line in ("", owner, "", *textwrap.wrap(task, COLUMNS - 2), "")]
    rows = []
    for line in lines:
        shapes = [FONT.get(letter.upper(), UNKNOWN) + "00" for letter in line]
        for row in range(7):
            dots = [int(shape[row]) & bit for shape in shapes for bit in (4, 2, 1, 0)]
            rows += [b"\0" + bytes(30 if dot else 245 for dot in dots for _ in range(SCALE))] * SCALE
    header = struct.pack(">IIBBBBB", len(rows[0]) - 1, len(rows), 8, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def is_picture(path):
    content = path.read_bytes() if path.exists() else b""
    return content.startswith(b"\x89PNG") and content[-8:-4] == b"IEND"


if __name__ == "__main__":
    tasks = json.loads(Path(os.environ["NEXTLEG_OUTPUTS"], "final/tasks.json").read_bytes())
    for number, task in enumerate(tasks, 1):
        path = Path(os.environ["NEXTLEG_OUT"], f"{number:02}.png")
        if sys.argv[1] == "draw":
            path.write_bytes(card(task["owner"], task["task"]))
        elif not is_picture(path):
            sys.exit(f"the card for {task['owner']} is not a picture")
