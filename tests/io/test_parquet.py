import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphsom import InputError, read_sequences, read_vectors
from graphsom.io.files import find_files
from graphsom.io.formats import parquet

VALUES = np.random.default_rng(0).normal(size=(1200, 3)).astype(np.float32)
TABLE = pa.table(dict(zip(["a", "a.b", "c"], VALUES.T, strict=True)))


def write_parts(folder, n_parts=12, name="part-{}.parquet"):
    size = len(TABLE) // n_parts
    for number in range(n_parts):
        pq.write_table(TABLE.slice(number * size, size), folder / name.format(number))
    return folder


def assert_reads_all(source):
    vectors = read_vectors(source)
    assert vectors.lazy
    assert not vectors.blocks.in_memory
    assert vectors.to_numpy().dtype == np.float32
    np.testing.assert_array_equal(vectors.to_numpy(), VALUES)
    return vectors


def test_a_folder_a_glob_and_a_list(tmp_path):
    folder = tmp_path / "run [1]"
    folder.mkdir()
    write_parts(folder)
    pq.write_table(TABLE[:0].select(["a"]), folder / "part-99.parquet")
    for litter in ("_SUCCESS", "_metadata", ".part-0.parquet.crc", "README.md"):
        (folder / litter).write_text("litter")
    assert_reads_all(folder)
    assert_reads_all(tmp_path / "run*" / "*.parquet")
    assert_reads_all(tmp_path / "run*")
    assert_reads_all([folder / f"part-{number}.parquet" for number in range(12)])


def test_many_tiny_files_without_endings_make_few_blocks(tmp_path):
    assert len(assert_reads_all(write_parts(tmp_path, 300, "{:06}_0")).blocks) == 1


def test_an_fsspec_url():
    with fsspec.open("memory://test_parquet/rows.parquet", "wb") as stream:
        pq.write_table(TABLE, stream)
    assert_reads_all("memory://test_parquet")


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3)])
def test_vectors_as_one_list_column(tmp_path, kind):
    table = pa.table({"id": np.arange(1200) * 7, "v": pa.array(VALUES.tolist(), kind)})
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=500)
    vectors = assert_reads_all(tmp_path / "rows.parquet")
    assert (vectors.columns, vectors.ids[-1]) == (("v[0]", "v[1]", "v[2]"), 1199 * 7)


def test_hive_partitions(tmp_path):
    table = TABLE.append_column("site", [np.repeat(["a/b", "c"], 600)])
    table = table.append_column("k", [np.tile(np.repeat([2, 10], 300), 2)])
    pq.write_to_dataset(table, tmp_path, partition_cols=["site", "k"])
    vectors = assert_reads_all(tmp_path)
    assert vectors.metadata.to_pydict() == table.select(["site", "k"]).to_pydict()
    sequences = read_sequences(tmp_path, "site")
    assert (sequences.ids.tolist(), sequences.lengths.tolist()) == (["a/b", "c"], [600, 600])


def test_a_pandas_index_is_the_id(tmp_path):
    pd.DataFrame({"x": [0.5, 1.5, 2.5]}, index=[30, 10, 70]).to_parquet(tmp_path / "rows.parquet")
    vectors = read_vectors(tmp_path / "rows.parquet")
    assert (vectors.columns, vectors.ids.tolist()) == (("x",), [30, 10, 70])


def test_a_huge_row_group_is_read_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_WHOLE_BYTES", 2**20)
    monkeypatch.setattr(parquet, "_JOINED_BYTES", 2**20)
    monkeypatch.setattr(parquet, "_BATCH_BYTES", 2**16)
    numbers = np.random.default_rng(0).random(2_000_000)
    path = tmp_path / "huge.parquet"
    pq.write_table(pa.table({"x": numbers}), path, row_group_size=len(numbers))
    vectors = read_vectors(path)
    assert max(vectors.block_rows) * 8 <= 2**20
    np.testing.assert_array_equal(vectors.to_numpy()[:, 0], numbers)
    last = parquet.read_table(find_files(path), "").parts.gather()[-1]
    before = pa.total_allocated_bytes()
    assert (
        max(pa.total_allocated_bytes() for _ in last.batches(["x"])) - before < numbers.nbytes / 3
    )


def test_parts_may_differ_in_column_order_and_precision(tmp_path):
    write_parts(tmp_path)
    wider = TABLE[100:200].cast(pa.schema((name, pa.float64()) for name in TABLE.column_names))
    pq.write_table(wider.select(["c", "a.b", "a"]), tmp_path / "part-1.parquet")
    np.testing.assert_array_equal(read_vectors(tmp_path).to_numpy(), VALUES)


def overwrite_pages(path):
    content = bytearray(path.read_bytes())
    content[4:60] = bytes(56)
    path.write_bytes(content)


def flip_a_checked_bit(path):
    pq.write_table(TABLE[:100], path, compression="none", write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[content.index(VALUES[50, 0].tobytes())] ^= 1
    path.write_bytes(content)


def rewrite(table):
    return lambda path: pq.write_table(table, path)


@pytest.mark.parametrize("number", [0, 7])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-20]), "{} is damaged"),
        (lambda path: path.write_bytes(b""), "{} is damaged"),
        (overwrite_pages, "{} is damaged"),
        (flip_a_checked_bit, "{} is damaged"),
        (rewrite(TABLE.drop_columns("c")), "{} lacks column 'c'"),
        (rewrite(TABLE.append_column("d", TABLE["c"])), "{} has column 'd'"),
        (rewrite(TABLE.set_column(2, "c", [["x"] * 1200])), "'c' holds string in .*{}, and"),
        (rewrite(TABLE[:2].set_column(2, "c", [[1, np.inf]])), "{}, row 1, column 'c': .*infinity"),
    ],
)
def test_a_bad_partition_is_named_and_never_skipped(tmp_path, number, spoil, message):
    name = f"part-{number}.parquet"
    spoil(write_parts(tmp_path) / name)
    with pytest.raises(InputError, match=message.format(name)):
        read_vectors(tmp_path).to_numpy()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda path: path.unlink(), "is not there"), (rewrite(TABLE), "has changed")],
)
def test_a_partition_that_changes_after_opening_is_named(tmp_path, spoil, message):
    vectors = read_vectors(write_parts(tmp_path))
    spoil(tmp_path / "part-3.parquet")
    with pytest.raises(InputError, match=f"part-3.parquet {message}"):
        vectors.to_numpy()


def test_folders_that_are_not_one_table_are_refused(tmp_path):
    (write_parts(tmp_path) / "more.csv").write_text("a,a.b,c\n1,2,3\n")
    with pytest.raises(InputError, match=r"more\.csv is text and .* is Parquet"):
        read_vectors(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / "0.json").write_text("{}")
    with pytest.raises(InputError, match="Delta table"):
        read_vectors(tmp_path)
