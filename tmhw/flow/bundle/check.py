"""Checking what reaches the chip apart from the Verilog: model.bin, the C array, the driver, and the raw codes."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import numpy as np

from tmhw.data.columns import TableLike
from tmhw.engine import native
from tmhw.errors import ToolError
from tmhw.flow import tools
from tmhw.flow.bundle.driver_trial import DriverTrial
from tmhw.flow.bundle.write import driver_files
from tmhw.flow.cores.base import Core
from tmhw.flow.host.image import as_bytes

_COMPILER = "cc"


def faults_in(core: Core, folder: Path, timeout: float) -> list[str]:
    """What is wrong with the bundle's model image and its C files. Those may have been edited, so they are run."""
    image, sources = as_bytes(core.image()), driver_files(core)
    if missing := [name for name in [*sources, *["model.bin"] * bool(image)] if not (folder / name).is_file()]:
        return [f"{name} is missing" for name in missing]
    faults = ["model.bin does not hold the model"] if image and (folder / "model.bin").read_bytes() != image else []
    if shutil.which(_COMPILER, path=tools.search_path()):
        return faults + _faults_of_driver(core, [folder / name for name in sources], timeout)
    edited = [name for name, text in sources.items() if (folder / name).read_bytes() != text.encode()]
    return faults + [f"{name} has changed, and there is no C compiler ({_COMPILER}) to try it with" for name in edited]


def _faults_of_driver(core: Core, files: list[Path], timeout: float) -> list[str]:
    trial = DriverTrial(core)
    with tempfile.TemporaryDirectory(prefix="tmhw-") as scratch:
        folder = Path(scratch)
        for file in files:
            shutil.copyfile(file, folder / file.name)
        (folder / "driver-trial.c").write_text(trial.program())
        sources = ["driver-trial.c", *(file.name for file in files if file.suffix == ".c")]
        try:
            tools.run([tools.find(_COMPILER), "-std=c99", "-o", "trial", *sources], folder, timeout)
            return trial.faults(tools.run([str(folder / "trial")], folder, timeout, name="the C driver"))
        except ToolError as error:
            return [f"the C driver could not be tried: {error}"]


def faults_of_rounding(core: Core, X: TableLike) -> list[str]:
    """A core with an input stage sees raw codes. Its sums for those must be the model's for the true readings."""
    if core.raw is None:
        return []
    rounded, true = (native.class_sums(core.voter, bits) for bits in (core.bits(core.inputs(X)), core.trained.bits(X)))
    if not len(rows := np.flatnonzero((rounded != true).any(axis=1))):
        return []
    other_answers = np.count_nonzero(core.voter.head.decide(rounded) != core.voter.head.decide(true))
    return [
        f"rounding to the scale {core.raw.scale:g} changes the sums of {len(rows):,} of {len(true):,} rows, and the "
        f"answers of {other_answers:,}; make the core with a larger --raw-scale"
    ]
