"""A model as one image, and a core that is preloaded."""

import contextlib
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import classifier_of, iris, long, make_bundle, random_config, small_iris, windowed_config, worn_machine

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim.commands import Command, beats
from tmhw.flow.host import image, packets
from tmhw.hw.bus.protocol import Error, Flag, Op, header
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model
from tmhw.sim import SimulatedCore


def difference(one, other):
    return first_difference(trained_model(one).machine, trained_model(other).machine)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    model = small_iris(n_clauses=2, booleanizer=tmhw.Booleanizer(2, strategy="quantile"))
    return make_bundle(model, tmp_path_factory.mktemp("images"), raw="s16", preload=False)


@pytest.fixture(scope="module")
def core(bundle):
    with SimulatedCore(bundle, "icarus") as simulated:
        yield simulated


@pytest.fixture(scope="module")
def sound(bundle):
    return (bundle / "model.bin").read_bytes()


def test_an_image_ends_with_the_crc_of_zlib_and_bears_a_fingerprint_that_never_changes(core, sound):
    assert zlib.crc32(sound[:-4]).to_bytes(4, "little") == sound[-4:]
    assert image.as_words(sound)[1] == core.read("FINGERPRINT") == 1369732097


def test_what_a_core_has_learnt_comes_back_as_a_model_file_with_its_T_and_s(core, bundle, sound, cli, tmp_path):
    X, y = iris()
    core.reset()
    assert core.read("MODEL") == 0
    core.load_image(sound)
    assert core.read("MODEL") == 1 and core.read_image() == sound
    core.write("MARGIN", 9)
    core.write("THRESHOLD", 100)
    core.train(X[::15], y[::15])
    (tmp_path / "saved.bin").write_bytes(saved := core.read_image() + b"\xff" * 40)  # The rest of a flash page.
    cli("restore", bundle, "saved.bin", "-o", "restored.npz")
    expected = tmhw.load(bundle / "model.npz").set_params(T=9, s=2.56).partial_fit(X[::15], y[::15])
    restored = tmhw.load("restored.npz")
    assert (restored.T, restored.s) == (9, 2.56) and difference(expected, restored) is None
    core.reset()
    core.load_image(saved[:-40])
    assert [core.read(name) for name in ("MODEL", "MARGIN", "THRESHOLD")] == [1, 9, 100]


@given(st.data())
def test_a_cut_or_corrupted_image_is_refused_by_the_host(bundle, sound, data):
    spoilt = bytearray(sound)
    at = data.draw(st.integers(0, len(sound) - 1))
    spoilt[at] ^= data.draw(st.integers(1, 255))
    design = read_bundle(bundle).core
    for bad in (bytes(spoilt), sound[:at], sound + sound):
        with pytest.raises(tmhw.InputError, match="image"):
            design.model_in(bad)


@pytest.mark.parametrize("every", [9, long(1)])
def test_no_cut_or_corrupted_image_leaves_a_core_that_claims_a_model(core, sound, every):
    words, rng = image.as_words(sound), np.random.RandomState(0)
    for at in range(1, len(words), every):
        for bad in (words[:at], [*words[:at], words[at] ^ 1 << int(rng.randint(32)), *words[at + 1 :]]):
            core.load_image(sound)
            core.write("ERRORS", 255)
            assert core.read("MODEL") == 1
            core.load_image(image.as_bytes(bad))
            assert core.read("MODEL") == 0 and core.read("ERRORS") & Error.MODEL, at


def test_a_model_of_the_same_shape_with_other_thresholds_is_refused(core, bundle, sound):
    X, y = iris()
    retrained = tmhw.load(bundle / "model.npz").fit(X[::2] + 0.1, y[::2])
    foreign = image.as_bytes(core_for(retrained).image())
    assert len(foreign) == len(sound)
    core.load_image(sound)
    core.load_image(foreign)
    assert core.read("MODEL") == 0 and core.read("ERRORS") & Error.MODEL
    with pytest.raises(tmhw.InputError, match="for another core"):
        read_bundle(bundle).core.model_in(foreign)


@pytest.mark.parametrize("policy", [long("replay"), "adaptive"])
def test_a_bandit_comes_back_with_its_history(policy, cli, tmp_path):
    bandit = TsetlinBandit(["a", "b"], policy, n_clauses=4, T=4, s=77, history=3, replays=1, n_features=35)
    with SimulatedCore(make_bundle(bandit, tmp_path / "core"), "icarus") as core:
        for bits in core.example_rows(4):
            core.reward(core.choose(bits)[1], 0.5)
            bandit.update(bits, bandit.choose(bits), 0.5)
        core.write("THRESHOLD", 1 << trained_model(bandit).machine.config.draw_bits - 1)
        saved = core.read_image()
        core.reset()
        core.load_image(saved)
        assert core.read("MODEL") == 1 and core.read_image() == saved
    (tmp_path / "saved.bin").write_bytes(saved)
    assert cli.json("restore", "core", "saved.bin", "-o", "back.npz")["s"] == 2
    back = tmhw.load("back.npz")
    histories = [list(packets.history(trained_model(one).history)) for one in (bandit, back)]
    assert difference(bandit, back) is None and histories[0] == histories[1]
    assert trained_model(back).trend.tolist() == trained_model(bandit).trend.tolist()


def test_a_core_without_images_says_so():
    with pytest.raises(tmhw.InputError, match="--no-images"):
        core_for(small_iris(), CoreOptions(images=False)).read_image()


@pytest.mark.parametrize("coalesced", [False, long(True)])
def test_a_reset_in_mid_update_leaves_a_preloaded_core_with_a_model_that_it_follows(coalesced, tmp_path):
    """Each automaton is as it was before the step or after it, and the copies that classify agree with them."""
    settings = {"n_classes": 3, "n_clauses": 4, "T": 40, "s": 1.5, "weighted": True, "weight_bits": 2}
    config = windowed_config(0, coalesced=True, **settings) if coalesced else random_config(1, **settings)
    model = classifier_of(worn_machine(config, 1))
    with SimulatedCore(make_bundle(model, tmp_path, lanes=4), "icarus") as core:
        X, torn = core.example_rows(6), 0
        np.testing.assert_array_equal(core.class_sums(X), model.class_sums(X))
        for wait in range(20, 400 if coalesced else 100, 7):
            before = core.read_back()
            after = core.read_back().partial_fit(X[:1], [0])
            packet = [header(Op.TRAIN, 0, Flag.QUIET), *packets.sample(None, X[0], config.window)]
            core._pipe.send(beats(Command.SEND, packet))
            core._control(Command.WAIT, core._replies, wait)
            core.reset()
            kept = core.read_back()
            ends = np.array([before.states_, after.states_], int)
            # A shared clause gets two lessons, and so may be caught one state beyond both ends.
            assert (ends.min(axis=0) - coalesced <= kept.states_).all()
            assert (kept.states_ <= ends.max(axis=0) + coalesced).all()
            torn += (kept.states_ != before.states_).any() and (kept.states_ != after.states_).any()
            np.testing.assert_array_equal(core.class_sums(X), kept.class_sums(X))
            assert core.read("MODEL") == 1
        assert torn


def test_a_preloaded_core_remembers_through_a_reset_that_its_model_is_not_whole(tmp_path):
    with SimulatedCore(make_bundle(small_iris(n_clauses=2), tmp_path), "icarus") as core:
        sound = (tmp_path / "model.bin").read_bytes()
        for sent, claim in [(sound[:200], 0), (sound, 1)]:
            core.load_image(sent)
            core.reset()
            with contextlib.nullcontext() if claim else pytest.raises(tmhw.NoModelError):
                core.predict(core.example_rows(1))
            assert core.read("MODEL") == claim
