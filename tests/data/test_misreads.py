"""No row is dropped or changed in silence: the reader gets it right, warns, or says what is in doubt."""

import io
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import run

import tmhw
from tmhw import InputError
from tmhw.bandit import tasks
from tmhw.data.read import dataset, delimited
from tmhw.data.read.header import Expected
from tmhw.data.read.options import ReadOptions

QUICK = ("--clauses", 20, "--T", 5, "--epochs", 10, "-o", "m.npz")
RNG = np.random.RandomState(0)
SHOP = pd.DataFrame(
    {
        "weight": RNG.randint(1, 300, 80) / 10,
        "price": RNG.randint(200, 3000, 80),
        "town": RNG.choice(["Genève", "Turku", "Porto"], 80),
    }
)
SHOP["verdict"] = np.where((SHOP.price > 1200) ^ (SHOP.town == "Turku"), "dear", "cheap")
SHOP_TEXT = SHOP.to_csv(index=False)


@pytest.fixture
def write(tmp_path):
    def written(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return written


def read(path, **options):
    return dataset.for_training(path, ReadOptions(**options))


def cells_of(data):
    return data.X.names, [column.tolist() for column in data.X.values], data.y.tolist()


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("v,w,y\n" + "-999,1,gap\n1,1,low\n-999.0,2,gap\n9,2,high\n" * 10, ["--missing=-999"]),
        ("v\ty\n" + "1.200\thigh\n90\tlow\n" * 10, ["--decimal", ","]),
        ("v,y\n" + '"1,200",high\n90,low\n' * 10, ["--decimal", "."]),
        ("v:w:y\n" + "1:é:high\n2:e:low\n" * 10, ["--sep", ":", "--encoding", "cp1252"]),
        ("made on Monday,by,us\nv,w,y\n" + "1,1,high\n2,1,low\n" * 10, ["--skip-rows", 1]),
    ],
    ids=["missing", "thousands with dots", "thousands with commas", "separator and encoding", "title"],
)
@pytest.mark.filterwarnings("ignore:skipped line 1")
def test_a_model_remembers_how_its_table_was_read(cli, write, text, flags):
    path = write(text.encode("cp1252"))
    cli("train", path, *QUICK, *flags)
    assert cli("predict", "m.npz", path).split() == re.findall(r"(gap|low|high)\n", text)


def test_a_remembered_decimal_mark_does_not_override_a_file_that_shows_its_own(cli, write):
    cli("train", write(SHOP.to_csv(index=False, sep=";", decimal=",")), *QUICK)
    assert cli("predict", "m.npz", "t.csv") == cli("predict", "m.npz", write(SHOP_TEXT, "plain.csv"))


def test_a_bandit_remembers_it_too(cli, write):
    rng = np.random.RandomState(0)
    log = pd.DataFrame({"v": rng.choice([-999, 1, 9], 900), "arm": rng.choice(["a", "b"], 900)})
    path = write(log.assign(reward=1 * ((log.v == -999) == (log.arm == "a"))).to_csv(index=False))
    cli("bandit", path, "--warm-start", "--missing=-999", "--save", "b.npz")
    path = write(log[::-1].assign(reward=1 * ((log.v == -999) == (log.arm == "a"))).to_csv(index=False))
    assert cli.json("bandit", path, "--evaluate", "b.npz")["estimates"][0]["value"] == 1


@pytest.mark.parametrize("flags", [[], ["--no-header"]])
@pytest.mark.parametrize("rows", [",,p\n1,2,q\n3,1,p\n", ",,p\n", "1,2,q\n", "1,,\n,,q\n"])
def test_a_model_knows_a_row_of_data_however_sparse_or_alone(cli, write, rows, flags):
    cli("train", write("a,b,c,y\n" + ",,p,v\n1,1,q,u\n2,2,,u\n" * 5), *QUICK)
    expected = cli("predict", "m.npz", write("a,b,c\n" + rows, "named.csv"))
    assert cli("predict", "m.npz", write(rows, "new.csv"), *flags) == expected
    assert len(expected.split()) == rows.count("\n")


def test_every_skipped_line_is_reported(write):
    header, first, rest = SHOP_TEXT.split("\n", 2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        data = read(write(f"Prices\n\n{header}\n{first}\n,,,\n{rest}1,2,Porto,\n"), drop_unlabelled=True)
    assert cells_of(data) == cells_of(read(write(SHOP_TEXT)))
    assert [str(warning.message) for warning in caught] == [
        "skipped line 1: a title or units above the table",
        "skipped lines 2, 5: no values",
        "skipped line 85: no value in column 'verdict'",
    ]


def with_column(name, values):
    return SHOP.assign(**{name: values})[[name, *SHOP.columns]].to_csv(index=False)


REFUSED = {
    "class first": ("class,a,b\n" + "0,1,2\n1,2,3\n" * 6, "'class' or the last column, 'b'"),
    "label before a series": ("digit,p0,p1,p2\n" + "0,1,2,0\n1,2,3,1\n" * 6, "could be 'digit'"),
    "totals": (SHOP_TEXT + ",99999,,Total\n", "line 82 looks like a row of totals"),
    "two ditto marks": (SHOP_TEXT.replace(",Porto,cheap\n", ',"Porto,cheap\n1,2,"Porto,cheap\n', 1), "opens a quote"),
    "joined in another order": ("a,b,y\n" + "1,2,p\n2,1,q\n" * 6 + "b,a,y\n1,2,p\n", "line 14 is a second header"),
    "elements or one word": ("gas,y\n" + "Co,p\nCO,q\nAr,q\n" * 6, "--keep-case or --no-keep-case"),
    "one class": ("a,b,last\n" + "1,2,0\n2,1,0\n" * 6, "'last' has only one class"),
    "stray quotes": ("w,size,y\n" + '0,small,a\n1,"big,b\n2,mid,a\n3,mid,b\n' * 4, "line 3 opens a quote"),
    **{
        f"thousands beside {separator!r}": (("v,y\n" + "1.568,a\n991,b\n" * 6).replace(",", separator), "or thousands")
        for separator in "\t|, "
    },
    "mixed marks": ("v;y\n" + "1.5;a\n2,5;b\n" * 6, "mixes decimal marks: line 3"),
    "typo beside words": ("1O.5" + SHOP_TEXT.split("\n", 1)[1][4:], "cannot tell"),
    "typo among numbers": ("l.5,2,3,0\n" + "1.5,2,3,0\n2.5,1,4,1\n" * 6, "cannot tell"),
    "typo in the only number": ("1.5.,a\n" + "1.5,a\n2.5,b\n" * 6, "cannot tell"),
    "amounts": (with_column("fee", [f"CHF {fee % 25}.50" for fee in range(80)]), "'fee' has 25 words"),
    "shares": (with_column("cut", [f"{cut % 10}%" for cut in range(80)]), "'cut' has 10 words"),
    "JSON lines": (SHOP.to_json(orient="records", lines=True), "no delimited table, but JSON"),
    "JSON": (json.dumps(SHOP.to_numpy().tolist(), indent=1), "no delimited table, but JSON"),
    "HTML": (SHOP.to_html(), "no delimited table"),
    "ARFF": ("% shops\n@RELATION shop\n@ATTRIBUTE a NUMERIC\n@DATA\n" + "1,a\n2,b\n" * 9, "but ARFF"),
    "binary": (b"\x89HDF\r\n\x1a\n\0\0\0\0\xff" * 9, "no delimited table"),
    "damaged Parquet": (SHOP.to_parquet()[:-9], "damaged Parquet"),
    "damaged workbook": (b"PK\3\4" + bytes(50), "no sound workbook"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_be_misread_is_refused_by_its_cause(write, case):
    content, words = REFUSED[case]
    with pytest.raises(InputError, match=words):
        read(write(content))


@pytest.mark.parametrize(
    "text",
    [
        "v\ty\n" + "1.568\ta\n2.000\tb\n0\tb\n" * 6,
        "450,460,470,kind\n" + "0.1,0.2,0.3,0\n0.2,0.1,0.5,1\n" * 6,
        "length,spam\n" + "1,spam\n2,ham\n" * 6,
        "v,note,y\n" + '1,"one\ntwo",a\n2,"three, four",b\n' * 9,
    ],
    ids=["three decimals", "numbers as names", "a class as a name", "a cell of two lines"],
)
def test_what_only_looks_doubtful_is_read(write, text):
    data = read(write(text))
    frame = pd.read_csv(io.StringIO(text), sep="\t" if "\t" in text else ",")
    assert cells_of(data) == ([*frame][:-1], frame.to_numpy(object).T[:-1].tolist(), frame.iloc[:, -1].tolist())


def test_workbooks_parquet_and_unicode_text_give_what_csv_gives(write, tmp_path):
    frame = SHOP.assign(weight=SHOP.weight.mask(SHOP.index == 3))
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.set_axis(SHOP.price * 7).rename_axis(None).astype({"weight": "float32"}).to_parquet(tmp_path / "t.parquet")
    paths = [
        tmp_path / "t.xlsx",
        tmp_path / "t.parquet",
        write(frame.to_csv(index=False, sep="\t").encode("utf-16"), "u"),
    ]
    for path in paths:
        np.testing.assert_equal(cells_of(read(path)), cells_of(read(write(frame.to_csv(index=False)))))


def test_a_workbook_keeps_its_row_numbers_and_names_its_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        SHOP.astype(object).replace({SHOP.weight[5]: "n.d."}).to_excel(book, sheet_name="Shop", index=False, startrow=2)
        SHOP.to_excel(book, sheet_name="Other")
    with pytest.warns(UserWarning, match="'Shop', which is the first of 2|skipped lines 1, 2"):
        with pytest.raises(InputError, match=r"line 9 has 'n\.d\.'"):
            read(tmp_path / "t.xlsx")


DIGITS = st.from_regex(r"-?[0-9]{1,25}\.[0-9]{4,25}(e-?[12]?[0-9]{1,2})?", fullmatch=True)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False).map(repr) | DIGITS, min_size=2, max_size=9), st.booleans()
)
def test_numbers_round_as_pythons_do(tmp_path, texts, comma):
    rows = "".join(f"{text.replace('.', ',') if comma else text};{i % 2}\n" for i, text in enumerate(texts))
    (tmp_path / "t.csv").write_text("v;y\n" + rows)
    assert read(tmp_path / "t.csv", decimal=",."[not comma]).X.values[0].tolist() == [*map(float, texts)]


CELLS = st.sampled_from(
    ["1", "2.5", "", " ", " a ", "é\xa0", '"x,y"', '"x""y"', '"x\ny"', '"x" ', ' "x"', 'x"', '"', "\r"]
)


@settings(max_examples=400)
@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=3), max_size=5), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans()
)
def test_arrow_and_the_csv_module_split_alike(monkeypatch, rows, ending, ends_well):
    text = ending.join(["a,b", "1,2", "3,4", *map(",".join, rows)]) + ending * ends_well

    def outcome():
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                table = delimited.parse(text.encode(), ReadOptions(separator=",", header=True), Expected())
            except InputError as error:
                return str(error)
        return [column.to_pylist() for column in table.columns], table.lines.tolist(), [str(w.message) for w in caught]

    with monkeypatch.context() as patch:
        patch.setattr(delimited, "_split_with_arrow", lambda *_: None)
        expected = outcome()
    assert outcome() == expected


def test_a_fault_far_down_a_file_has_its_line(write):
    body = "1.5,2,a\n2.5,3,b\n" * 40_000
    for fault, words in [("1,2\n", "line 80002 has 2 cells"), ("1,x,a\n", "line 80002 has 'x'")]:
        with pytest.raises(InputError, match=words):
            read(write("v,w,y\n" + body + fault))


def test_loading_a_model_does_not_need_arrow(tmp_path):

    tmhw.TsetlinClassifier(4).fit([[0], [1]], [0, 1]).save(tmp_path / "m.npz")
    script = "import sys; sys.modules['pyarrow'] = None; import tmhw; print(tmhw.load('m.npz').n_clauses)"
    assert run(sys.executable, "-c", script, cwd=tmp_path) == "4\n"


def test_a_log_that_is_played_as_a_table_is_named(write):
    with pytest.raises(InputError, match="looks like a log"):
        tasks.table(Path(write("age,Arm,reward\n" + "31,news,1\n45,sport,0\n" * 6)), ReadOptions())
