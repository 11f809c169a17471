"""Git's loose objects and index, without a process for each: a round would spend most of its time starting them."""

import hashlib
import os
import re
import struct
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

FOLDER_MODE = "40000"
Entry = tuple[str, str]
"""A mode and an object id."""
Entries = dict[str, Entry]


def write_object(folder: Path, algorithm: str, kind: str, content: bytes) -> str:
    whole = f"{kind} {len(content)}\0".encode() + content
    name = hashlib.new(algorithm, whole).hexdigest()
    path = folder / name[:2] / name[2:]
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = folder / f"tmp_obj_{os.urandom(8).hex()}"
        draft.write_bytes(zlib.compress(whole, 1))
        draft.replace(path)
    return name


def read_object(folder: Path, name: str, kind: str) -> bytes | None:
    """None if it is packed, borrowed or of another kind. Git can still read it then."""
    try:
        header, _, content = zlib.decompress((folder / name[:2] / name[2:]).read_bytes()).partition(b"\0")
    except OSError:
        return None
    return content if header.startswith(f"{kind} ".encode()) else None


def link_objects(source: Path, target: Path, names: Iterable[str]) -> bool:
    """Hard links, as `git clone --local` makes. False if one is not loose, or `target` is on another disk."""
    try:
        for name in names:
            with suppress(FileExistsError):
                (target / name[:2]).mkdir()
            with suppress(FileExistsError):
                os.link(f"{source}/{name[:2]}/{name[2:]}", f"{target}/{name[:2]}/{name[2:]}")
    except OSError:
        return False
    return True


def parse_tree(content: bytes, algorithm: str) -> Entries:
    entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % hashlib.new(algorithm).digest_size, re.S)
    return {os.fsdecode(name): (mode.decode(), target.hex()) for mode, name, target in entry.findall(content)}


def format_tree(entries: Entries) -> bytes:
    # Git sorts a folder as if its name ended in a slash.
    names = sorted(entries, key=lambda name: os.fsencode(name) + b"/" * (int(entries[name][0]) == int(FOLDER_MODE)))
    return b"".join(os.fsencode(f"{entries[name][0]} {name}\0") + bytes.fromhex(entries[name][1]) for name in names)


def parse_index(content: bytes, algorithm: str) -> Entries | None:
    """Every file by path. None for anything but version 2 with no conflict and no very long path."""
    if not content.startswith(b"DIRC\0\0\0\2"):
        return None
    head = struct.Struct(f">24xI12x{hashlib.new(algorithm).digest_size}sH")
    entries, at = {}, 12
    for _ in range(int.from_bytes(content[8:12])):
        mode, target, length = head.unpack_from(content, at)
        if length >= 0xFFF:  # The flags are in its high bits.
            return None
        entries[os.fsdecode(content[at + head.size : at + head.size + length])] = (f"{mode:o}", target.hex())
        at += (head.size + length + 8) // 8 * 8
    return entries


def format_commit(tree: str, parents: Iterable[str], identity: Mapping[str, str], message: str) -> bytes:
    """`identity` holds git's variables, such as `GIT_AUTHOR_NAME`."""
    lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
    for who in ("AUTHOR", "COMMITTER"):
        name, email = (re.sub(r"[<>\n]", "", identity[f"GIT_{who}_{key}"]).strip() for key in ("NAME", "EMAIL"))
        lines.append(f"{who.lower()} {name} <{email}> {int(time.time())} {time.strftime('%z')}")
    return "\n".join([*lines, "", message.replace("\0", "").rstrip("\n"), ""]).encode(errors="replace")
