"""The C driver: its booleanizers and its checks on images by themselves, and all of it on Verilated cores."""

import ctypes
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, iris, make_bundle, mixed_table, priced_table, run, small_iris

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.data.encoding import Column, Encoding
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.bundle.write import driver_files
from tmhw.flow.c_booleanizer import Readings
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.host import packets
from tmhw.flow.host.image import framed
from tmhw.hw.bus import port_map
from tmhw.hw.bus.protocol import Error, Op, header
from tmhw.model.trained import trained_model

STRICT_C = ["cc", "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
FAILED, TIMEOUT, WRONG_CORE, REFUSED, WAS_RESET, BAD_IMAGE, FOREIGN_IMAGE = range(-1, -8, -1)
NO_MODEL = -8
MISSING = -(1 << 31)
Transfer = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Driver:
    """A bundle's driver as a shared library. Its functions lose their prefix, and take NumPy arrays as pointers."""

    def __init__(self, core, library):
        self.core, self.library = core, ctypes.CDLL(library)

    def __getattr__(self, name):
        function = getattr(self.library, f"tm_core_{name}")
        return lambda *given: function(*(x.ctypes if isinstance(x, np.ndarray) else x for x in given))

    def samples(self, rows, suffix=""):
        out = np.full((len(rows), self.core.sample_layout.words), 7, np.uint32)
        for row, sample in zip(np.ascontiguousarray(rows), out, strict=True):
            assert getattr(self, f"booleanize{suffix}")(row, sample) == 0
        return out

    def bits(self, rows, suffix=""):
        """The bits that a learner makes of the samples."""
        samples = self.samples(rows, suffix)
        if self.core.raw:
            return self.core.bits(samples.view(np.int32))
        return np.unpackbits(samples.view(np.uint8), axis=1, bitorder="little")[:, : self.core.voter.n_features]

    def image_of(self, trained):
        return framed(trained.machine.config, self.core.fingerprint, self.core.load_packets(trained))

    def image(self):
        return np.array(self.core.image(), np.uint32)

    def sent_by_load(self, words):
        """What `load` returns, and the packets that it sends."""
        sent, words = [], np.array(words, np.uint32)
        send = Transfer(lambda _, data, size: sent.append(ctypes.string_at(data, size)) or 0)
        bus = (ctypes.c_void_p * 3)(None, ctypes.cast(send, ctypes.c_void_p), None)
        return self.load(bus, words, size_of(words)), sent


def write_driver(model, folder, **options):
    """A whole bundle takes much longer to write."""
    core = core_for(model, CoreOptions(**options))
    for file, text in driver_files(core).items():
        (folder / file).write_text(text)
    return core


def compiled(model, folder, **options):
    core = write_driver(model, folder, **options)
    run(*STRICT_C, "-shared", "-fPIC", "-o", "driver.so", *folder.glob("*.c"), cwd=folder)
    return Driver(core, folder / "driver.so")


def size_of(words):
    return ctypes.c_size_t(len(words))


def mixed_model(kind="learner"):
    model = tmhw.TsetlinClassifier(6, 6, weighted=True, epochs=3, booleanizer=tmhw.Booleanizer(3)).fit(*mixed_table())
    bandit = TsetlinBandit(3, "adaptive", n_clauses=4, T=4, history=8, replays=1, booleanizer=model.booleanizer_)
    return bandit if kind == "bandit" else model


def as_numbers(frame):
    return frame.assign(colour=frame["colour"].map({"blue": 0, "green": 1, "red": 2})).to_numpy(float)


def as_integers(rows):
    return np.nan_to_num(rows, nan=MISSING).astype(np.int32)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return compiled(mixed_model(), tmp_path_factory.mktemp("driver"))


def test_a_regressors_levels_and_values_are_those_of_python(tmp_path):
    model = tmhw.TsetlinRegressor(6, 20, epochs=1).fit(*priced_table())
    library, scale = compiled(model, tmp_path).library, trained_model(model).answers
    library.tm_core_value.restype = ctypes.c_double
    assert [*map(library.tm_core_value, range(-1, 22))] == pytest.approx(scale.predict(np.arange(-1, 22)[:, None]))
    values = [-np.inf, np.nan, *np.linspace(scale.low, scale.high, 81), 1e9]  # some lie halfway between two levels
    expected = [0, -1, *scale.numbers(values[2:], 82)]
    assert [library.tm_core_level(ctypes.c_double(value)) for value in values] == expected


# Readings


@pytest.mark.filterwarnings("ignore:at scale")
@pytest.mark.parametrize(("raw", "scale"), [(None, 1), ("s16", 10), ("u8", 5)])
def test_iris_in_floats_gives_the_bits_of_the_doubles(raw, scale, tmp_path):
    """At the scale 5, half of the readings lie exactly between two codes."""
    X, model = iris()[0], small_iris(n_clauses=2, epochs=1, booleanizer=tmhw.Booleanizer(12))
    driver = compiled(model, tmp_path, raw=raw, raw_scale=scale)
    expected = driver.core.bits(driver.core.inputs(X))
    assert scale == 5 or (expected == trained_model(model).bits(X)).all()
    assert (driver.bits(X) == expected).all() and (driver.bits(X.astype(np.float32), "_float") == expected).all()
    assert scale == 10 or (driver.bits(X.astype(np.float32).astype(float)) != expected).any()
    if raw:
        assert (driver.bits(np.floor(X * scale + 0.5).astype(np.int32), "_int") == expected).all()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(-999_990, 999_990), st.integers(-20, 20), st.booleans(), st.sampled_from([-np.inf, None, np.inf]))
def test_a_short_decimal_in_a_float_is_on_the_side_of_a_threshold_that_its_double_is(digits, power, inclusive, nudge):
    values = np.array([float(f"{digits + step}e{power}") for step in (-1, 0, 1)])
    threshold = values[1] if nudge is None else np.nextafter(values[1], nudge)
    column = Column("x", (float(threshold),), inclusive)
    bound = np.float32(Readings.for_bits(Encoding((column,))).floats[0][0])
    assert ((values.astype(np.float32) > bound) == (values > column.bounds)).all()


def test_categories_and_gaps_in_every_type_of_reading(driver):
    frame = mixed_table()[0].round()
    rows, expected = as_numbers(frame), driver.core.trained.bits(frame)
    for suffix, typed, gap in [
        ("", rows, np.nan),
        ("_float", rows.astype("f4"), np.nan),
        ("_int", as_integers(rows), MISSING),
    ]:
        assert (driver.bits(typed, suffix) == expected).all()
        booleanize, sample = (
            getattr(driver, f"booleanize{suffix}"),
            np.zeros(driver.core.sample_layout.words, np.uint32),
        )
        unseen = [[gap, 0, 0], [0, 3, 0], [0, -1, 0]]
        assert [booleanize(np.array(row, typed.dtype), sample) for row in unseen] == [1, 2, 2]


@pytest.mark.parametrize("raw", [None, "u32"])
def test_readings_beyond_31_bits_get_a_wider_type(raw, tmp_path):
    X = np.arange(8)[:, None] + (1 << 31) - 3
    model = tmhw.TsetlinClassifier(2, epochs=1, booleanizer=tmhw.Booleanizer(7)).fit(X, X[:, 0] % 2)
    driver = compiled(model, tmp_path, raw=raw)
    assert (driver.samples(X.astype(np.int64), "_int") == driver.samples(X.astype(float))).all()
    assert len(np.unique(driver.samples(X.astype(np.int64), "_int"))) == 8


@pytest.mark.parametrize(
    "options",
    [
        {"core": "bandit", "bus": "axi-lite", "raw": "s16", "raw_scale": 4},
        {"core": "frozen", "bus": "wishbone"},
        {"core": "learner", "images": False},
    ],
)
def test_the_driver_compiles_with_no_floating_point(options, tmp_path):
    write_driver(mixed_model(options["core"]), tmp_path, **options)
    run(*STRICT_C, "-O2", "-c", "tm_core.c", cwd=tmp_path)
    run(*STRICT_C, "-DTM_CORE_NO_FLOAT", "-mgeneral-regs-only", "-c", "tm_core.c", cwd=tmp_path)
    assert not run("nm", "--undefined-only", "tm_core.o", cwd=tmp_path).replace("U __stack_chk_fail", "").strip()


@pytest.mark.parametrize(("options", "alignment"), [({}, 4), ({"core": "frozen", "stream_bits": 512}, 64)])
def test_the_buffers_that_a_dma_engine_gets_are_aligned_to_the_stream(options, alignment, tmp_path):
    write_driver(mixed_model(), tmp_path, **options)
    (tmp_path / "main.c").write_text(f"""#include "tm_core.h"
        static int misaligned;
        static int take(void *c, const void *at, size_t n) {{ misaligned |= (uintptr_t)at % {alignment}; return 0; }}
        static int give(void *c, void *data, size_t n) {{ return take(c, data, n); }}
        int main(void) {{
            static uint32_t unaligned[1 + TM_CORE_SAMPLE_WORDS];
            const tm_core_bus bus = {{ 0, take, give }};
            tm_core_predict(&bus, unaligned + 1, 0);
            return misaligned || TM_CORE_ALIGNMENT != {alignment};
        }}""")
    run("cc", "main.c", "tm_core.c", cwd=tmp_path)
    run(tmp_path / "a.out")
    assert "data cache" in (tmp_path / "tm_core.h").read_text()


# Images


def test_the_model_array_is_the_image_and_loads_packet_by_packet(driver):
    image = driver.image()
    assert list((ctypes.c_uint32 * len(image)).in_dll(driver.library, "tm_core_model")) == image.tolist()
    for padding in ([], [0] * 3, [0xFFFFFFFF]):
        status, sent = driver.sent_by_load([*image, *padding])
        assert status == 0 and b"".join(sent) == image.tobytes() and len(sent) == 2 + 3 * (6 + 1)


def test_no_word_of_a_damaged_image_is_sent(driver):
    image = driver.image()
    flipped = [image ^ (np.arange(len(image)) == at) << at % 32 for at in range(len(image))]
    for words in [*(image[:end] for end in range(len(image))), *flipped, [*image, 5]]:
        assert driver.sent_by_load(words) == (FAILED, [])
    verdicts = [driver.check_image(words.astype(np.uint32), size_of(words)) for words in (image, *flipped[:3])]
    assert verdicts == [0, BAD_IMAGE, FOREIGN_IMAGE, BAD_IMAGE]


def test_packets_with_no_frame_load_only_if_they_are_in_range(driver):
    writes = [write for _, write in packets.state(driver.core.trained.machine)]
    clause, streams = writes[0], writes[-1]
    assert driver.sent_by_load(clause + streams)[0] == 0
    for wrong in (
        [header(Op.WRITE_CLAUSE, 99), *clause[1:]],
        [header(Op.WRITE_CLAUSE, 3), *clause[1:]],
        [clause[0], clause[1] + 6, *clause[2:]],
        [clause[0] | 1 << 8, *clause[1:]],
        [*streams[:-1], 0],
        [header(Op.READ_STREAMS)],
    ):
        assert driver.sent_by_load(clause + wrong) == (FAILED, [])


@pytest.mark.parametrize("kind", ["learner", "bandit"])
def test_a_released_model_bin_loads(kind, tmp_path):
    stored = ROOT / "tests/stored/v1-bundles" / kind
    words = np.fromfile(stored / "chip.bin", "<u4")
    status, sent = compiled(tmhw.load(stored / "model.npz"), tmp_path, core=kind).sent_by_load(words)
    assert status == 0 and b"".join(sent) == words.tobytes()


def test_a_stream_cores_registers_are_read_through_memory(driver):
    registers, device, bus = np.zeros(64, np.uint32), np.zeros(16, np.uint64), np.zeros(3, np.uint64)
    driver.attach(device, registers, bus)
    assert driver.open(device) == WRONG_CORE
    for register in driver.core.registers:
        registers[register.index] = register.reset
    assert driver.open(device) == TIMEOUT  # STATUS stays busy.
    status, errors = (driver.core.address_of(name) // 4 for name in ("STATUS", "ERRORS"))
    registers[status] = 0
    assert driver.open(device) == 0
    for registers[errors], verdict in [
        (0, 0),
        (Error.RANGE, REFUSED),
        (Error.RESET, WAS_RESET),
        (Error.NO_MODEL, NO_MODEL),
    ]:
        assert driver.check(device) == verdict


# A Verilated core on Wishbone


def on_wishbone(model, folder, **options):
    """The driver, and a device that reaches a core which has just been reset."""
    make_bundle(model, folder, bus="wishbone", **options)
    run(*STRICT_C, "-fPIC", "-c", "tm_core.c", cwd=folder)
    sources = ["tm_core.v", Path(__file__).with_name("c_device.cpp"), folder / "tm_core.o"]
    linking = "-shared -static-libstdc++ -Wl,--exclude-libs,ALL"  # Verilator's C++ library may be newer than Python's.
    flags = ["-CFLAGS", f"-I{folder} -fPIC", "-LDFLAGS", linking, "-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
    run("verilator", "--cc", "--exe", "--build", "--output-split", 0, *flags, *sources, cwd=folder)
    driver = Driver(read_bundle(folder).core, folder / "obj_dir/Vtm_core")
    driver.library.attached.restype = ctypes.c_void_p
    driver.library.reset()
    return driver, ctypes.c_void_p(driver.library.attached())  # A device begins with its bus, so this is both.


def decisions(driver, device, samples):
    sums = np.zeros((len(samples), 3), np.int32)
    assert [driver.predict(device, *pair) for pair in zip(samples, sums, strict=True)] == sums.argmax(1).tolist()
    return sums


@pytest.mark.long
def test_a_learner_on_wishbone_reports_each_fault_and_recovers(tmp_path):
    model, (frame, y) = mixed_model(), mixed_table(30)
    driver, device = on_wishbone(model, tmp_path, raw="s10", raw_scale=4, preload=False)
    library, image, samples = driver.library, driver.image(), driver.samples(as_numbers(frame))
    stuck, stuck_at = ctypes.c_bool.in_dll(library, "stuck"), ctypes.c_uint32.in_dll(library, "stuck_at")

    def is_sound():
        return (decisions(driver, device, samples) == model.class_sums(frame)).all() and driver.check(device) == 0

    for stuck.value, stuck_at.value in [(True, 0), (True, 0xFFFFFFFF)]:
        assert driver.open(device) == driver.check(device) == WRONG_CORE
    stuck.value = False
    assert driver.predict(device, samples[0], None) == FAILED
    assert driver.open(device) == driver.has_model(device) == 0
    assert driver.predict(device, samples[0], None) == FAILED and driver.check(device) == NO_MODEL
    assert driver.save_image(device, np.zeros_like(image)) == NO_MODEL
    assert driver.restore(device, image, size_of(image)) == 0 and driver.has_model(device) and is_sound()
    assert driver.restore(device, image, size_of(image[1:])) == BAD_IMAGE and driver.has_model(device)

    stuck.value, stuck_at.value = True, 0  # The core stops answering.
    assert driver.predict(device, samples[0], None) == FAILED
    stuck.value = False
    assert driver.check(device) == TIMEOUT and is_sound()

    assert driver.predict(device, np.full(3, 1 << 20, np.uint32), None) == FAILED  # These are no 10-bit codes.
    assert driver.check(device) == REFUSED and is_sound()

    # An earlier program left a reply unread, and a training packet one word short.
    library.write_register(None, port_map.SEND_LAST.address, header(Op.READ_STREAMS))
    for word in (header(Op.TRAIN, 1), 1, 1):
        library.write_register(None, port_map.SEND.address, word)
    assert driver.open(device) == 0 and is_sound()

    for sample, label in zip(samples, np.unique(y, return_inverse=True)[1].tolist(), strict=True):
        assert driver.train(device, sample, label) == 0
    saved = np.zeros_like(image)
    assert driver.save_image(device, saved) == 0
    assert saved.tolist() == driver.image_of(trained_model(model.partial_fit(frame, y))) != image.tolist()
    library.reset()
    assert driver.check(device) == WAS_RESET and not driver.has_model(device)
    assert driver.restore(device, saved, size_of(saved)) == 0 and is_sound()


@pytest.mark.long
def test_a_frozen_core_on_wishbone(tmp_path):
    model, frame = mixed_model(), mixed_table(30)[0]
    driver, device = on_wishbone(model, tmp_path, core="frozen", raw="s13", raw_scale=4)
    samples = driver.samples(as_integers(as_numbers(frame) * [4, 1, 4]), "_int")
    assert driver.open(device) == 0 and (decisions(driver, device, samples) == model.class_sums(frame)).all()
    assert driver.check(device) == 0
    driver.library.write_register(None, port_map.SEND_LAST.address, 0)  # This is half of a sample.
    assert driver.predict(device, samples[0], None) == FAILED and driver.check(device) == REFUSED


@pytest.mark.long
def test_a_bandit_on_wishbone_carries_its_history_over_a_reset(tmp_path):
    model = mixed_model("bandit")
    driver, device = on_wishbone(model, tmp_path, core="bandit")
    frame, image, tag = mixed_table(20)[0], driver.image(), np.zeros(1, np.uint16)
    saved = np.zeros(driver.core.design.image_words, np.uint32)
    assert driver.open(device) == driver.restore(device, image, size_of(image)) == 0
    for sample, bits in zip(driver.samples(as_numbers(frame)), trained_model(model).bits(frame), strict=True):
        arm = model.choose(bits)
        assert driver.decide(device, sample, tag, None) == arm
        assert driver.reward_int(device, int(tag[0]), 32768 * int(bits[0])) == driver.save_image(device, saved) == 0
        model.update(bits, arm, int(bits[0]))
        driver.library.reset()
        assert driver.restore(device, saved, size_of(saved)) == 0
    assert driver.image_of(driver.core.model_in(saved.tobytes())) == driver.image_of(trained_model(model))
    assert driver.reward_int(device, 999, 0) == 0 and driver.check(device) == REFUSED


# The SoC


@pytest.mark.long
@pytest.mark.parametrize("bus", ["wishbone", "axi-lite"])
def test_firmware_in_the_soc_equals_the_engine(bus, tmp_path):
    options = ["--bus", bus, "--clang", ROOT / ".riscv/bin/clang", "--train=--clauses 10 --T 5 --bits 6 --epochs 10"]
    output = run(sys.executable, ROOT / "rtl/soc/build.py", ROOT / "tmhw/data/iris.csv", tmp_path, *options)
    assert output.count("final state equal the engine's") == 2 and int(re.search(r"gets (\d+) of 36", output)[1]) > 27
    assert (tmp_path / "saved.bin").read_bytes() != (tmp_path / "core/model.bin").read_bytes()
