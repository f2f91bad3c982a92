"""Shrinking to a budget of LUTs: the descent, tables as clauses, and the core that is made of them."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits
from support import cosimulate, iris, long, priced_table, small_iris

import tmhw
from tmhw.answers.head import ArgmaxHead, SignHead
from tmhw.data import blocks
from tmhw.data.encoding import Column, Encoding
from tmhw.data.read.dataset import IRIS
from tmhw.engine import native
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.formal import accounting
from tmhw.flow.formal.prove import prove
from tmhw.flow.synth.synth import synthesize
from tmhw.logic import descent
from tmhw.logic.moves import sources_of_moves
from tmhw.model.trained import trained_model
from tmhw.model.truth_tables import disjoint_terms

X, Y = iris()
PICTURES, DIGITS = (load_digits().images > 7).astype(np.uint8), load_digits().target


def within(luts, model=None, X=X, y=Y, **settings):
    return tmhw.shrink(model or small_iris(), X, y, luts=luts, validation=(X, y), **settings)


def packed(bits):
    return blocks.PackedBits.gathered(*bits.shape, bits.__getitem__)


def frozen(model, **options):
    return core_for(model, CoreOptions("frozen", **options))


@given(st.integers(0, 2**64 - 1), st.lists(st.integers(0, 6), min_size=1, max_size=6))
def test_a_tables_clauses_are_disjoint_and_add_up_to_it(number, inputs):
    number %= 1 << (1 << len(inputs))
    rows = np.arange(128)[:, None] >> np.arange(7) & 1
    literals = np.hstack([rows, 1 - rows])
    firing = sum((literals[:, term].all(axis=1) for term in disjoint_terms(number, inputs, 7)), np.zeros(128, int))
    cells = rows[:, inputs] @ (1 << np.arange(len(inputs)))
    assert firing.tolist() == [number >> cell & 1 for cell in cells.tolist()]


@given(st.integers(0, 1000), st.integers(1, 300), st.integers(1, 6))
def test_a_visit_finds_the_best_input_and_table_there_are(seed, rows, width):
    rng = np.random.RandomState(seed)
    bits, wanted = rng.randint(2, size=(rows, 9), dtype=np.uint8), rng.randint(2, size=512).astype(np.int32)
    weights = np.pad(np.full(rows, 256, np.int32), (0, 512 - rows))
    kernel = native.descent_kernel(packed(bits).packed, np.arange(9, dtype=np.int32)[None], weights, 0, 1)
    kernel.aim(wanted, np.zeros(512, np.int32))
    before, gains = rng.randint(9, size=width).astype(np.int32), 3 * wanted[:rows] - 1
    kernel.tally(0, before, 1, np.array([256], np.int32), 3 * 256, seed)
    table = kernel.choose(after := before.copy(), False, width, seed)

    def cells(inputs):
        return bits[:, inputs] @ (1 << np.arange(width))

    swaps = [np.where(np.arange(width) == at, bit, before) for at in range(width) for bit in range(9)]
    best = max(np.bincount(cells(inputs), gains).clip(0).sum() for inputs in swaps)
    assert gains @ [table >> cell & 1 for cell in cells(after).tolist()] == best


@pytest.mark.parametrize("head", [SignHead(), ArgmaxHead(10)])
def test_no_vector_path_or_number_of_threads_changes_the_tables(head, monkeypatch):
    monkeypatch.setattr(descent, "_ROWS_A_THREAD", 100)
    sources = sources_of_moves(Encoding.of_bits(64), (8, 8), 1)
    rows = descent.Rows(
        packed(PICTURES.reshape(-1, 64)), DIGITS % head.n_classes, np.linspace(0.2, 1, len(DIGITS)), sources
    )
    found = set()
    for threads, path in enumerate([*native.vector_paths(), "portable"], 1):
        monkeypatch.setattr(native, "vector_path", path)
        nodes = [descent.Node(i % head.n_outputs, 1 - i // 10 * 2, np.arange(6, dtype=np.int32), 0) for i in range(20)]
        sweeps = descent.descend(nodes, rows, head, descent.Style(False, 0.5, 1, 4), 0, threads)
        next(sweeps), next(sweeps)
        found.add(tuple((node.table, *node.inputs) for node in nodes))
    assert len(found) == 1 and all(table for table, *_ in found.pop())


def test_a_table_learns_what_no_and_can():
    bits = np.random.RandomState(0).randint(2, size=(600, 8))
    y = (bits[:, 0] & bits[:, 1]) ^ bits[:, 2] ^ (bits[:, 3] & bits[:, 4])
    model = tmhw.TsetlinClassifier(4, epochs=2).fit(bits, y)
    result = within(45, model, bits, y)
    assert result.before.accuracy < 0.8 and result.after.accuracy > 0.97 and result.luts <= 45


@pytest.mark.parametrize("settings", [{}, {"coalesced": True}, {"tolerance": 3, "T": 10}])
def test_the_result_is_an_ordinary_classifier(settings, tmp_path):
    (model := within(120, small_iris(**settings)).model).save(tmp_path / "m.npz")
    loaded, why = tmhw.load(tmp_path / "m.npz"), tmhw.explain(model, X[:1])
    assert loaded.score(X, Y) > 0.95 and (loaded.class_sums(X) == model.class_sums(X)).all()
    assert sum(rule.vote for rule in why.rules) == sum(why.sums.values())
    assert (loaded.classes_[loaded.predict_proba(X).argmax(axis=1)] == loaded.predict(X)).all()


@pytest.mark.parametrize("settings", [{"luts": 200}, {"keep": 30, "weight_bits": 3}, {"max_literals": 3}])
def test_a_regressor_shrinks(settings, tmp_path):
    frame, y = priced_table(600)
    model = tmhw.TsetlinRegressor(100, epochs=20).fit(frame[:400], y[:400])
    result = tmhw.shrink(model, frame[:400], y[:400], **settings)
    result.model.save(tmp_path / "m.npz")
    score = tmhw.load(tmp_path / "m.npz").score(frame[400:], y[400:])
    assert score > model.score(frame[400:], y[400:]) - 0.1 and abs(score - result.after.accuracy) < 0.15


def test_shifts_teach_pictures_that_are_off_centre():
    wide = np.pad(PICTURES, [(0, 0), (1, 1), (1, 1)])
    model, moved = tmhw.TsetlinClassifier(20, epochs=2).fit(wide.reshape(-1, 100), DIGITS), np.roll(wide, 1, axis=2)
    plain, taught = (within(500, model, wide[:900], DIGITS[:900], shifts=n).model for n in (0, 1))
    assert taught.score(moved[900:], DIGITS[900:]) > plain.score(moved[900:], DIGITS[900:]) + 0.2


def test_a_move_repeats_the_edge_and_keeps_the_channels():
    assert sources_of_moves(Encoding.of_bits(3), (3,), 1).tolist() == [[0, 1, 2], [1, 2, 2], [0, 0, 1]]
    signal = Encoding.of_bits(2).repeated((3, 2))
    assert sources_of_moves(signal, None, 1)[2].tolist() == [0, 1, 0, 1, 2, 3]


def test_moved_copies_take_no_memory_for_their_bits():
    bits, peaks = np.random.RandomState(0).randint(2, size=(4000, 1024), dtype=np.uint8), []
    for shifts in (0, 2):
        rows = descent.Rows(
            packed(bits), bits[:, 0], np.ones(4000), sources_of_moves(Encoding.of_bits(1024), (32, 32), shifts)
        )
        tracemalloc.start()
        next(
            descent.descend(
                [descent.Node(0, 1, np.arange(6, dtype=np.int32), 0)],
                rows,
                SignHead(),
                descent.Style(False, 1, 0),
                0,
                1,
            )
        )
        peaks.append(tracemalloc.get_traced_memory()[1] / (bits.size / 8))
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 1 < 6


def test_a_further_row_takes_a_few_times_its_packed_bits(monkeypatch):
    monkeypatch.setattr(blocks, "_BITS_PER_BLOCK", 1 << 16)
    readings, peaks = 3 * np.random.RandomState(0).randint(2, size=(16_000, 512), dtype=np.uint8), []
    y = readings[:, 0] & readings[:, 1]
    model = tmhw.TsetlinClassifier(4, epochs=1).fit(readings[:200], y[:200])
    within(60, model, readings[:200], y[:200])  # This imports what is needed.
    for rows in (8000, 16_000):
        tracemalloc.start()
        tmhw.shrink(model, readings[:rows], y[:rows], luts=60, validation=(readings[:200], y[:200]))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert 2 < (peaks[1] - peaks[0]) / (8000 * 512 / 8) < 6


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 12), st.sampled_from([np.asarray, sparse.csr_array]))
def test_packed_rows_are_the_rows_that_transform_gives(seed, rows, columns, form):
    readings = np.random.RandomState(seed).randint(-1, 3, size=(rows, columns))
    encoding = Encoding(tuple(Column(f"x{i}", (-0.5, 0.5, 1.5)) for i in range(columns)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_BITS_PER_BLOCK", 50)
        assert encoding.transform_packed(form(readings))[:].tolist() == encoding.transform(readings).tolist()


def test_a_value_that_is_no_bit_is_named_by_its_row_in_the_whole_table(monkeypatch):
    monkeypatch.setattr(blocks, "_BITS_PER_BLOCK", 8)
    bits = np.zeros((20, 2), np.uint8)
    bits[13, 1] = 2
    with pytest.raises(tmhw.InputError, match="'x1' holds 2 in row 13"):
        Encoding.of_bits(2).transform_packed(bits)


def test_a_streaming_core_is_pruned_to_its_budget():
    model = tmhw.TsetlinClassifier(120, coalesced=True, window=(4, 4), epochs=3).fit(PICTURES, DIGITS)
    large, small = (within(luts, model, PICTURES, DIGITS) for luts in (1550, 1280))
    assert small.luts <= 1280 < large.luts <= 1550 and small.after.clauses < large.after.clauses


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"luts": 20}, "too few"),
        ({"luts": 200, "keep": 5}, "keep"),
        ({"luts": 200, "max_literals": 3}, "leave out"),
        ({"luts": 200, "shifts": 1}, "flat"),
        ({"luts": 200, "lut_inputs": 5}, "4, 6"),
        ({"shifts": 1}, "give luts"),
    ],
)
def test_what_does_not_combine_is_refused(settings, message):
    with pytest.raises(tmhw.InputError, match=message):
        tmhw.shrink(small_iris(), X, Y, **settings)


def test_the_accounting_notices_a_table_whose_clauses_weigh_differently():
    design = frozen(within(400, y=np.roll(Y, 25)).model).design
    assert design.tables and accounting.adds_up(design)
    design.voter.weights[design.tables[0].pool, design.tables[0].clauses[-1]] += 1
    assert not accounting.adds_up(design)


@pytest.mark.tool
@pytest.mark.parametrize(("part", "lut_inputs", "raw"), [long("xc7a35t", 6, None), ("ecp5-25f", 4, "u8")])
def test_the_core_equals_the_model_is_proved_and_keeps_to_its_budget(part, lut_inputs, raw, tmp_path):
    model = within(200, lut_inputs=lut_inputs, raw=raw).model
    core = frozen(model, part=part, raw=raw)
    assert 0 < len(core.design.tables) < np.count_nonzero(trained_model(model).voter.weights) / 2
    assert cosimulate(model, tmp_path, 60, core="frozen", part=part, raw=raw)["mismatches"] == 0
    (path := tmp_path / "core.v").write_text(core.verilog())
    assert not prove(core, path).refutation and 100 < synthesize(core, path, part, route=False).used["luts"] <= 200
    core.design.tables[0] = core.design.tables[0]._replace(number=(1 << (1 << len(core.design.tables[0].inputs))) - 1)
    path.write_text(core.verilog())
    assert prove(core, path).refutation


def test_the_command_takes_a_budget_for_a_part(cli):
    small_iris().save("model.npz")
    report = cli.json("shrink", "model.npz", IRIS, "-o", "small.npz", "--luts", 150, "--part", "ice40-up5k")
    assert report["luts"] <= 150 and report["after"]["accuracy"] > 0.85
    assert tmhw.load("small.npz").include_.sum(axis=-1).max() <= 4
