import errno
import io
import json
import os
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, mixed_table, priced_table, small_iris

import tmhw
from tmhw import InputError
from tmhw.bandit import TsetlinBandit
from tmhw.data.origin import Habits
from tmhw.model.config import Config
from tmhw.model.upgrade import FORMAT_VERSION
from tmhw.model.window import Window

STORED = ROOT / "tests/stored"


@pytest.fixture
def path(tmp_path):
    small_iris().save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[f"{name}.npy"] = change(np.load(io.BytesIO(members[f"{name}.npy"])))
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def version_of(path):
    with np.load(path) as file:
        return json.loads(file["metadata"].tobytes())["version"]


def npy(array):
    out = io.BytesIO()
    np.save(out, array, allow_pickle=True)
    return out.getvalue()


def rewrite_metadata(path, change):
    def changed(array):
        metadata = json.loads(array.tobytes())
        change(metadata)
        return npy(np.frombuffer(json.dumps(metadata).encode(), np.uint8))

    rewrite(path, "metadata", changed)


@pytest.mark.parametrize("kind", ["classifier", "frozen", "bandit"])
def test_a_stored_sample_of_each_kind_opens_whole_and_goes_on_as_it_did(kind, tmp_path):
    model, (X, y) = tmhw.load(STORED / f"v1-{kind}.npz"), mixed_table()
    expected = json.loads((STORED / "v1-expected.json").read_text())[kind]
    model.save(tmp_path / "again.npz")
    with np.load(STORED / f"v1-{kind}.npz") as old, np.load(tmp_path / "again.npz") as new:
        assert all(np.array_equal(old[name], new[name]) for name in old.files if name != "metadata")
    if kind == "bandit":
        got = []
        for bits, label in zip(model.booleanizer.transform(X), y, strict=True):
            got.append(model.choose(bits))
            model.update(bits, got[-1], float(got[-1] == (label == "big")))
    else:
        got = (model.partial_fit(X, y) if kind == "classifier" else model).class_sums(X).tolist()
    assert got[-20:] == expected


@pytest.mark.parametrize("kind", ["classifier", "frozen"])
def test_a_stored_fuzzy_sample_of_version_2_goes_on_as_it_did(kind):
    model, (X, y) = tmhw.load(STORED / f"v2-{kind}.npz"), mixed_table()
    assert version_of(STORED / f"v2-{kind}.npz") == 2 and model.tolerance == 3
    got = (model.partial_fit(X, y) if kind == "classifier" else model).class_sums(X).tolist()
    assert got[-20:] == json.loads((STORED / "v2-expected.json").read_text())[kind]


def test_stored_regressors_and_a_stored_shrunk_model_go_on_as_they_did(cli, tmp_path):
    expected, (X, y) = json.loads((STORED / "v2-expected.json").read_text()), priced_table()
    assert tmhw.load(STORED / "v2-regressor.npz").partial_fit(X, y).predict(X)[:20].tolist() == expected["regressor"]
    assert tmhw.load(STORED / "v2-regressor-frozen.npz").predict(X)[:20].tolist() == expected["regressor-frozen"]
    np.testing.assert_allclose(tmhw.load(STORED / "v2-shrunk.npz").predict_proba(X)[:5], expected["shrunk"])
    # The first was trained on a file with semicolons, decimal commas, and -999 for a gap.
    (tmp_path / "rows.csv").write_text("1,500;red;-999\n")
    value = tmhw.load(STORED / "v2-regressor.npz").predict(X[:1].assign(size=1.5, colour="red", age=np.nan))
    assert cli.json("predict", STORED / "v2-regressor.npz", "rows.csv")["predictions"] == value.tolist()


@pytest.mark.parametrize("kind", ["window", "window-frozen"])
def test_a_stored_coalesced_sample_with_a_window_goes_on_as_it_did(kind):
    model, X = tmhw.load(STORED / f"v2-{kind}.npz"), np.random.RandomState(0).randint(2, size=(60, 6, 5, 2))
    got = (model.partial_fit(X, X[:, 0, 0].sum(axis=1)) if kind == "window" else model).class_sums(X).tolist()
    assert got[-20:] == json.loads((STORED / "v2-expected.json").read_text())[kind]


def test_a_stored_adaptive_bandit_with_named_arms_goes_on_as_it_did():
    bandit, (X, y), got = tmhw.load(STORED / "v2-bandit.npz"), mixed_table(), []
    assert version_of(STORED / "v2-bandit.npz") == 2 and bandit.reward_range == (-1, 1)
    bandit.update(X[:1], "retired", 1)
    for bits, label in zip(bandit.booleanizer.transform(X), y, strict=True):
        got.append(bandit.choose(bits))
        bandit.update(bits, got[-1], 1 if got[-1] == label else -1)
    assert [got[-20:], bandit.votes(bits).tolist()] == json.loads((STORED / "v2-expected.json").read_text())["bandit"]


def test_a_stored_sample_of_segments_cuts_and_classifies_its_file_as_it_did(cli, tmp_path):
    path = STORED / "v2-segments.npz"
    assert version_of(path) == 2
    tmhw.load(path).save(tmp_path / "again.npz")
    for model in (path, tmp_path / "again.npz"):
        cli("predict", model, STORED / "v2-segments.csv", "-o", tmp_path / "got.csv")
        expected = pd.read_csv(STORED / "v2-segments-expected.csv")  # whose segments also ended where the label changed
        both = pd.read_csv(tmp_path / "got.csv").merge(expected[["first line"]])[expected.columns]
        assert len(both) > len(expected) / 4 and both.equals(expected.merge(both[["first line"]]))


@pytest.mark.parametrize("stored", sorted(STORED.rglob("*.npz")), ids=lambda path: str(path.relative_to(STORED)))
def test_no_default_of_a_constructor_has_any_say_in_what_a_stored_file_means(stored, tmp_path, monkeypatch):
    tmhw.load(stored).save(tmp_path / "usual.npz")
    assert version_of(tmp_path / "usual.npz") == FORMAT_VERSION
    classes = [tmhw.TsetlinClassifier, tmhw.TsetlinRegressor, tmhw.Booleanizer, TsetlinBandit, Habits, Window]
    for constructor in (kind.__init__ for kind in classes):
        # With no defaults at all, whatever loading took from one would now be a missing argument.
        monkeypatch.setattr(constructor, "__kwdefaults__", None)
        monkeypatch.setattr(constructor, "__defaults__", None)
    flipped = [not value if isinstance(value, bool) else value for value in Config.__init__.__defaults__]
    monkeypatch.setattr(Config.__init__, "__defaults__", tuple(flipped))
    model = tmhw.load(stored)
    monkeypatch.undo()
    model.save(tmp_path / "changed.npz")
    assert (tmp_path / "changed.npz").read_bytes() == (tmp_path / "usual.npz").read_bytes()


def test_an_old_model_trains_on_as_it_did_after_defaults_have_changed(monkeypatch):
    changed = {"tolerance": 4, "coalesced": True, "class_weight": "balanced", "early_stopping": True, "dilation": 2}
    for name, value in changed.items():
        monkeypatch.setitem(tmhw.TsetlinClassifier.__init__.__kwdefaults__, name, value)
    assert tmhw.TsetlinClassifier().tolerance == 4
    model, (X, y) = tmhw.load(STORED / "v1-classifier.npz"), mixed_table()
    expected = json.loads((STORED / "v1-expected.json").read_text())["classifier"]
    assert model.partial_fit(X, y).class_sums(X).tolist()[-20:] == expected


@pytest.mark.parametrize("kind", ["classifier", "frozen", "bandit"])
def test_a_stored_sample_of_version_3_is_what_its_ancestor_is_saved_as(kind, tmp_path):
    tmhw.load(STORED / f"v2-{kind}.npz").save(tmp_path / "upgraded.npz")
    tmhw.load(STORED / f"v3-{kind}.npz").save(tmp_path / "again.npz")
    assert version_of(STORED / f"v3-{kind}.npz") == 3
    assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "upgraded.npz").read_bytes()


def test_a_stored_detector_with_a_front_end_scores_as_it_did(tmp_path):
    detector, time = tmhw.load(STORED / "v3-novelty.npz"), np.arange(2048)
    clips = [(time * pitch % 200 - 100).astype(np.int16) * 100 for pitch in (7, 31)]
    assert detector.class_sums(clips).ravel().tolist() == [13, 379]
    assert detector.predict(clips).tolist() == [1, -1]
    detector.save(tmp_path / "again.npz")
    assert (tmp_path / "again.npz").read_bytes() == (STORED / "v3-novelty.npz").read_bytes()


def test_an_unknown_head_is_refused(path):
    rewrite_metadata(path, lambda metadata: metadata["config"].update(head={"name": "median"}))
    with pytest.raises(InputError, match="its head must be one of"):
        tmhw.load(path)


def test_the_same_model_gives_the_same_bytes(path, tmp_path):
    tmhw.load(path).save(tmp_path / "again.npz")
    assert (tmp_path / "again.npz").read_bytes() == path.read_bytes()


def test_a_newer_file_says_to_upgrade(path):
    rewrite_metadata(path, lambda metadata: metadata.update(version=FORMAT_VERSION + 1))
    with pytest.raises(InputError, match="newer tmhw"):
        tmhw.load(path)


def test_truncated_and_foreign_files(path):
    for data in (path.read_bytes()[:-30], b"", b"a,b\n1,2\n", npy(np.zeros(3))):
        path.write_bytes(data)
        with pytest.raises(InputError, match="truncated, damaged or not a tmhw model"):
            tmhw.load(path)
    np.savez(path, weights=np.zeros(3))
    with pytest.raises(InputError, match="no tmhw metadata"):
        tmhw.load(path)


class Bomb:
    def __reduce__(self):
        return sys.exit, (3,)


@pytest.mark.parametrize("name", ["metadata", "weights"])
def test_a_pickle_is_never_opened(path, name):
    rewrite(path, name, lambda array: npy(np.full(array.shape, Bomb())))
    with pytest.raises(InputError, match="is object"):
        tmhw.load(path)


def test_huge_claims_are_refused_before_any_memory_is_taken(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (1 << 50,)})
    original = path.read_bytes()
    rewrite(path, "metadata", lambda array: header.getvalue())
    with pytest.raises(InputError, match="claims"):
        tmhw.load(path)
    path.write_bytes(original)
    rewrite_metadata(path, lambda metadata: metadata["config"].update(n_clauses=65_534, n_features=1 << 20))
    with pytest.raises(InputError, match="limit"):
        tmhw.load(path)


@pytest.mark.parametrize("name", ["streams", "weights"])
def test_a_state_that_no_machine_can_have_is_refused(path, name):
    rewrite(path, name, lambda array: npy(-array if name == "weights" else 0 * array))
    with pytest.raises(InputError, match="not all from"):
        tmhw.load(path)


@settings(max_examples=300)
@given(
    name=st.sampled_from(
        [f"v{version}-{kind}" for version in (1, 2, 3) for kind in ("classifier", "frozen", "bandit")]
    ),
    turns=st.lists(st.integers(0, 99), min_size=1, max_size=6),
    value=st.sampled_from([None, -1, 0, 3, 10**30, 1.5, "x", [], {}, [[1]], True]),
)
def test_any_change_to_the_metadata_gives_a_working_model_or_an_input_error(tmp_path, name, turns, value):
    def damage(node):
        for turn in turns:
            parent, key = node, list(node if isinstance(node, dict) else range(len(node)))[turn % len(node)]
            node = parent[key]
            if not isinstance(node, dict | list) or not node:
                break
        parent[key] = value

    (tmp_path / "m.npz").write_bytes((STORED / f"{name}.npz").read_bytes())
    rewrite_metadata(tmp_path / "m.npz", damage)
    try:
        model = tmhw.load(tmp_path / "m.npz")
    except InputError:
        return
    assert isinstance(tmhw.extract_rules(model), list)


@settings(max_examples=300)
@given(at=st.integers(0, 10**6), bit=st.integers(0, 7))
def test_a_flipped_bit_is_noticed_or_harmless(tmp_path, at, bit):
    data = bytearray((STORED / "v1-classifier.npz").read_bytes())
    data[at % len(data)] ^= 1 << bit
    (tmp_path / "m.npz").write_bytes(data)
    try:
        model = tmhw.load(tmp_path / "m.npz")
    except InputError:
        return
    assert (model.states_ == tmhw.load(STORED / "v1-classifier.npz").states_).all()


def test_a_full_disk_keeps_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.npz"):
        small_iris(random_state=1).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_kill_while_saving_keeps_the_old_file(path):
    before = path.read_bytes()
    script = (
        "import os, sys, tmhw; os.fsync = lambda _: os.kill(os.getpid(), 9); tmhw.load(sys.argv[1]).save(sys.argv[2])"
    )
    assert os.spawnv(os.P_WAIT, sys.executable, [sys.executable, "-c", script, STORED / "v1-frozen.npz", path]) == -9
    assert path.read_bytes() == before


def test_an_arrays_header_that_does_not_parse_is_damage(path):
    rewrite(path, "states", lambda array: npy(array).replace(b"}", b"(", 1))
    with pytest.raises(InputError, match="damaged"):
        tmhw.load(path)
