"""core.json, which holds the options that made a bundle's core of its model.

A manifest is written in the oldest version that can hold it, so that an older tmhw opens every bundle whose core it
could make. For that, an option that is newer than version 1 is left out while it is off.
"""

from __future__ import annotations

import dataclasses
import json

from tmhw._util.json_values import JsonObject
from tmhw.errors import InputError
from tmhw.flow.cores.options import CoreOptions

MANIFEST = "core.json"
MANIFEST_VERSION = 2
#: This file is in a bundle only while its other files are being replaced.
UNFINISHED = "INCOMPLETE.txt"
_OPTIONS_OF_VERSION_1 = [
    "core",
    "name",
    "part",
    "lanes",
    "clauses_per_cycle",
    "raw",
    "raw_scale",
    "pipeline",
    "stream_bits",
    "pending",
]


def manifest_of(options: CoreOptions) -> str:
    settings = dataclasses.asdict(options)
    newer = {name: value for name, value in settings.items() if name not in _OPTIONS_OF_VERSION_1 and value}
    first = {name: settings[name] for name in _OPTIONS_OF_VERSION_1}
    return json.dumps({"version": MANIFEST_VERSION if newer else 1, **first, **newer}, indent=2) + "\n"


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
    if settings.pop("version") > MANIFEST_VERSION:
        raise InputError("it comes from a newer tmhw; upgrade")
    settings.setdefault("images", False)
    return CoreOptions(**settings)
