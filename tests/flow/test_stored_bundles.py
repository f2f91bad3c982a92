"""What users stored with each release: a bundle's manifest and model, and the model images that cores gave.

Each `chip.bin` holds the bundle's model after `train_on`, as its release made it. `expected.json` has the digest that
the same release reached with one more `train_on`.
"""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT

import tmhw
from tmhw.flow.bundle.read import read_core
from tmhw.model.trained import trained_model

BUNDLES = {f"{folder.parent.name[:2]}-{folder.name}": folder for folder in sorted(ROOT.glob("tests/stored/v*/*/"))}
WITH_IMAGES = [name for name, folder in BUNDLES.items() if (folder / "chip.bin").exists()]


def train_on(model):
    rng, encoding = np.random.RandomState(0), trained_model(model).encoding
    if hasattr(model, "choose"):
        for bits in rng.randint(2, size=(30, encoding.n_bits), dtype=np.uint8):
            model.update(bits, model.choose(bits), int(bits[0]))
        return model
    X = pd.DataFrame(
        {column.name: rng.choice(column.categories or column.thresholds, 30) for column in encoding.columns}
    )
    answers = model.classes_ if hasattr(model, "classes_") else model.target_range_
    return model.partial_fit(X if encoding.named else X.to_numpy(), np.resize(answers, 30))


def digest(model, folder):
    model.save(folder / "digested.npz")
    with np.load(folder / "digested.npz") as file:
        arrays = [file[name] for name in sorted(file) if name != "metadata"]
    return hashlib.sha256(b"".join(np.asarray(array, "<i8").tobytes() for array in arrays)).hexdigest()


@pytest.mark.parametrize("name", BUNDLES)
def test_a_stored_manifest_keeps_every_option(name):
    stored = json.loads((BUNDLES[name] / "core.json").read_text())
    options = vars(read_core(BUNDLES[name]).options)
    unused = ["version", *["raw_scale"] * (stored["raw"] is None)]
    assert all(options[option] == value for option, value in stored.items() if option not in unused)
    assert all(options[option] in (False, None) for option in ("images", "preload") if option not in stored)


@pytest.mark.parametrize("name", WITH_IMAGES)
def test_a_stored_image_is_restored_and_trains_on_to_the_bits_of_its_release(cli, name, tmp_path):
    cli("restore", BUNDLES[name], BUNDLES[name] / "chip.bin", "-o", "restored.npz")
    restored = tmhw.load("restored.npz")
    assert digest(restored, tmp_path) != digest(tmhw.load(BUNDLES[name] / "model.npz"), tmp_path)
    assert digest(train_on(restored), tmp_path) == json.loads((BUNDLES[name] / "expected.json").read_text())
