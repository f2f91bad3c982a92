"""Putting a bundle's files into their folder, so that neither a full disk nor a user's edits lose anything."""

from __future__ import annotations

import hashlib
import itertools
import re
import tempfile
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path

from tmhw._util.files import replacing
from tmhw.errors import InputError
from tmhw.flow.bundle.manifest import UNFINISHED
from tmhw.model.trained import Model

UNFINISHED_TEXT = b"tmhw has not finished writing this bundle. Some of its files may belong to an older core.\n"
#: The folder inside a bundle that takes a copy of each edited file before that is replaced.
EDITED = "edited"
#: The lines of a file of constraints that tmhw writes. The others are the user's, such as those of the pins.
_OWN_CONSTRAINT = re.compile(
    rb"(create_clock -name a?clk -period [\d.]+ \[get_ports a?clk\]|# The core's one clock\..*)\s*"
)


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    """What a manifest keeps of the files, so that an edit of one can be seen later."""
    return {name: hashlib.sha256(content).hexdigest()[:16] for name, content in files.items()}


def model_file(model: Model) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(Path(scratch, "model.npz"))
        return Path(scratch, "model.npz").read_bytes()


def check_nothing_is_lost(folder: Path, files: Mapping[str, bytes], stale: set[str], why: str) -> None:
    """Refuse to overwrite files that tmhw did not write there. A model.npz that holds this very model may stay."""
    there = [name for name in [*files, *sorted(stale), UNFINISHED] if (folder / name).exists()]
    taken = [name for name in there if name != "model.npz" or (folder / name).read_bytes() != files[name]]
    if taken:
        raise InputError(f"{folder} {why}, and its {taken[0]} would be overwritten; name another folder with -o")


def replace_files(folder: Path, files: Mapping[str, bytes], stale: Collection[str], written: Mapping[str, str]) -> None:
    """Write `files` and remove the `stale` ones. `written` has the digests of the files as tmhw last wrote them.

    Everything is on the disk before the first file is replaced. If the process is killed while it replaces them, one
    more file is left, which says that the bundle is incomplete.
    """
    old = {name: (folder / name).read_bytes() for name in [*files, *stale] if (folder / name).is_file()}
    new = {name: _with_users_lines(name, content, old.get(name, b"")) for name, content in files.items()}
    changed = (
        name for name, digest in digests(old).items() if digest != written.get(name) and not name.endswith(".json")
    )
    edited = [name for name in changed if old[name] != new.get(name)]
    for name in edited:
        copies = (folder / EDITED / f"{name}{f'.{count}' * (count > 1)}" for count in itertools.count(1))
        with replacing(next(copy for copy in copies if not copy.exists())) as file:
            file.write(old[name])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as staging:
        for name, content in {UNFINISHED: UNFINISHED_TEXT, **new}.items():
            with replacing(Path(staging, name)) as file:
                file.write(content)
        for name in [UNFINISHED, *new]:
            Path(staging, name).replace(folder / name)
    for name in [*stale, UNFINISHED]:
        (folder / name).unlink(missing_ok=True)
    if edited:
        warnings.warn(
            f"{', '.join(edited)} may have been edited, so {folder / EDITED} has a copy of each", stacklevel=1
        )


def _with_users_lines(name: str, content: bytes, old: bytes) -> bytes:
    if not name.endswith((".xdc", ".sdc")):
        return content
    own = content.splitlines(keepends=True)
    return content + b"".join(
        line for line in old.splitlines(True) if line not in own and not _OWN_CONSTRAINT.fullmatch(line)
    )
