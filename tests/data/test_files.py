"""Files as users save them give the clean result, or a message that names the cause."""

import gzip
import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmhw
from tmhw import InputError
from tmhw.data.read import dataset, source
from tmhw.data.read.options import ReadOptions

CLEAN = dataset.IRIS.read_text()
HEADER, BODY = CLEAN.split("\n", 1)
QUICK = ("--clauses", 10, "--epochs", 3)
SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "quoted decimal commas": re.sub(r"(\d)\.(\d)", r'"\1,\2"', CLEAN),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and empty rows": f"Iris measurements,,,,\n\n{HEADER}\n,,,,\n" + BODY.replace("\n", "\n\n", 3) + "\n\n",
    "no header": BODY,
    "everything quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "padded cells": CLEAN.replace(",", " , "),
    "spaces before quotes": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "upper-case names": f"{HEADER.upper().replace('_', ' ')}\n{BODY}",
}


@pytest.mark.filterwarnings("ignore:skipped line")
@pytest.mark.parametrize("variant", SAME)
def test_a_variant_trains_predicts_and_plays_as_the_clean_file_does(cli, tmp_path, variant):
    (tmp_path / "variant.csv").write_bytes(SAME[variant].encode())
    results = []
    for path, model in [(dataset.IRIS, "clean.npz"), ("variant.csv", "variant.npz")]:
        cli("train", path, *QUICK, "-o", model)
        regret = cli.json("bandit", path, "--policy", "replay", "--rounds", 100, "--runs", 1)["results"][0]["regret"]
        results.append((tmhw.load(model).states_.tolist(), cli("predict", "clean.npz", path), regret))
    assert results[0] == results[1]


def test_gzip_other_encodings_and_accented_quoted_names(cli, tmp_path):
    text = CLEAN.replace("sepal_length_cm", '"Länge, ""außen"""')
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "b.csv").write_bytes(text.encode("cp1252"))
    cli("train", "a.csv.gz", *QUICK, "-o", "m.npz")
    assert tmhw.load("m.npz").feature_names_in_[0] == 'Länge, "außen"'
    assert "--encoding cp1252" in cli("predict", "m.npz", "b.csv", status=2)
    assert cli("predict", "m.npz", "b.csv", "--encoding", "cp1252") == cli("predict", "m.npz", "a.csv.gz")


def test_columns_are_matched_by_name_at_predict_time(cli, tmp_path):
    cli("train", dataset.IRIS, *QUICK, "-o", "m.npz")
    rows = [line.split(",") for line in CLEAN.splitlines()]
    (tmp_path / "moved.csv").write_text(
        "".join(f"{d},{i or 'id'},{b},{a},{c}\n" for i, (a, b, c, d, _) in enumerate(rows))
    )
    (tmp_path / "short.csv").write_text("".join(f"{a},{b},{c}\n" for a, b, c, *_ in rows))
    assert cli("predict", "m.npz", "moved.csv") == cli("predict", "m.npz", dataset.IRIS)
    assert "needs a column 'petal_width_cm'" in cli("predict", "m.npz", "short.csv", status=2)


def test_question_marks_and_empty_cells_are_the_same_gap(tmp_path):
    tables = []
    for gap in ("?", "", "NA"):
        (tmp_path / "t.csv").write_text(CLEAN.replace("4.9,3.0", f"{gap},3.0"))
        tables.append(dataset.for_training(tmp_path / "t.csv", ReadOptions()).X.values[0])
    assert np.isnan(tables[0]).sum() == 1 and all(np.array_equal(t, tables[0], equal_nan=True) for t in tables)


@pytest.mark.parametrize(
    ("text", "cause", "flags"),
    [
        (CLEAN.replace("4.9,3.0", "n.d.,3.0"), "line 3 has 'n.d.'", ["--missing", "n.d."]),
        (CLEAN.replace("0.2,setosa", "0.2,", 1), "no label", ["--drop-unlabelled"]),
        (
            "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
            "measurement",
            ["--label", "species"],
        ),
        ("a;b;y\n1,234;2;x\n5,678;4;y\n", "decimal or thousands", ["--decimal", ","]),
    ],
)
@pytest.mark.filterwarnings("ignore:skipped line")
def test_a_doubtful_file_names_the_flag_that_settles_it(cli, tmp_path, text, cause, flags):
    (tmp_path / "t.csv").write_text(text)
    message = cli("train", "t.csv", "-o", "m.npz", status=2)
    assert cause in message and flags[0] in message and not (tmp_path / "m.npz").exists()
    cli("train", "t.csv", *QUICK, "-o", "m.npz", *flags)


def test_an_unseen_category_names_its_flag_and_case_does_not_make_one(cli, tmp_path):
    (tmp_path / "t.csv").write_text("colour,size,y\n" + "red,1,a\nblue,2,b\n" * 10)
    (tmp_path / "case.csv").write_text("size,colour\n1,RED\n")
    (tmp_path / "new.csv").write_text("size,colour\n1,pink\n")
    cli("train", "t.csv", "-o", "m.npz")
    assert cli("predict", "m.npz", "case.csv") == "a\n"
    assert re.search("'pink'.*--unseen ignore", cli("predict", "m.npz", "new.csv", "--unseen", "error", status=2))
    assert cli("predict", "m.npz", "new.csv", "--unseen", "ignore") in ("a\n", "b\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows|only one class|one class"),
        (CLEAN.replace("4.9,3.0", "4.9"), "line 3 has 4 cells"),
        (CLEAN.replace("4.9,3.0", '"4.9,3.0'), "quote"),
        (CLEAN.replace("sepal_width_cm", "petal_width_cm"), "named"),
    ],
)
def test_a_broken_file_names_the_cause(cli, tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    assert re.search(cause, cli("train", "t.csv", "-o", "m.npz", status=2))


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def test_idx_folders_train_and_test(cli, tmp_path):
    rng = np.random.RandomState(0)
    for part in ("train", "t10k"):
        images = rng.randint(152, size=(200, 3, 4))
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(images)))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(idx_bytes(images[:, 1, 2] > 75))
    report = cli.json("train", tmp_path, "-o", "m.npz")
    assert (report["bits"], report["held_out_accuracy"]) == (12, 1)
    assert cli("predict", "m.npz", "t10k-images-idx3-ubyte.gz").split() == [str(int(v > 75)) for v in images[:, 1, 2]]
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(idx_bytes(images)[:-1])
    assert "truncated" in cli("train", tmp_path, "-o", "m.npz", status=2)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 1000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(bytes(10_000)))
    with pytest.raises(InputError, match="limit"):
        source.read_bytes(tmp_path / "t.gz")


PIECES = [
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\n",
    "\r",
    '"',
    "1",
    "2.5",
    "3,5",
    "-",
    "1e999",
    "?",
    "a",
    "B",
    "é",
    "\0",
    "\ufeff",
    "true",
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=1500)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map(lambda pieces: "".join(pieces).encode())
    | st.binary(max_size=30).map(lambda tail: b"\0\0\x08" + tail)
    | st.binary(max_size=30).map(lambda tail: b"\x1f\x8b" + tail)
)
def test_any_bytes_give_a_table_or_an_input_error(tmp_path, data):
    (tmp_path / "t").write_bytes(data)
    try:
        table = dataset.for_training(tmp_path / "t", ReadOptions())
    except InputError:
        return
    assert len(tmhw.Booleanizer().fit_transform(table.X)) == len(table.y) > 0


def test_without_a_header_columns_are_taken_from_where_they_stood_in_training(cli, tmp_path):
    rows = [line.split(",") for line in BODY.splitlines()]
    (tmp_path / "t.csv").write_text(
        "".join(f"{'sve'.index(e[0]) + (e[1] == 'i')},{i},{a},{b},{c},{d}\n" for i, (a, b, c, d, e) in enumerate(rows))
    )
    cli("train", "t.csv", "--label", 0, "--ignore", 1, "-o", "m.npz")
    truth = [line[0] for line in (tmp_path / "t.csv").read_text().splitlines()]
    assert sum(map(str.__eq__, cli("predict", "m.npz", "t.csv").split(), truth)) >= 143


def test_a_short_file_of_words_loses_no_row_and_an_empty_column_keeps_its_place(cli, tmp_path):
    (tmp_path / "t.csv").write_text("colour,size,shape,y\n" + "red,1,round,a\nblue,,flat,b\n" * 10)
    (tmp_path / "new.csv").write_text("red,,round,a\nblue,,flat,b\nblue,,flat,b\n")
    cli("train", "t.csv", "-o", "m.npz")
    assert cli("predict", "m.npz", "new.csv").split()[1:] == ["b", "b"]
