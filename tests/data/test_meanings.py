"""No value changes its meaning on the way in, and files as programs write them are read."""

import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tmhw
from tmhw import InputError
from tmhw.data.read import dataset, table
from tmhw.data.read.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore:skipped line", "ignore:column .* reading", "ignore:left out")
QUICK = ("--clauses", 20, "-o", "m.npz")
RNG = np.random.RandomState(0)
FRAME = pd.DataFrame({"heat": RNG.randint(100, 300, 24) / 10, "glow": RNG.randint(9, size=24) + 0.5})
FRAME["on"] = np.where(FRAME.heat > 20, "yes", "no")
HEADER, *ROWS = FRAME.to_csv(index=False).splitlines()


def read(tmp_path, lines, **options):
    (tmp_path / "t").write_text("\n".join(lines) + "\n")
    return dataset.for_training(tmp_path / "t", ReadOptions(**options))


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["AA"] * 14 + ["Aa"] * 9 + ["aa"], 3),
        (["AaBb", "AABB", "aabb", "AaBB"] * 6, 4),
        (["mW", "MW"] * 12, 2),
        (["yes"] * 11 + ["Yes"] + ["no"] * 12, 2),
        (["yes"] * 10 + ["yes.", "\uff59\uff45\uff53"] + ["no"] * 12, 2),
        (["North", "NORTH", "north", "south"] * 6, 2),
        (["2", "3", "4", "5more"] * 6, 4),
        (["0", "1", "2", "3+"] * 6, 4),
    ],
)
def test_words_are_one_category_only_if_they_mean_the_same(tmp_path, words, count):
    data = read(tmp_path, ["w," + HEADER, *map(",".join, zip(words, ROWS, strict=True))])
    assert data.X.values[0].dtype == object and len(set(data.X.values[0])) == count


@pytest.mark.parametrize("words", [[f"{n:05}" for n in range(1000, 4000, 97)], ["2", "3", "4", "5more"]])
def test_text_in_a_data_frame_is_categories(words):
    frame = pd.DataFrame({"code": words * 12})
    assert tmhw.Booleanizer().fit(frame).get_feature_names_out().tolist() == [f"code == {word!r}" for word in words]


@pytest.mark.filterwarnings("ignore:.*counts as the column's median")
@pytest.mark.parametrize("booleanizer", [tmhw.Booleanizer(), tmhw.Booleanizer(thresholds=[85, 90, 99])])
def test_a_gap_that_training_never_saw_counts_as_the_median(booleanizer):
    frame = pd.DataFrame({"spo2": np.linspace(80, 100, 201) ** 0.3 * 100**0.7 - 9 * (np.arange(201) < 30)})
    model = tmhw.TsetlinClassifier(20, booleanizer=booleanizer).fit(frame, frame.spo2 < 90)
    gap = pd.DataFrame({"spo2": [np.nan]})
    assert (model.class_sums(gap) == model.class_sums(frame.median().to_frame().T)).all()
    conditions = [str(part) for rule in tmhw.explain(model, gap).rules for part in rule.conditions]
    assert conditions and all("or spo2 is missing" in condition for condition in conditions)


@pytest.mark.filterwarnings("ignore:.*counts as the column's median")
@pytest.mark.parametrize("place", [0, 4])
def test_predict_answers_every_row_and_carries_identifiers_and_probabilities(cli, place):
    FRAME.to_csv("t.csv", index=False)
    cli("train", "t.csv", *QUICK)
    new = FRAME[:10][["heat", "glow"]].mask(np.arange(10)[:, None] == [place] * 2)
    Path("new.csv").write_text(new.to_csv(index=False) + "\n")
    assert len(cli("predict", "m.npz", "new.csv").split()) == 10
    new.assign(ticket=[f"00{i}" for i in range(10)]).to_csv("new.csv", index=False)
    cli("predict", "m.npz", "new.csv", "-o", "out.csv")
    out = pd.read_csv("out.csv", dtype={"ticket": str})
    assert out.ticket[3] == "003" and ((out["probability of yes"] > 0.5) == (out.on == "yes")).all()


@pytest.mark.parametrize("header", ["label,a,b", "Target,b,a"])
def test_a_column_that_is_named_as_the_label_is_learnt(tmp_path, header):
    assert read(tmp_path, [header, *["p,1,2", "q,2,3"] * 6]).y.tolist() == ["p", "q"] * 6


@pytest.mark.parametrize(("given", "flags"), [("-200", ["--regress"]), ("-200.0", [])])
def test_a_sentinel_is_the_same_in_every_spelling(cli, given, flags):
    Path("t.csv").write_text("a,y\n" + "1,1\n5,2\n3,-200\n4,-200.0\n2,-200.00\n" * 4)
    assert cli.json("train", "t.csv", *QUICK, *flags, f"--missing={given}", "--drop-unlabelled")["rows"] == 8


SPACED = [f"{row.replace(',', '    ', 1).replace(',', chr(9) + chr(34))}" + chr(34) for row in ROWS]
SAME = {
    "joined": [HEADER, *ROWS[:8], HEADER, *ROWS[8:16], "\ufeff" + HEADER.upper(), *ROWS[16:]],
    "joined with units": [HEADER, "C,lx,", *ROWS[:12], HEADER, "C,lx,", *ROWS[12:]],
    "a semicolon ends each row": [f"{line};" for line in [HEADER, *ROWS]],
    "and tabs part the cells": [f"{line};".replace(",", "\t") for line in [HEADER, *ROWS]],
    "R's row names": [HEADER, *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))],
    "R's row names in words": [
        HEADER.replace(",", " "),
        *(f'"car {i}" {row.replace(",", " ")}' for i, row in enumerate(ROWS)),
    ],
    "spaces and a tab": [HEADER.replace(",", "   "), *SPACED],
    "spaces and a tab in the header too": ["heat   glow\ton", *SPACED],
    "a logger's title and units": ['"TOA5","Barn","1","OS","2"', HEADER, '"Deg C","lx",""', '"Avg","Smp","Smp"', *ROWS],
    "units in brackets": [HEADER, "[C],[lx],[-]", *ROWS],
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_a_program_writes_it_gives_the_clean_table(tmp_path, form):
    data = read(tmp_path, SAME[form])
    assert (data.X.names, data.y.tolist()) == (["heat", "glow"], FRAME.on.tolist())
    assert (np.column_stack(data.X.values) == FRAME[["heat", "glow"]]).all(axis=None)


def test_joined_files_of_words_keep_their_names(tmp_path):
    data = read(tmp_path, ["hue,size,fate", *["red,big,ok", "blue,small,bad"] * 6] * 3)
    assert (data.X.names, data.X.shape) == (["hue", "size"], (36, 2))


@pytest.mark.parametrize("pause", ["\n", ",\n\n"])
def test_no_segment_joins_two_captures(cli, pause):
    captures = ("".join(f"{RNG.rand():.3f},{'ab'[i // 3]}\n" for _ in range(15)) for i in range(6))
    Path("t.csv").write_text("p,move\n" + pause.join(captures))
    assert cli.json("train", "t.csv", *QUICK, "--segment", 10)["rows"] == 6


def workbook(path, cell=None, hidden=None):
    book = openpyxl.Workbook()
    for row in [list(FRAME), *FRAME.to_numpy().tolist()]:
        book.active.append(row)
    if cell:
        book.active["B4"] = cell
    if hidden:
        book.create_sheet("old", 0).append(["x", "y"])
        book["old"].sheet_state, book.active = hidden, 1
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cell", "words"), [("#DIV/0!", "line 4 has '#DIV/0!'"), ("#REF!", "#REF!"), ("=A4*2", "formula in B4")]
)
def test_a_workbooks_errors_are_no_gaps(tmp_path, cell, words):
    with pytest.raises(InputError, match=words):
        dataset.for_training(workbook(tmp_path / "t.xlsx", cell), ReadOptions())


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_not_read(tmp_path, state):
    assert dataset.for_training(workbook(tmp_path / "t.xlsx", hidden=state), ReadOptions()).X.shape == (24, 2)


@pytest.mark.parametrize("far", ["XFD1048576", "ZZ900000"])
def test_a_small_workbook_with_one_far_cell_is_refused(tmp_path, far):
    with zipfile.ZipFile(workbook(tmp_path / "a.xlsx")) as sound, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as bad:
        for name in sound.namelist():
            bad.writestr(name, sound.read(name).replace(b'r="B4"', f'r="{far}"'.encode()))
    with pytest.raises(InputError, match=r"workbook|cells"):
        dataset.for_training(tmp_path / "t.xlsx", ReadOptions())


@pytest.mark.parametrize("words", [("Genève", "Zürich"), ("서울", "부산")])
def test_decomposed_text_is_the_same_in_every_format(cli, words):
    frame = pd.DataFrame({"town": [unicodedata.normalize("NFD", word) for word in words] * 6, "y": ["a", "b"] * 6})
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    cli("train", "t.parquet", *QUICK)
    assert cli("predict", "m.npz", "t.csv").split() == [*frame.y] == [*tmhw.load("m.npz").predict(frame[["town"]])]


@pytest.mark.parametrize("respell", [str.upper, lambda name: name.replace("_", " ")])
def test_matching_a_header_takes_work_in_proportion_to_its_width(cli, monkeypatch, respell):
    frame = pd.DataFrame(RNG.randint(2, size=(12, 300))).add_prefix("pin_").assign(y=[0, 1] * 6)
    frame.to_csv("t.csv", index=False)
    cli("train", "t.csv", *QUICK)
    frame.rename(columns=respell).to_csv("t.csv", index=False)
    calls, name_key = [], table.name_key
    monkeypatch.setattr(table, "name_key", lambda name: calls.append(name) or name_key(name))
    assert len(cli("predict", "m.npz", "t.csv").split()) == 12 and len(calls) < 10 * 300
