"""The folder that `tmhw c` writes: a C model's two files, the model file, and c.json, which holds the options."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from tmhw.errors import InputError
from tmhw.flow.bundle.manifest import UNFINISHED, settings_in, written_files
from tmhw.flow.bundle.replace import check_nothing_is_lost, digests, model_file, replace_files
from tmhw.flow.c_model import CModel
from tmhw.loading import load
from tmhw.model.trained import Model, trained_model, training_copy

C_MANIFEST, _VERSION = "c.json", 1


class CFolder(NamedTuple):
    model: Model
    c: CModel


def is_c_folder(folder: Path) -> bool:
    return (folder / C_MANIFEST).is_file()


def c_folder_of(model: Model, name: str, predict_only: bool, raw_scale: float | None) -> CFolder:
    """A model that has no automata only predicts."""
    trains = trained_model(model).can_learn and not predict_only
    model = training_copy(model) if trains else model
    return CFolder(model, CModel(trained_model(model), name, trains, raw_scale))


def write_c_folder(contents: CFolder, folder: Path) -> None:
    """As with a bundle, a failure leaves the folder whole, and no edit of its files is lost."""
    c, written = contents.c, written_files(folder, C_MANIFEST)
    files = {name: text.encode() for name, text in c.files().items()} | {"model.npz": model_file(contents.model)}
    options = {"name": c.name, "predict_only": not c.config, "raw_scale": c.scale if c.has_columns else None}
    files[C_MANIFEST] = json.dumps({"version": _VERSION, **options, "files": digests(files)}, indent=2).encode() + b"\n"
    if not written:
        check_nothing_is_lost(folder, files, set(), "holds no C model")
    elif others := sorted(written.keys() - files.keys()):
        raise InputError(f"{folder} holds the C model {Path(others[0]).stem!r}; keep that --name, or give another -o")
    replace_files(folder, files, (), written)


def read_c_folder(folder: Path) -> CFolder:
    if (folder / UNFINISHED).exists():
        raise InputError(f"{folder} is incomplete, since writing it was cut short. Run `tmhw c` again")
    settings = settings_in((folder / C_MANIFEST).read_bytes()) or {}
    if settings.get("version", 0) > _VERSION:
        raise InputError(f"{folder / C_MANIFEST} comes from a newer tmhw; upgrade")
    if not (isinstance(settings.get("name"), str) and {"predict_only", "raw_scale"} <= settings.keys()):
        raise InputError(f"{folder / C_MANIFEST} is damaged")
    return c_folder_of(load(folder / "model.npz"), settings["name"], settings["predict_only"], settings["raw_scale"])
