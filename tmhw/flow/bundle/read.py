"""Opening a bundle."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from tmhw._util.files import StrPath
from tmhw.errors import InputError
from tmhw.flow.bundle.manifest import MANIFEST, UNFINISHED, options_in
from tmhw.flow.cores.base import Core
from tmhw.flow.cores.registry import core_for
from tmhw.loading import load


class Bundle(NamedTuple):
    """The core that a bundle describes, and the path of the Verilog that claims to be that core."""

    core: Core
    verilog: Path


def read_bundle(folder: StrPath) -> Bundle:
    core = read_core(folder)
    if not (verilog := Path(folder) / f"{core.name}.v").is_file():
        raise InputError(f"the bundle lacks {verilog}")
    return Bundle(core, verilog)


def read_core(folder: StrPath) -> Core:
    manifest = Path(folder) / MANIFEST
    if manifest.with_name(UNFINISHED).exists():
        raise InputError(f"the bundle {folder} is incomplete, since writing it was cut short. Run `tmhw verilog` again")
    if not manifest.is_file():
        raise InputError(f"{folder} is not a bundle: it has no {MANIFEST}. `tmhw verilog MODEL -o DIR` makes one")
    model = load(manifest.with_name("model.npz"))
    try:
        return core_for(model, options_in(manifest.read_bytes()))
    except (TypeError, LookupError, AttributeError) as error:
        raise InputError(f"{manifest} is damaged ({error})") from None
    except ValueError as error:
        raise InputError(f"cannot use {manifest} with the model beside it: {error}") from None
