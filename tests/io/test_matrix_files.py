import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import squareform

from graphsom.errors import InputError
from graphsom.io.matrices import read_dissimilarities
from tests.matrices import NAMES, SQUARE, dissimilarities_to, joined, random_square, small_blocks

FRAME = pd.DataFrame(SQUARE, index=NAMES, columns=NAMES)
CSV = FRAME.to_csv()
BARE = FRAME.to_csv(header=False, index=False)
PAIRS = "ant,bee,1.5\nant,cat,2.25\nant,dog,7\nbee,cat,3\ndog,bee,0.125\ncat,dog,4\n"
LOWER = np.tri(4, dtype=bool)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="matrix.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


NAMED = {
    "csv": CSV,
    "tsv": FRAME.to_csv(sep="\t"),
    "aligned with spaces": FRAME.to_string(),
    "decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "named corner": FRAME.to_csv(index_label="animal"),
    "R without corner": FRAME.to_csv(sep=" ", index_label=False, quoting=2),
    "header only": FRAME.to_csv(index=False),
    "row names only": FRAME.to_csv(header=False),
    "numpy header": "# ant bee cat dog\n" + BARE.replace(",", " "),
    "R's numbered rows": FRAME.set_axis(range(1, 5)).to_csv(),
    "R's numbered columns": FRAME.set_axis(["V1", "V2", "V3", "V4"], axis=1).to_csv(),
    "columns in another order": FRAME[NAMES[::-1]].to_csv(),
    "names last": FRAME.assign(name=NAMES).to_csv(index=False),
    "a column of remarks": FRAME.assign(remark="fine").to_csv(),
    "upper-case header": FRAME.rename(columns=str.upper).to_csv(),
    "title": "Distances, in km\nExported:,2024\n\n" + CSV + "\nSource: a survey\n",
    "padded title": "Distances,,,,\n,,,,\n" + CSV + ",,,,\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "lower triangle": FRAME.where(LOWER).to_csv(),
    "lower triangle without diagonal": FRAME.where(~LOWER.T).to_csv(),
    "upper triangle": FRAME.where(LOWER.T).to_csv(),
    "upper triangle without diagonal": FRAME.where(~LOWER).to_csv(),
    "upper triangle with row names only": FRAME.where(~LOWER).to_csv(header=False),
    "pairs": PAIRS,
    "pairs with header": "Road distances\nfrom,to,km\n" + PAIRS,
    "pairs with spaces": PAIRS.replace(",", " "),
    "pairs among other columns": "km,from,to,by\n"
    + "".join(f"{km},{a},{b},road\n" for a, b, km in (row.split(",") for row in PAIRS.split())),
    "names last, under no name": FRAME.assign(**{"": NAMES}).to_csv(index=False),
    "pairs both ways": FRAME.stack().to_csv(sep="\t"),
    "pairs with row numbers": FRAME.stack().reset_index().to_csv(),
}
UNNAMED = {
    "csv": BARE,
    "spaces": BARE.replace(",", "  "),
    "title": "Four animals\n" + BARE,
    "triangle": "0\n1.5,0\n2.25,3,0\n7,0.125,4,0\n",
    "condensed column": "1.5\n2.25\n7\n3\n0.125\n4\n",
    "condensed column with header": "distance\n1.5\n2.25\n7\n3\n0.125\n4\n",
    "condensed row": "1.5,2.25,7,3,0.125,4\n",
}


@pytest.mark.parametrize("form", NAMED)
def test_text_with_names(saved, form):
    matrix = read_dissimilarities(saved(NAMED[form]))
    assert matrix.ids.tolist() == NAMES
    assert np.array_equal(matrix, SQUARE)


@pytest.mark.parametrize("form", UNNAMED)
def test_text_without_names(saved, form):
    matrix = read_dissimilarities(saved(UNNAMED[form]))
    assert matrix.ids.tolist() == [0, 1, 2, 3]
    assert np.array_equal(matrix, SQUARE)


@pytest.mark.parametrize("n", [2, 3, 4, 9])
@pytest.mark.parametrize("prefix", ["", "0", "n"])
@pytest.mark.parametrize("separator", [",", " "])
def test_small_matrices_of_whole_numbers_are_not_mistaken(saved, n, prefix, separator):
    values = np.ceil(3 * random_square(n)).astype(int)
    ids = [f"{prefix}{at + 11}" for at in range(n)]
    frame = pd.DataFrame(values, index=ids, columns=ids)
    forms = [{}, {"index_label": "id"}, {"index_label": False}, {"index": False}, {"header": False}]
    texts = [frame.to_csv(sep=separator, **form) for form in forms]
    if n > 2 or prefix == "n":
        texts.append(
            frame.where(~np.tri(n, dtype=bool)).stack().dropna().to_csv(sep=separator, header=False)
        )
    for text in texts:
        matrix = read_dissimilarities(saved(text))
        assert (matrix.ids.tolist(), matrix.to_numpy().tolist()) == (ids, values.tolist()), text
    bare = frame.to_csv(sep=separator, header=False, index=False)
    assert np.array_equal(read_dissimilarities(saved(bare)), values)


def test_workbooks_and_packed_files(tmp_path):
    FRAME.to_excel(tmp_path / "m.xlsx", startrow=2, startcol=1)
    (tmp_path / "m.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    for name in ("m.xlsx", "m.csv.gz"):
        matrix = read_dissimilarities(tmp_path / name)
        assert (matrix.ids.tolist(), matrix.to_numpy().tolist()) == (NAMES, SQUARE.tolist())


LAYOUTS = {
    "square": lambda row: slice(None),
    "lower": lambda row: slice(row),
    "lower with diagonal": lambda row: slice(row + 1),
    "upper": lambda row: slice(row + 1, None),
    "upper with diagonal": lambda row: slice(row, None),
}
NAMINGS = {
    "strict": ("sp{}", "{:<10}", " "),
    "strict with a space": ("Strain {}", "{:<10}", " "),
    "strict and full": ("S00000000{}", "{}", " "),
    "long": ("Escherichia_coli_K{}", "{} ", " "),
    "long with spaces": ("Escherichia coli {}", "{}\t", "\t"),
    "numbers": ("{}", "{:<10}", "  "),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("naming", NAMINGS)
@settings(max_examples=6)
@given(n=st.integers(3, 9), wrap=st.integers(1, 9))
def test_phylip(tmp_path_factory, layout, naming, n, wrap):
    values = random_square(n).round(4)
    name, field, gap = NAMINGS[naming]
    ids = [name.format(row + 1) for row in range(n)]
    text = f"   {n}\n"
    for row in range(n):
        cells = [f"{value:.4f}" for value in values[row, LAYOUTS[layout](row)]]
        lines = [gap.join(cells[at : at + wrap]) for at in range(0, len(cells), wrap)]
        text += field.format(ids[row]) + "\n ".join(lines) + "\n"
    path = tmp_path_factory.getbasetemp() / "outfile"
    path.write_text(text)
    matrix = read_dissimilarities(path)
    assert matrix.ids.tolist() == ids
    assert np.array_equal(matrix, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no dissimilarities"),
        (",ant,bee\n", "holds no dissimilarities"),
        ("kitten\nsitting\n", "name a metric"),
        (">a\nACGT\n>b\nACGA\n", "holds sequences.*name a metric"),
        (CSV.replace("2.25", "far", 1), "matrix.txt, line 2, column 'cat': 'far' is not a"),
        (BARE.replace("2.25", "far", 1), "line 1.*'far' is not a number"),
        (BARE.replace("0.0", "NA", 1), "between 0 and 0 is missing"),
        (BARE.replace("0.0", "zero", 1), "'zero' is not a number"),
        (";a;b\na;0;3.313\nb;3.313;0\n", "may mark decimals or thousands"),
        (PAIRS.replace("\n", ",0.05\n"), "pairs with 2 columns of numbers"),
        (CSV.replace("2.25", "NA"), "between 'ant' and 'cat' is missing"),
        (CSV.replace("2.25", ""), "between 'ant' and 'cat' is missing"),
        (BARE.replace("2.25", "").replace("7.0", ""), "between 0 and 2 is missing"),
        (CSV.replace(",7.0\n", "\n"), "between 'ant' and 'dog' is missing"),
        (CSV.replace("bee", "ant"), "more than one column called 'ant'"),
        (FRAME[:3].to_csv(), "not square.*no row for 'dog'"),
        (CSV + "Total,10.75,4.625,9.25,11.125\n", "no column for 'Total'"),
        (PAIRS.replace("bee,cat,3\n", ""), "missing 1 of the 6 pairs.*'bee' and 'cat'"),
        ("a,b,1\na,c,2\n", "missing 1 of the 3 pairs.*'b' and 'c'"),
        (PAIRS + "bee,ant,2\n", "not symmetric"),
        (PAIRS.replace("cat,3", "cat,NA"), "between 'bee' and 'cat' is missing"),
        ("3\na 0 1 2\nb 1 0 3\nc 2 3\n", "line 4: 'c' has 2 distances, not 3"),
        ("3\na 0 1\n 2\nb 1 0\n 3\n", "ends after 2 of 3 items"),
        ("2\na 0 1\nb 1 0\nc 2 3\n", "line 4: more follows the 2 items"),
        ("3\na\nb 1\nc 2 x\n", "line 4: 'x' in the row of 'c' is not a number"),
        ("2\na 0 -1.0\nb -1.0 0\n", "between 'a' and 'b' is negative"),
        ("2\na 1 0.2\nb 0.2 1\n", "looks like similarities"),
        ("900000000\na 0\n", "announces 900,000,000 items"),
    ],
)
def test_faults_in_text_are_placed(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_dissimilarities(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "id,dog,ant\nant,7,0\nbee,0.125,1.5\n",
        ",dog,ant\n7,7,0\n8,0.125,1.5\n",
        "dog,ant\n7,0\n0.125,1.5\n",
        "0,1.5,2.25,7\n1.5,0,3,0.125\n",
        "x,ant,0\nx,dog,7\ny,dog,0.125\ny,ant,1.5\n",
    ],
)
def test_a_file_of_new_items(saved, text):
    assert joined(dissimilarities_to(saved(text), NAMES, [3, 0])).tolist() == [[7, 0], [0.125, 1.5]]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f4", "f8", ">f8", "i2"])
def test_npy_stays_on_disk(tmp_path, order, dtype):
    values = (100 * random_square(30)).astype(dtype, order=order)
    np.save(tmp_path / "m.npy", values)
    with small_blocks(100):
        matrix = read_dissimilarities(tmp_path / "m.npy")
    assert len(matrix.blocks) == 10
    assert not matrix.blocks.in_memory
    assert np.array_equal(matrix, values)
    assert matrix.to_numpy().dtype == (np.float32 if dtype == "f4" else np.float64)


def test_new_items_saved_by_columns_are_not_transposed(tmp_path):
    values = np.asfortranarray(np.arange(16.0).reshape(4, 4))
    np.save(tmp_path / "m.npy", values)
    with small_blocks(4):
        assert np.array_equal(
            joined(dissimilarities_to(tmp_path / "m.npy", NAMES, range(4))), values
        )


def test_npy_may_be_condensed_but_not_pickled_or_cut_short(tmp_path):
    path = tmp_path / "m.npy"
    np.save(path, squareform(SQUARE))
    assert np.array_equal(read_dissimilarities(path), SQUARE)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match=r"m\.npy cannot be read"):
        read_dissimilarities(path)
    np.save(path, SQUARE.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        read_dissimilarities(path)


def test_parquet_as_others_write_it(tmp_path):
    FRAME.to_parquet(tmp_path / "wide.parquet")
    FRAME.stack().reset_index().rename(columns=str).to_parquet(tmp_path / "pairs.parquet")
    (tmp_path / "lists").mkdir()
    for name, rows in (("part-2", slice(1)), ("part-10", slice(1, 4))):
        table = pa.table({"name": NAMES[rows], "row": SQUARE[rows].tolist()})
        pq.write_table(table, tmp_path / "lists" / f"{name}.parquet")
    for name in ("wide.parquet", "pairs.parquet", "lists", "lists/*.parquet"):
        matrix = read_dissimilarities(tmp_path / name)
        assert (matrix.ids.tolist(), matrix.to_numpy().tolist()) == (NAMES, SQUARE.tolist())


def test_a_parquet_row_of_another_length_is_named(tmp_path):
    pq.write_table(pa.table({"row": [[0.0, 1.0], [1.0]]}), tmp_path / "m.parquet")
    with pytest.raises(InputError, match=r"m\.parquet, row 1, column 'row': the list has 1 n"):
        read_dissimilarities(tmp_path / "m.parquet")


@pytest.mark.parametrize(
    ("square", "lower", "first_id", "first_distance"),
    [
        ("dnadist_square.phy", "dnadist_lower.phy", "S000381743", 0.149461),
        ("mothur.square.dist", "mothur.phylip.dist", "AB004748_S000381743", 0.1482),
    ],
)
def test_real_squares_equal_their_triangles(shared_data, square, lower, first_id, first_distance):
    folder = shared_data / "formats"
    whole, half = (
        read_dissimilarities(folder / name, metadata=folder / "rrna96_taxonomy.tsv", label="genus")
        for name in (square, lower)
    )
    assert np.array_equal(whole, half)
    assert whole.ids.tolist() == half.ids.tolist()
    assert (len(whole), whole.ids[0], whole.labels[0]) == (96, first_id, "Enterobacter")
    assert whole.to_numpy()[0, 1] == first_distance


@pytest.mark.parametrize("name", ["eurodist.csv", "globins.csv", "moving_pictures_dm.tsv"])
def test_real_squares_read_as_in_pandas(shared_data, name):
    path = shared_data / "formats" / name
    separator = "\t" if name.endswith("tsv") else ","
    expected = pd.read_csv(path, sep=separator, index_col=0)
    matrix = read_dissimilarities(path)
    assert matrix.ids.tolist() == expected.index.tolist()
    assert np.allclose(matrix, expected, rtol=1e-14, atol=0)


def test_qiime_metadata_joins_by_id(shared_data):
    folder = shared_data / "formats"
    mapping = folder / "moving_pictures_mf.tsv"
    matrix = read_dissimilarities(
        folder / "moving_pictures_dm.tsv", metadata=mapping, label="BodySite"
    )
    sites = pd.read_csv(mapping, sep="\t", index_col=0)["BodySite"]
    assert matrix.labels.tolist() == sites[matrix.ids].tolist()


LARGE = pd.DataFrame(random_square(150), *[[f"item{n}" for n in range(150)]] * 2)
LARGE_FILES = {
    "csv": LARGE.to_csv(),
    "windows": LARGE.to_csv(lineterminator="\r\n") + "\r\n",
    "old mac": LARGE.to_csv(lineterminator="\r"),
    "quoted": LARGE.to_csv(quoting=2),
    "spaces": LARGE.to_csv(sep=" ", index_label="id"),
    "decimal commas": LARGE.to_csv(sep=";", decimal=","),
    "title": "distances\n" + LARGE.to_csv(),
    "remark": LARGE.to_csv() + "in km\n",
    "columns in another order": LARGE.iloc[:, ::-1].to_csv(),
    "one half": LARGE.where(np.tri(150, dtype=bool)).to_csv(),
    "no names": LARGE.to_csv(header=False, index=False),
}


@pytest.mark.parametrize("form", LARGE_FILES)
def test_a_large_square_is_read_to_the_last_bit(form, saved):
    matrix = read_dissimilarities(saved(LARGE_FILES[form]))
    np.testing.assert_array_equal(matrix.to_numpy(), LARGE)
    assert list(matrix.ids) == list(range(150) if form == "no names" else LARGE.index)


@pytest.mark.parametrize("cell", ["", "NaN", "-1", "far", "1,2", "1+2", "inf"])
def test_a_bad_cell_in_a_large_square_is_named(cell, saved):
    cells = LARGE.astype(object)
    cells.iloc[120, 7] = "@"
    with pytest.raises(InputError, match=r"item120|line 122"):
        read_dissimilarities(saved(cells.to_csv().replace("@", cell)))


def test_a_large_square_that_is_packed_or_remote(tmp_path):
    (tmp_path / "matrix.csv.gz").write_bytes(gzip.compress(LARGE.to_csv().encode()))
    LARGE.to_csv(tmp_path / "matrix.csv.zip")
    LARGE.to_csv(remote := "memory://large.csv")
    for source in (tmp_path / "matrix.csv.gz", tmp_path / "matrix.csv.zip", remote):
        np.testing.assert_array_equal(read_dissimilarities(source).to_numpy(), LARGE)


def test_a_stacked_frame_with_numbers_for_names(saved):
    stacked = pd.DataFrame(SQUARE, range(1, 5), range(1, 5)).stack().to_csv()
    np.testing.assert_array_equal(read_dissimilarities(saved(stacked)).to_numpy(), SQUARE)


@pytest.mark.parametrize("header", ["from,to,km\n", ""])
@pytest.mark.parametrize("absent", [None, 9])
def test_a_first_pair_whose_value_is_a_word_is_not_lost_as_the_header(saved, header, absent):
    with pytest.raises(InputError, match="'about 2' may be the header, or a pair"):
        read_dissimilarities(saved(header + PAIRS.replace("1.5", "about 2")), absent=absent)


def test_the_columns_of_a_list_of_pairs_may_be_named_like_its_items(saved):
    np.testing.assert_array_equal(read_dissimilarities(saved("ant,bee,km\n" + PAIRS)), SQUARE)
    others = saved("ant,bee,km\n" + PAIRS.partition("\n")[2])
    assert read_dissimilarities(others, header=1, absent=9).cells([0], [3]).item() == 9
