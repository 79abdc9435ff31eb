import gzip
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsom import InputError, read_vectors
from graphsom.io.formats.registry import open_table

CLEAN = "id,mass,height\n007,4.5,1200\n008,-20.25,3\n010,3.125,45\n"
VALUES = [[4.5, 1200], [-20.25, 3], [3.125, 45]]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "|"),
        EUROPEAN,
        EUROPEAN.replace(";", "\t"),
        EUROPEAN.replace(";", " "),
        EUROPEAN.replace("1200", "1.200"),
        EUROPEAN.replace("1200", "1\u00a0200"),
        CLEAN.replace("1200", '"1,200"').replace("-", "−"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        "Pets, as weighed in May, 2024, by us, at home\n\n" + CLEAN,
        "Pets,,\nRows:,3,\n,,\n" + CLEAN,
        "sep=;\n" + EUROPEAN,
        "# weighed twice\n# " + CLEAN + "# end\n",
        ",size,size\n" + CLEAN,
        f"{HEADER}\n,kg,mm\n{BODY}",
        CLEAN.replace("010", f"{HEADER}\n010"),
        CLEAN + "Total,-12.625,1248\n",
        CLEAN + "Mean,-4.2,416\nSD,13.9,679\nn,3,3\n",
        CLEAN.replace("id", '""'),
        CLEAN.replace("id,", "").replace(",", " "),
    ],
)
def test_a_table_as_people_save_it(saved, text):
    vectors = read_vectors(saved(text))
    assert vectors.columns == ("mass", "height")
    assert vectors.to_numpy().tolist() == VALUES
    assert vectors.ids.tolist() == ["007", "008", "010"]


@pytest.mark.parametrize(
    ("text", "columns", "values"),
    [
        ("1.5,2\n3.5,4\n", None, [[1.5, 2], [3.5, 4]]),
        ("1,2,3\n4,5,7\n", None, [[1, 2, 3], [4, 5, 7]]),
        ("1,5;2\n3,5;4\n", None, [[1.5, 2], [3.5, 4]]),
        ("Two flowers\n1.5,2,iris\n3.5,4,rose\n", None, [[1.5, 2], [3.5, 4]]),
        ("NA,2\n3.5,4\n", None, [[np.nan, 2], [3.5, 4]]),
        (",2\n3.5,4\n1.5,9\n", None, [[np.nan, 2], [3.5, 4], [1.5, 9]]),
        ("1.5\n2.5\n", None, [[1.5], [2.5]]),
        ("mass\n1,5\n2,5\n", ("mass",), [[1.5], [2.5]]),
        ("Pets\nmass\n1,5\n2,5\n# end\n", ("mass",), [[1.5], [2.5]]),
        ("a,b\n1.5,NA\n,2\n?,3\n", ("a", "b"), [[1.5, np.nan], [np.nan, 2], [np.nan, 3]]),
        ('"","a"\n"1",0.5\n"2",1.5\n', ("a",), [[0.5], [1.5]]),
        ("0,1\n0.5,1.5\n2.5,0.5\n", ("0", "1"), [[0.5, 1.5], [2.5, 0.5]]),
        (",0,1\n0,0.5,1.5\n1,2.5,0.5\n", ("0", "1"), [[0.5, 1.5], [2.5, 0.5]]),
        ("land,2019,2020\nPeru,5,3\nChad,1,8\n", ("2019", "2020"), [[5, 3], [1, 8]]),
        ("taxon,n\nk_A; p_B,1.5\nk_A; p_C,2.5\n", ("n",), [[1.5], [2.5]]),
        ('note,n\n"two\nlines, too",1.5\none,2.5\n', ("n",), [[1.5], [2.5]]),
        ("a;b\n1,250;2\n2,500;4\n", ("a", "b"), [[1.25, 2], [2.5, 4]]),
    ],
)
def test_headers_and_missing_cells(saved, text, columns, values):
    vectors = read_vectors(saved(text))
    assert vectors.columns == columns
    np.testing.assert_array_equal(vectors.to_numpy(), values)


@given(
    st.integers(1, 70),
    st.integers(2, 12),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.booleans(),
    st.integers(0, 999),
)
def test_what_pandas_writes_comes_back_exactly(n_rows, width, marks, header, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, width)) * 10.0 ** rng.integers(-8, 8, width)
    table = pd.DataFrame(values).add_prefix("c")
    with TemporaryDirectory() as folder:
        path = f"{folder}/table.txt"
        table.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
        np.testing.assert_array_equal(read_vectors(path).to_numpy(), values)


def test_wavelengths_are_a_header(saved):
    spectra = pd.DataFrame(
        np.random.default_rng(0).random((5, 9)), columns=400 * 1.01 ** np.arange(9)
    )
    np.testing.assert_array_equal(read_vectors(saved(spectra.to_csv(index=False))), spectra)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("\n008,-20.25", "\n\n008,heavy"), "line 4, column 'mass': 'heavy' is not a"),
        (EUROPEAN.replace("3,125", "x"), "line 4, column 'mass': 'x' is not a number"),
        ("oops,2,7\n3.5,4,1\n1.5,9,2\n", "line 1, column 'V1': 'oops' is not a number"),
        ("a,b\n" + "1.5,2\n" * 500 + "1.5,two\n", "line 502, column 'b': 'two'"),
        (CLEAN.replace("4.5", "inf"), "line 2, column 'mass': .*infinity"),
        (CLEAN[:-4], "line 4 has 2 cells, and the header has 3"),
        (CLEAN.replace("4.5", "4,5"), "line 2 has 4 cells"),
        ("1.5,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        (CLEAN.replace("008", '"008'), "line 3: a quotation mark is never closed"),
        ("a\tb\n1,250\t2\n2,500\t4\n", "line 2, column 'a': '1,250' is not certain"),
        (CLEAN + "Mean,-9.2,3\n", "line 5 may sum up the rows above.*footer=1"),
        (CLEAN + ",-12.625,1248\n", "line 5 may sum up the rows above"),
        (CLEAN.replace("height", "mass"), "more than one column called 'mass'"),
        (CLEAN.replace("id", "größe").encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_vectors(saved(text))


def test_names_that_look_like_numbers_stay_as_written(saved):
    path = saved("well,kind,x\n1.10,NA,0.5\n1e5,EU,1.5\n1.1,NA,2.5\n")
    vectors = read_vectors(path, id="well", label="kind")
    assert vectors.ids.tolist() == ["1.10", "1e5", "1.1"]
    assert vectors.labels.tolist() == ["NA", "EU", "NA"]
    assert (
        open_table(saved("n,x\n12345678901234567890,1\n"), {}).to_arrow()["n"][0].as_py()
        == "12345678901234567890"
    )


def test_a_file_without_a_header_is_matched_by_position(saved):
    path = saved("1.5,2,iris\n3.5,4,rose\n")
    assert read_vectors(path, ["a", "b"])[1].tolist() == [3.5, 4]
    assert read_vectors(path, ["V2"], label="V3").labels.tolist() == ["iris", "rose"]
    with pytest.raises(InputError, match="no header and 2 columns of numbers; 3 are expected"):
        read_vectors(path, ["a", "b", "c"])
    with pytest.raises(InputError, match="line 2, column 'V2': 'x'"):
        read_vectors(saved("1,2.5,7\n2,x,4\n3,1.5,1\n"), ["a", "b"])


def test_packed_files_and_folders(saved, tmp_path):
    saved(gzip.compress(CLEAN.encode()), "day10.CSV.gz")
    saved("height;id;mass\n7;011;0,5\n", "day9.csv")
    saved("# Pets", "README.md")
    assert read_vectors(tmp_path).to_numpy()[:, ::-1].tolist() == [[0.5, 7], *VALUES]
    saved(CLEAN.replace("4.5", "x"), "day11.csv")
    with pytest.raises(InputError, match=r"day11\.csv, line 2, column 'mass'"):
        read_vectors(tmp_path)
    with pytest.raises(InputError, match=r"cut\.csv\.gz cannot be read"):
        read_vectors(saved(gzip.compress(CLEAN.encode())[:-12], "cut.csv.gz"))


def test_excel(saved, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported from the clinic"])
    book.active.append(["See the next sheet"])
    sheet = book.create_sheet()
    rows = [[name, *values] for name, values in zip(["007", "008", "010"], VALUES, strict=True)]
    for row in [["Pets"], [], HEADER.split(","), *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "pets.xlsx")
    vectors = read_vectors(tmp_path / "pets.xlsx")
    assert (vectors.to_numpy().tolist(), vectors.ids[0]) == (VALUES, "007")
    sheet["C5"] = "#DIV/0!"
    book.save(tmp_path / "pets.xlsx")
    with pytest.raises(InputError, match="line 5, column 'mass': '#DIV/0!'"):
        read_vectors(tmp_path / "pets.xlsx")
    with pytest.raises(InputError, match=r"text\.xlsx cannot be read"):
        read_vectors(saved(CLEAN, "text.xlsx"))


def test_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "rows.npy", np.asfortranarray(VALUES))
    assert read_vectors(tmp_path / "rows.npy").to_numpy().tolist() == VALUES
    np.save(tmp_path / "rows.npy", np.array(VALUES, dtype=object))
    with pytest.raises(InputError, match=r"rows\.npy is not an array of numbers"):
        read_vectors(tmp_path / "rows.npy")
