"""core.json, which holds the options that made a bundle's core of its model.

A manifest is written in the oldest version that can hold it, so that an older tmhw opens every bundle whose core it
could make. For that, an option that is newer than version 1 is left out while it is off.
"""

from __future__ import annotations

import dataclasses
import json

from tmhw.errors import InputError
from tmhw.flow.cores.options import CoreOptions

MANIFEST = "core.json"
MANIFEST_VERSION = 2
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


def options_in(manifest: bytes) -> CoreOptions:
    settings = json.loads(manifest)
    if settings.pop("version") > MANIFEST_VERSION:
        raise InputError("it comes from a newer tmhw; upgrade")
    return CoreOptions(**{"images": False} | settings)
