"""Telling sound from other data."""

from __future__ import annotations

import re
from pathlib import Path

SUFFIXES = (".wav", ".flac", ".ogg", ".aif", ".aiff")
_FILE_NAME = re.compile(rf'[^,;\t"]{{0,200}}\w(?:{"|".join(map(re.escape, SUFFIXES))})\b', re.IGNORECASE)
#: A list of clips has at most so many columns. A table of features may name its files too, but it has more.
_MOST_COLUMNS, _USUAL_COLUMNS = 8, 3


def is_sound_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def sound_files_in(folder: Path) -> list[Path]:
    """Hidden files, such as those that macOS leaves beside each file, are not among them."""
    found = (path for path in folder.rglob("*") if is_sound_file(path) and path.is_file())
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))


def is_sound(path: Path) -> bool:
    """Whether this is a sound file, a folder with some, or a table that names some which lie beside it."""
    if path.is_dir():
        return not any(path.glob("*images*")) and bool(sound_files_in(path))
    if is_sound_file(path) or not path.is_file():
        return is_sound_file(path)
    with path.open("rb") as file:
        start = file.read(1 << 14).replace(b"\0", b"").decode(errors="replace")
    for line in start.splitlines():
        if name := _FILE_NAME.search(line):
            lies_beside = (path.parent / name[0].strip().replace("\\", "/")).is_file()
            return len(re.split("[,;\t]", line)) <= (_MOST_COLUMNS if lies_beside else _USUAL_COLUMNS)
    return False
