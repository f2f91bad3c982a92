"""Writing a bundle: the folder that holds a core's Verilog, its model and all that goes with them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from tmhw.errors import InputError
from tmhw.flow.bundle.manifest import MANIFEST, UNFINISHED, manifest_of, settings_in, written_files
from tmhw.flow.bundle.replace import UNFINISHED_TEXT, check_nothing_is_lost, digests, model_file, replace_files
from tmhw.flow.bundle.scoreboard import golden_model, scoreboard_files
from tmhw.flow.c_booleanizer import Readings, c_booleanizer
from tmhw.flow.cores.base import Core
from tmhw.flow.cores.names import check_tools_take
from tmhw.flow.cosim import commands
from tmhw.flow.cosim.scenario import Trial
from tmhw.flow.host.image import as_bytes
from tmhw.hw.verilog.emit import WAIVERS

_TESTBENCH_SAMPLES = 40
#: A larger model would make the testbench slow to load, so its vectors start from the blank machine.
_TESTBENCH_AUTOMATA = 60_000
#: The template of each file, whose name may hold the core's.
_TEMPLATES = {
    "README.md": "datasheet.md",
    "{}_tb.v": "testbench.v",
    "test_{}.py": "cocotb_bench.py",
    "Makefile": "Makefile",
    "{}.core": "fusesoc.core",
    "{}.xdc": "clock.sdc",
    "{}.sdc": "clock.sdc",
    "vivado.tcl": "vivado.tcl",
    "package_ip.tcl": "package_ip.tcl",
    "quartus.tcl": "quartus.tcl",
}
#: Only a core on a memory-mapped bus has the first of these files, and only one that loads a model the second.
_LITEX_MODULE, _MODEL_ARRAY = "{}_litex.py", "{}_model.c"


def write_bundle(core: Core, folder: Path, board_files: Mapping[str, bytes] | None = None) -> None:
    """A failure leaves an existing bundle whole, and no edit of its files is lost."""
    verilog = core.verilog()
    check_tools_take(core.name, verilog)
    texts = {f"{core.name}.v": verilog, f"{core.name}_vectors.txt": _vectors(core)}
    texts, figures, image = texts | driver_files(core), core.figures(), core.image()
    if golden := golden_model(core):
        texts |= scoreboard_files(core, golden)
    for file, template in (_TEMPLATES | ({_LITEX_MODULE: "litex.py"} if core.bus.mapped else {})).items():
        texts[file.format(core.name)] = core.render(template, figures=figures, golden=golden, waivers=WAIVERS)
    files = {name: text.encode() for name, text in texts.items()} | ({"model.bin": as_bytes(image)} if image else {})
    files |= board_files or {}
    files["model.npz"] = model_file(core.estimator)
    files[MANIFEST] = manifest_of(core.options, digests(files)).encode()
    stale = {
        "model.bin",
        _MODEL_ARRAY.format(core.name),
        _LITEX_MODULE.format(core.name),
        *written_files(folder),
    } - set(files)
    if _holds_a_bundle(folder):
        _check_nothing_goes_stale(folder, files)
    else:
        check_nothing_is_lost(folder, files, stale, "is no bundle")
    replace_files(folder, files, stale, written_files(folder))


def driver_files(core: Core) -> dict[str, str]:
    """The text of each file of the C driver, by its name."""
    readings = Readings.for_codes(core.raw) if core.raw else Readings.for_bits(core.encoding)
    words, booleanizer = core.image(), c_booleanizer(core.trained, core.name, readings, core.sample_layout)
    templates = {"{}.h": "driver.h", "{}.c": "driver.c"} | ({_MODEL_ARRAY: "model.c"} if words else {})
    values = {"booleanizer": booleanizer, "model_words": words}
    return {file.format(core.name): core.render(template, **values) for file, template in templates.items()}


def _holds_a_bundle(folder: Path) -> bool:
    manifest, marker = folder / MANIFEST, folder / UNFINISHED
    if marker.is_file() and marker.read_bytes() == UNFINISHED_TEXT:
        return True
    return manifest.is_file() and {"core", "name"} <= {*(settings_in(manifest.read_bytes()) or ())}


def _check_nothing_goes_stale(folder: Path, files: Collection[str]) -> None:
    for path in folder.glob("*_vectors.txt"):
        if path.name not in files:
            old = path.name.removesuffix("_vectors.txt")
            raise InputError(
                f"{folder} holds the core {old!r}, whose files would go stale; keep that --name, or another -o"
            )


def _vectors(core: Core) -> str:
    rng = np.random.RandomState(0)
    inputs = core.example_inputs(_TESTBENCH_SAMPLES, rng)
    small = core.voter.n_pools * core.voter.weights.shape[1] * core.voter.n_literals <= _TESTBENCH_AUTOMATA
    trial = Trial(inputs, core.example_labels(len(inputs), rng), load=small)
    return "".join(commands.text(commands.lines(core.actions(trial))))
