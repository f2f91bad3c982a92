"""core.json, which holds the options that made a bundle's core of its model."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path

from tmhw._util.json_values import JsonObject
from tmhw.errors import InputError
from tmhw.flow.cores.options import CoreOptions

MANIFEST = "core.json"
MANIFEST_VERSION = 3
#: This file is in a bundle only while its other files are being replaced.
UNFINISHED = "INCOMPLETE.txt"


def manifest_of(options: CoreOptions, digests: dict[str, str]) -> str:
    return json.dumps({"version": MANIFEST_VERSION, **dataclasses.asdict(options), "files": digests}, indent=2) + "\n"


def written_files(folder: Path, manifest: str = MANIFEST) -> dict[str, str]:
    """The digest of each file of a bundle, as it was written. Older manifests have none."""
    settings = settings_in((folder / manifest).read_bytes()) if (folder / manifest).is_file() else None
    return files if isinstance(files := (settings or {}).get("files"), dict) else {}


def upgraded(settings: JsonObject) -> JsonObject:
    """The options in a manifest of any version. Versions 1 and 2 leave out those that have the values below."""
    options = {name: value for name, value in settings.items() if name not in ("version", "files")}
    if settings["version"] == MANIFEST_VERSION:
        return options
    off = {"frozen": None}.get(options["core"], False)  # A frozen core has no such options.
    left_out = {"places_per_cycle": None, "result_bits": None, "bus": "axi-stream", "clock_mhz": None}
    left_out |= {"learn_samples": None, "level_samples": None}
    return left_out | {"preload": off, "images": off} | options


def settings_in(manifest: bytes) -> JsonObject | None:
    """The fields of a manifest, or None if these bytes are no manifest."""
    try:
        settings = json.loads(manifest)
    except (ValueError, RecursionError):
        return None
    return settings if isinstance(settings, dict) and isinstance(settings.get("version"), int) else None


def options_in(manifest: bytes) -> CoreOptions:
    settings = settings_in(manifest)
    if settings is None:
        raise InputError("it is damaged, or not a manifest that tmhw wrote")
    if settings["version"] > MANIFEST_VERSION:
        raise InputError("it comes from a newer tmhw; upgrade")
    return CoreOptions(**upgraded(settings))
