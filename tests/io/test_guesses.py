"""No row is dropped or invented in silence, and every guess about a file has an option."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from graphsom import InputError, read_dissimilarities, read_vectors
from tests.command import run

VALUES = np.random.default_rng(3).random((15, 4)).round(3)
NAMED = pd.DataFrame(VALUES, [f"p{n}" for n in range(15)], list("abcd")).rename_axis("name")
SCORES = np.random.default_rng(4).integers(1, 6, (15, 4))


@pytest.mark.parametrize(
    "names",
    [
        [400, 410, 550, 1200],
        [900, 700, 650, 300],
        [0, 1, 2, 3],
        [2019, 2021, 2020, 2022],
        [400.5, 410.5, 550.25, 1200.5],
    ],
)
@pytest.mark.parametrize("index", [False, True])
def test_a_header_of_numbers_is_no_row(saved, names, index):
    found = read_vectors(saved(NAMED.set_axis(names, axis=1).to_csv(index=index)))
    assert (found.columns, found.to_numpy().tolist()) == (tuple(map(str, names)), VALUES.tolist())


@pytest.mark.parametrize(
    ("first", "rows"), [([1, 2, 3, 4], SCORES), ([0, 1, 2, 3], SCORES), ([71, 12, 340, 55], VALUES)]
)
def test_a_first_row_that_may_be_either_is_a_question(saved, first, rows):
    path = saved(pd.DataFrame(rows, columns=first).to_csv(index=False))
    with pytest.raises(InputError, match=r"table.csv: line 1 .*header=True or header=False"):
        read_vectors(path)
    assert read_vectors(path, header=True).to_numpy().tolist() == rows.tolist()
    assert read_vectors(path, header=False).to_numpy().tolist() == [first, *rows.tolist()]


@given(st.integers(2, 40), st.integers(1, 9), st.sampled_from([0, 1, 3]), st.integers(0, 10**6))
def test_a_file_without_a_header_never_loses_its_first_row(
    tmp_path_factory, n_rows, width, digits, seed
):
    values = (5 * np.random.default_rng(seed).random((n_rows, width))).round(digits)
    np.savetxt(path := tmp_path_factory.getbasetemp() / "bare.csv", values, "%g", ",")
    try:
        found = read_vectors(path)
    except InputError as error:
        assert any(option in str(error) for option in ("header=", "footer=", "columns="))  # noqa: PT017
    else:
        assert found.to_numpy().tolist() == values.tolist()


def test_the_header_may_lie_below_a_long_preamble(saved):
    path = saved("".join(f"setting {n};{n}\n" for n in range(150)) + NAMED.to_csv())
    found = read_vectors(path, header=151)
    assert (found.to_numpy().tolist(), len(found.skipped)) == (VALUES.tolist(), 150)


@pytest.mark.parametrize(
    "statistics", [["mean", "std"], ["sum"], ["min", "max", "median"], ["count", "mean", "std"]]
)
def test_rows_that_sum_up_are_skipped_and_told(saved, statistics):
    summary = (
        NAMED.agg(statistics)
        .round(2 + ("sum" in statistics))
        .rename(index={"std": "SD"})
        .rename(index=str.title)
    )
    path = saved(pd.concat([NAMED, summary]).to_csv())
    found = read_vectors(path)
    assert found.to_numpy().tolist() == VALUES.tolist()
    assert found.skipped == {f"{path}, line {17 + n}": "summary" for n in range(len(summary))}
    assert len(read_vectors(path, footer=0)) == 15 + len(summary)
    assert len(read_vectors(path, footer=5)) == 10 + len(summary)


def test_a_name_that_is_also_a_statistic_stays(saved):
    assert len(read_vectors(saved(NAMED.rename(index={"p13": "SD", "p14": "Max"}).to_csv()))) == 15


def test_a_row_that_starts_with_a_hash_is_a_question_unless_most_do(saved):
    path = saved(NAMED.rename(index={"p4": "#p4"}).to_csv())
    with pytest.raises(InputError, match=r"line 6 starts with # .*comment="):
        read_vectors(path)
    assert read_vectors(path, comment="#").skipped == {f"{path}, line 6": "comment"}
    assert read_vectors(path, comment="").ids[4] == "#p4"
    assert len(read_vectors(saved(NAMED.rename(index=lambda name: f"#{name}").to_csv()))) == 15


def test_all_that_is_skipped_can_be_asked_and_is_told(saved, tmp_path):
    path = saved("Soil survey\nname,a,b\n,kg,mm\np,1.5,2\n,,\n# wet\nname,a,b\nq,2.5,4\nr,0.5,9\n")
    reasons = {1: "title", 3: "units", 5: "empty", 6: "comment", 7: "repeated header"}
    assert read_vectors(path).skipped == {f"{path}, line {n}": why for n, why in reasons.items()}
    with pytest.warns(UserWarning, match=r"skipping .*line 1 \(title\)|leaving out") as told:
        gs.SOM((2,)).fit(path)
    assert any("skipping" in str(each.message) for each in told)
    store = ("--store", tmp_path / "maps")
    for command in (
        ("fit", "som", path, "--name", "m"),
        ("assign", "m", path, "--out", tmp_path / "out.csv"),
    ):
        assert f"Read 3 rows, and skipped {path}, line 1 (title)" in run(*command, *store).err


def test_the_separator_and_the_decimal_mark_can_be_given(saved):
    assert read_vectors(saved("a:b\n1.5:2\n"), separator=":").to_numpy().tolist() == [[1.5, 2]]
    for text in ("a\tb\n1,250\t2\n2,500\t4\n", "a;b\n1.250;2\n2.500;4\n"):
        with pytest.raises(InputError, match="decimal="):
            read_vectors(saved(text))
        assert {read_vectors(saved(text), decimal=mark)[0][0] for mark in ".,"} == {1.25, 1250}


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_by_the_name_of_its_option(saved, encoding):
    path = saved("Höhe,°C\n1.5,2\n3.5,4\n".encode(encoding))
    with pytest.raises(InputError, match=r"not UTF-8 .*encoding="):
        read_vectors(path)
    found = read_vectors(path, encoding=encoding)
    assert (found.columns, found[1].tolist()) == (("Höhe", "°C"), [3.5, 4])
    # The next file may be UTF-8, which this encoding would garble.
    assert len(gs.SOM((2,)).fit(found).predict(saved("Höhe,°C\n1.5,2\n", "next.csv"))) == 1
    words = saved("Höhe\nGröße\n".encode(encoding), "words.txt")
    assert list(gs.read_items(words, encoding=encoding)) == ["Höhe", "Größe"]


@pytest.mark.parametrize(
    "options",
    [
        {"header": 0},
        {"decimal": ";"},
        {"separator": "::"},
        {"seperator": ","},
        {"encoding": "elvish"},
    ],
)
def test_a_wrong_option_is_named(saved, options):
    with pytest.raises(InputError, match=next(iter(options))):
        read_vectors(saved(NAMED.to_csv()), **options)


def test_two_full_sheets_are_a_question(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "years.xlsx") as book:
        NAMED.to_excel(book, sheet_name="2023")
        NAMED[:9].to_excel(book, sheet_name="2024")
    with pytest.raises(InputError, match=r"sheets '2023', '2024'.*sheet="):
        read_vectors(path)
    assert len(read_vectors(path, sheet="2024")) == 9


def test_formulas_without_saved_values_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1.5, 2.5], [0.5, "=A3*2"]):
        book.active.append(row)
    book.save(tmp_path / "sums.xlsx")
    with pytest.raises(InputError, match="line 3 has a formula without a saved value"):
        read_vectors(tmp_path / "sums.xlsx")


@pytest.mark.parametrize("code", [-200, -9999, 999.9, "ERR"])
def test_a_code_for_no_value_is_pointed_out_read_and_remembered(saved, tmp_path, code):
    holed = NAMED.mask(np.eye(15, 4, dtype=bool) | np.eye(15, 4, -6, dtype=bool))
    path = saved(holed.to_csv(na_rep=str(code)))
    found = read_vectors(path, missing=code)
    np.testing.assert_array_equal(found.to_numpy(), holed)
    som = gs.SOM((3, 2)).fit(found)
    np.testing.assert_array_equal(som.predict(path), som.labels_)
    fit = ("fit", "som", path, "--name", "m", "--replace", "--store", tmp_path / "maps")
    assert "--missing" in run(*fit).err
    assert "--missing" not in run(*fit, "--missing", code).err


HITS = "a\tb\t0.2\nb\ta\t0.4\nb\tc\t0.5\nd\td\t0\n"


@pytest.mark.parametrize(("rule", "both_ways"), [("mean", 0.3), ("min", 0.2), ("max", 0.4)])
def test_a_list_of_hits_needs_a_value_for_absent_pairs_and_a_rule(saved, rule, both_ways):
    with pytest.raises(InputError, match="absent="):
        read_dissimilarities(saved(HITS))
    with pytest.raises(InputError, match="symmetrize="):
        read_dissimilarities(saved(HITS), absent=1)
    matrix = read_dissimilarities(saved(HITS), absent=1, symmetrize=rule)
    np.testing.assert_allclose(
        matrix.to_numpy()[:2], [[0, both_ways, 1, 1], [both_ways, 0, 0.5, 1]]
    )
    median = gs.MedianSOM((4,)).fit(matrix)
    assert median.median_ids_[median.predict(saved("new\tc\t0.1\nnewer\td\t0.3\n"))].tolist() == [
        "c",
        "d",
    ]


def test_real_protein_hits(shared_data):
    path = shared_data / "distances" / "protein_hits.tsv"
    matrix = read_dissimilarities(path, absent=1, symmetrize="min")
    listed = pd.read_csv(path, sep="\t", header=None).pivot(index=0, columns=1, values=2)
    listed = listed.reindex(index=matrix.ids, columns=matrix.ids).to_numpy()
    np.testing.assert_allclose(matrix, np.nan_to_num(np.fmin(listed, listed.T), nan=1), atol=1e-12)


def test_pairs_with_several_numbers(saved):
    mash = "x.fa\ty.fa\t0.1\t1e-30\t400/1000\nx.fa\tz.fa\t0.3\t0.002\t9/1000\n"
    mash += "y.fa\tz.fa\t0.25\t0\t30/1000\n"
    assert read_dissimilarities(saved(mash, "d.tab")).to_numpy()[0].tolist() == [0, 0.1, 0.3]
    roads = saved("from,to,km,hours\na,b,10,1.5\na,c,30,2\nb,c,25,3\n")
    with pytest.raises(InputError, match=r"'km', 'hours'.*value="):
        read_dissimilarities(roads)
    assert read_dissimilarities(roads, value="hours").to_numpy()[0].tolist() == [0, 1.5, 2]


def test_the_layout_of_a_matrix_can_be_given(saved):
    assert read_dissimilarities(saved("7,8,1.5\n"), layout="pairs").ids.tolist() == ["7", "8"]
    assert len(read_dissimilarities(saved("7,8,1.5\n"), layout="condensed")) == 3
    with pytest.raises(InputError, match="against itself is 1"):
        read_dissimilarities(saved("1,2,5\n1,3,6\n2,3,7\n"), layout="square")


@pytest.mark.parametrize("names", [[0, 6, 12, 24], [0.5, 1, 2, 4]])
def test_times_or_doses_after_a_named_corner_are_a_header(saved, names):
    counts = pd.DataFrame(SCORES * 5, NAMED.index, names)
    np.testing.assert_array_equal(
        read_vectors(saved(counts.to_csv()), [*map(str, counts)]).to_numpy(), counts
    )
    with pytest.raises(InputError, match="header=True"):
        read_vectors(saved(counts.set_axis([*"ABCDEFGHIJKLMNO"]).rename_axis("gene").to_csv()))


@pytest.mark.parametrize("name", ["p99", "Oslo"])
@pytest.mark.parametrize("word", ["n.d.", "<0.5", "ERR"])
def test_a_first_row_without_readings_is_no_row_of_units(saved, name, word):
    path = saved(NAMED.to_csv().replace("p0,", name + f",{word}" * 4 + "\np0,"))
    assert read_vectors(path, missing=word).ids[0] == name
    with pytest.raises(InputError, match="line 2, column 'a'"):
        read_vectors(path)


def test_comments_among_numbers_with_spaces(saved):
    lines = NAMED.to_csv(sep=" ", header=False, index=False).replace("\n", "\n# a b c\n", 1)
    found = read_vectors(saved("# name: X\n# rows: 15\n# columns: 4\n" + lines))
    np.testing.assert_array_equal(found.to_numpy(), VALUES)
    assert (found.columns, len(found.skipped)) == (None, 4)


def test_labels_keep_their_spelling(saved):
    assert read_vectors(saved("a,label\n1.5,1.1\n2.5,1.10\n")).labels.tolist() == ["1.1", "1.10"]


def test_a_percent_sign_is_named_as_the_fault(saved):
    with pytest.raises(InputError, match=r"'19\.3%' has a unit"):
        read_vectors(saved("a,b\n1.5,19.3%\n2.5,17.1%\n"))


@pytest.mark.parametrize("name", ["Time (hr)", "Time (µs)", "TimeStamp (s)", "timestamp_ms"])
def test_a_time_with_a_unit_is_left_out(name):
    assert read_vectors(NAMED.rename(columns={"a": name})).columns == ("b", "c", "d")
