"""A bundle: the folder that holds a core's Verilog, its model and all that goes with them."""

from __future__ import annotations

import dataclasses
import filecmp
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from amaranth.lib import wiring

from tmhw import __version__
from tmhw._util.files import StrPath, replacing, write_text
from tmhw.errors import InputError
from tmhw.flow.bundle.render import render
from tmhw.flow.cores.base import Core, Options
from tmhw.flow.cosim import actions, stimulus
from tmhw.flow.cosim.scripts import Trial, script
from tmhw.flow.host import packets
from tmhw.flow.synth.estimate import estimate
from tmhw.hw.verilog.emit import WAIVERS, to_verilog
from tmhw.loading import load

MANIFEST_VERSION = 1
_TESTBENCH_SAMPLES = 40
#: A larger model would make the testbench slow to load, so its vectors start from the blank machine.
_TESTBENCH_AUTOMATA = 60_000
_TEMPLATES = {
    "README.md": "datasheet.md",
    "{}_tb.v": "testbench.v",
    "test_{}.py": "cocotb_bench.py",
    "Makefile": "Makefile",
    "{}.h": "driver.h",
    "{}.c": "driver.c",
    "{}.core": "fusesoc.core",
    "{}.xdc": "clock.sdc",
    "{}.sdc": "clock.sdc",
    "vivado.tcl": "vivado.tcl",
    "quartus.tcl": "quartus.tcl",
}


def verilog_of(core: Core) -> str:
    banner = (
        f"{core.name}: a Tsetlin Machine {core.kind} core, made by tmhw {__version__} from model.npz.\n"
        "README.md beside this file is its datasheet. Make it again rather than editing it."
    )
    return to_verilog(core.component(), core.name, banner)


def write(core: Core, folder: Path) -> dict[str, Any]:
    """Write the bundle and return its figures. Everything is made before the first file is replaced."""
    figures = estimate(core)
    ports = [
        (name, "in" if member.flow == wiring.In else "out", member.shape)
        for name, member in core.component().signature.members.items()
    ]
    texts = {
        "core.json": json.dumps({"version": MANIFEST_VERSION, **dataclasses.asdict(core.options)}, indent=2) + "\n"
    }
    texts |= {f"{core.name}.v": verilog_of(core), f"{core.name}_vectors.txt": _vectors(core)}
    for file, template in _TEMPLATES.items():
        texts[file.format(core.name)] = render(template, core, figures=figures, ports=ports, waivers=WAIVERS)
    if not (folder / "core.json").exists():
        _check_nothing_is_lost(core, folder, [*texts, "model.bin"])
    elif stale := [path.name for path in folder.glob("*_vectors.txt") if path.name not in texts]:
        old = stale[0].removesuffix("_vectors.txt")
        raise InputError(
            f"{folder} holds the core {old!r}, whose files would go stale; keep that --name, or another -o"
        )
    for file, text in texts.items():
        write_text(folder / file, text)
    core.model.save(folder / "model.npz")
    if core.has_registers:
        with replacing(folder / "model.bin") as image:
            image.writelines(np.array(packet, "<u4").tobytes() for packet in packets.load(core.model))
    else:
        (folder / "model.bin").unlink(missing_ok=True)  # a learner's, if this folder held one
    return figures


def _check_nothing_is_lost(core: Core, folder: Path, files: list[str]) -> None:
    taken = [file for file in files if (folder / file).exists()]
    if (folder / "model.npz").exists():
        with tempfile.TemporaryDirectory() as scratch:
            core.model.save(Path(scratch) / "model.npz")
            taken += filecmp.cmpfiles(folder, scratch, ["model.npz"], shallow=False)[1]
    if taken:
        raise InputError(f"{folder} is no bundle, and its {taken[0]} would be overwritten; name another folder with -o")


def _vectors(core: Core) -> str:
    rng = np.random.RandomState(0)
    inputs = stimulus.generate(core, _TESTBENCH_SAMPLES, rng)
    small = core.voter.weights.size * 2 * core.voter.n_features <= _TESTBENCH_AUTOMATA
    trial = Trial(inputs, rng.randint(len(core.labels), size=len(inputs)), load=small)
    return "".join(actions.text(actions.lines(script(core, trial))))


def read(folder: StrPath) -> tuple[Core, Path]:
    """A bundle's core, and the path of its Verilog."""
    manifest = Path(folder) / "core.json"
    if not manifest.is_file():
        raise InputError(f"{folder} is not a bundle: it has no core.json. `tmhw verilog MODEL -o DIR` makes one")
    model = load(manifest.with_name("model.npz"))
    try:
        settings = json.loads(manifest.read_bytes())
        if settings.pop("version") > MANIFEST_VERSION:
            raise InputError("it comes from a newer tmhw; upgrade")
        core = Core(model, Options(**settings))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"cannot use {manifest} with the model beside it: {error}") from None
    verilog = manifest.with_name(f"{core.name}.v")
    if not verilog.is_file():
        raise InputError(f"the bundle lacks {verilog}")
    return core, verilog
