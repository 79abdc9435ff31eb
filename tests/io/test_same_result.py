"""A reader gives one result for the rows in either order, with a spare column, or as a Series."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom import InputError
from tests.io.test_cells import PANEL, write_fcs

SEEDS, SIZES = st.integers(0, 2**16), st.integers(6, 40)
FORMS = st.sampled_from(["frame", "csv", "jsonl", "parquet"])
SPARE = st.sampled_from(["counter", "unix time", "stray word", "runs", "infinity", "empty"])


def spare_column(kind, n_rows):
    return {
        "counter": np.arange(n_rows),
        "unix time": 1_700_000_000 + 60 * np.arange(n_rows),
        "stray word": ["oops", *["1.5"] * (n_rows - 1)],
        "runs": np.where(np.arange(n_rows) < n_rows // 2, "RUN", "IDLE"),
        "infinity": np.inf,
        "empty": np.nan,
    }[kind]


def outcome(reader, table, form):
    """What a reader makes of a table in some form, or that it asks."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table.{form}")
        if form == "jsonl":
            table.to_json(path, orient="records", lines=True, date_format="iso")
        elif form != "frame":
            getattr(table, f"to_{form}")(path, index=False)
        try:
            return reader(table if form == "frame" else path)
        except InputError:
            return "asks"


@given(SEEDS, SIZES, FORMS, SPARE)
def test_vectors(seed, n_rows, form, spare):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"id": [f"r{n}" for n in range(n_rows)], "a": rng.normal(size=n_rows).round(3)}
    )
    more = table.assign(spare=spare_column(spare, n_rows))

    def by_id(source, columns=None):
        found = gs.read_vectors(source, columns)
        return dict(zip(found.ids, found.to_numpy().astype(str).tolist(), strict=True))

    expected = by_id(table)
    assert outcome(by_id, table[::-1], form) == by_id(table.set_index("id").a) == expected
    assert outcome(lambda source: by_id(source, ["a"]), more, form) == expected
    assert outcome(by_id, more[::-1], form) == outcome(by_id, more, form)


@settings(max_examples=120)
@given(
    SEEDS, SIZES, FORMS, SPARE, st.sampled_from(["even", "uneven", "repeat", "put back", "copy"])
)
def test_sequences(seed, n_rows, form, spare, clock):
    rng = np.random.default_rng(seed)
    steps = rng.integers(1, 9, n_rows) if clock == "uneven" else np.ones(n_rows, int)
    steps[3] = {"repeat": 0, "put back": -5, "copy": 0}.get(clock, steps[3])
    times = pd.Timestamp("2024-10-27 02:20") + pd.to_timedelta(10 * steps.cumsum(), "min")
    values = rng.normal(size=(n_rows, 2)).round(3)
    values[3] = values[2] if clock == "copy" else values[3]
    table = pd.DataFrame(values, columns=["a", "b"]).assign(at=times)
    expected = np.delete(values, [3] * (clock == "copy"), axis=0).tolist()

    def frames(source, **options):
        return gs.read_sequences(source, order="at", **options)[0].tolist()

    form = "frame" if clock == "copy" and form == "parquet" else form  # Lazy data asks instead.
    for rows in (table, table[::-1]):
        more, long = rows.assign(spare=spare_column(spare, n_rows)), rows.melt("at")
        assert outcome(frames, rows, form) == expected
        assert outcome(lambda source: frames(source, columns=["a", "b"]), more, form) == expected
        assert (
            outcome(lambda source: frames(source, tag="variable", value="value"), long, form)
            == expected
        )
        assert frames(rows.set_index("at").a) == frames(rows[["at", "a"]])


@given(SEEDS, SIZES, st.sampled_from(["frame", "csv", "parquet"]))
def test_dissimilarities(seed, n_items, form):
    points, names = (
        np.random.default_rng(seed).random((n_items, 2)),
        [f"p{n}" for n in range(n_items)],
    )
    square = pd.DataFrame(cdist(points, points).round(4), pd.Index(names, name="id"), names)

    def by_id(source, **options):
        found = gs.read_dissimilarities(source, **options)
        return (
            pd.DataFrame(found.to_numpy(), found.ids, found.ids).loc[names, names].values.tolist()
        )

    pairs = square.rename_axis(index="from", columns="to").stack().rename("km")
    more = pairs.reset_index().assign(minutes=7.5)
    assert (
        outcome(by_id, square[::-1].reset_index(), form) == by_id(pairs) == square.values.tolist()
    )
    assert outcome(lambda source: by_id(source, value="km"), more[::-1], form) == by_id(pairs)


@given(st.lists(st.text("ACGT", min_size=1), min_size=1, max_size=9))
def test_items(genes):
    named = {f"g{n}": gene for n, gene in enumerate(genes)}
    about = pd.DataFrame({"id": [*named], "kind": genes, "spare": np.inf})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "genes.fa")
        path.write_text("".join(f">{name} spare\n{named[name]}\n" for name in reversed(named)))
        for source in (named, pd.Series(named)[::-1], path):
            found = gs.read_items(source, metadata=about[::-1], label="kind")
            assert dict(zip(found.ids, found, strict=True)) == named
            assert found.labels.tolist() == [*found]


@settings(max_examples=5)
@given(SEEDS)
def test_audio(seed):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.wav") for name in "abc"]
        for path, sound in zip(paths, np.random.default_rng(seed).random((3, 900)), strict=True):
            soundfile.write(path, sound - 0.5, 8000)
        about = pd.DataFrame({"file": [*"abc"], "word": [*"xyz"], "spare": np.inf})
        first = gs.read_audio(paths, metadata=about[["file", "word"]], label="word")
        second = gs.read_audio(paths[::-1], metadata=about[::-1], label="word")
    assert first.labels.tolist() == second.labels.tolist()[::-1] == [*"xyz"]
    np.testing.assert_array_equal([*first], [*second][::-1])


@given(SEEDS, SIZES)
def test_fields(seed, n_times):
    values = np.random.default_rng(seed).normal(size=(n_times, 2, 3))
    coordinates = {"time": pd.date_range("2020", periods=n_times), "lat": [5, 6], "lon": [1, 2, 3]}
    field = xr.DataArray(values, coordinates, name="t")
    more = field.to_dataset().assign(spare=field.astype(str))
    for source in (field[::-1], field.transpose("lat", "lon", "time"), more):
        found = gs.read_sequences(source, variable="t")
        np.testing.assert_array_equal(found[0], values.reshape(n_times, 6))


@pytest.mark.parametrize("seed", range(3))
def test_cells(tmp_path, seed):
    events = np.random.default_rng(seed).integers(1000, size=(20, 5))
    more = np.c_[events, np.full(20, np.inf)][::-1]
    found = gs.read_vectors(write_fcs(tmp_path / "a.fcs", more, PANEL | {"X": ""}), ["CD8", "CD4"])
    np.testing.assert_array_equal(found.to_numpy()[::-1], events[:, [3, 2]])
