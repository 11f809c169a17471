"""Reading a text file, however it was saved."""

import codecs
import re
import stat
from pathlib import Path

from .errors import InputError

MAX_BYTES = 1_000_000

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_WIDE = tuple(_MARKS.values())
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8_r"]
_CODE_PAGES += ["cp932", "euc_jp", "gb18030", "big5", "euc_kr", "mac_roman"]
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19]")
_WESTERN_MARKS = "‘’‚“”„«»–—…•·€£¥¢©®™°±×÷§µ½¼¾²³¿¡ºª\xa0"


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            raise InputError(f"{path} is a folder. Name a file in it.")
        with path.open("rb") as file:
            return within(file.read(limit + 1), str(path), limit)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def within(content: bytes, name: str, limit: int = MAX_BYTES) -> bytes:
    if len(content) > limit:
        raise InputError(f"{name} is larger than the limit of {limit:,} bytes. Shorten or split it.")
    return content


def decode(content: bytes, name: str) -> str:
    """The text, with no byte-order mark and with every line ending in a line feed."""
    text = _unicode(content, name)
    if text is None:
        text = _legacy(content)
    # Old Windows tools end a file with Ctrl-Z, and some pad it with zeros.
    if text is None or _CONTROL.search(text := text.rstrip("\x00\x1a")):
        raise InputError(f"{name} is not a text file, or its encoding is unknown. Save it as plain text in UTF-8.")
    return _tidy(text)


def encoding_of(content: bytes, text: str) -> str:
    """The encoding in which `decode` read this content as this text, for writing it back."""
    readings = ((encoding, _decoded(content, encoding) or "") for encoding in ("utf-8", *_WIDE, *_CODE_PAGES))
    return next((encoding for encoding, reading in readings if _tidy(reading.rstrip("\x00\x1a")) == text), "utf-8")


def _tidy(text: str) -> str:
    return re.sub("^\ufeff+", "", re.sub("\r{1,2}\n|\r", "\n", text), flags=re.M)


def encoding_notices(path: Path) -> list[str]:
    """A warning when a file that has been read is not Unicode, since the guess at its code page can be wrong."""
    is_guessed = path.is_file() and _unicode(read_bytes(path), str(path)) is None
    return [f"{path} is not UTF-8, so its encoding was guessed. Check its letters, or save it as UTF-8."] * is_guessed


def _unicode(content: bytes, name: str) -> str | None:
    marked = next((encoding for mark, encoding in _MARKS.items() if content.startswith(mark)), None)
    encoding = marked or _wide_without_mark(content) or "utf-8"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        before = content[: error.start].decode(encoding)
        if _CONTROL.search(before) or not (marked or _mostly_utf8(content)):
            return None
        line = before.count("\n") + 1
        cause = f"this line is not valid {encoding.upper()}, though the rest of the file is"
        raise InputError(f"{name}:{line}: {cause}. Retype it, and save the file as UTF-8.") from None


def _mostly_utf8(content: bytes) -> bool:
    text = content.decode(errors="replace")
    broken = text.count("\ufffd")
    return sum(not letter.isascii() for letter in text) - broken >= 3 * broken


def _wide_without_mark(content: bytes) -> str | None:
    """Spaces, line ends and Latin letters hold zero bytes in UTF-16 and UTF-32, and only the right order gives them."""
    if b"\x00" not in content.rstrip(b"\x00"):
        return None
    readings = {encoding: text for encoding in _WIDE if (text := _decoded(content, encoding))}
    plain = {encoding: len(re.findall(r"[\n -~]", text)) / len(text) for encoding, text in readings.items()}
    return max((encoding for encoding in plain if plain[encoding] > 0.02), key=plain.__getitem__, default=None)


def _decoded(content: bytes, encoding: str) -> str | None:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        return None


def _legacy(content: bytes) -> str | None:
    if b"\x00" in content:
        return None
    # A few accents are too little for statistics, so the commonest code page wins wherever it reads well.
    if (western := _decoded(content, "cp1252")) and _reads_as_western(western):
        return western
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_CODE_PAGES, preemptive_behaviour=False).best()
    return str(best) if best else None


def _reads_as_western(text: str) -> bool:
    """Other scripts, read as Western, give long runs of accented letters, or signs in the middle of words."""
    if re.search(r"[^\x00-\x7f\xa0‘’“”«»–—…]{4}|[A-Za-z][£¥¢©§³¼½¾¿±][A-Za-z]|[a-z][À-Þ]", text):
        return False
    return all(letter.isascii() or (letter.isalpha() and letter != "ƒ") or letter in _WESTERN_MARKS for letter in text)
