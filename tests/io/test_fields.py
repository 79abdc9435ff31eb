"""Fields of xarray's, and NetCDF files."""

import gzip
import sys

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from graphsom import InputError
from tests.command import run

DAYS = pd.date_range("2020-01-01", periods=25).append(pd.date_range("2020-12-01", periods=15))
VALUES = np.random.default_rng(0).normal(size=(40, 3, 4))
SEA = np.array([[1, 0, 1, 1], [1, 1, 1, 0], [1, 1, 1, 1]], bool)
FIELD = xr.DataArray(
    np.where(SEA, VALUES, np.nan),
    {"time": DAYS, "lat": [90.0, 60.0, 30.0], "lon": [0.1, 0.2, 0.3, 0.4]},
    name="sst",
    attrs={"units": "K"},
)


@pytest.fixture(scope="module")
def som():
    return gs.SOM((2, 2), n_clusters=2).fit(FIELD)


def cross_tabulation(nodes, follows, n_nodes):
    counts = np.zeros((n_nodes, n_nodes))
    np.add.at(counts, (nodes[:-1][follows], nodes[1:][follows]), 1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


@pytest.mark.parametrize("name", ["pressure", "sea_temperature"])
def test_real_weather_gives_patterns_and_transitions_but_none_across_the_gap(shared_data, name):
    path = shared_data / "weather" / f"{name}.nc"
    with xr.open_dataset(path) as dataset:
        som = gs.SOM((3, 4)).fit(dataset)
        (field,) = dataset.load().values()
    patterns = som.map_.to_xarray()
    assert (patterns.isnull() == field.isnull().all("time")).all()
    squares = [((field - each) ** 2).sum(["lat", "lon"]) for each in patterns]
    nearest = np.argmin(squares, axis=0).tolist()
    assert som.labels_.tolist() == nearest == som.predict(path).tolist()

    follows = np.diff(field.time) <= np.timedelta64(31, "D")
    assert (~follows).sum() == (name == "pressure")
    expected = cross_tabulation(som.labels_, follows, 12)
    np.testing.assert_allclose(gs.analysis.transitions(som, data=field), expected)
    if name == "pressure":
        assert not np.allclose(expected, cross_tabulation(som.labels_, follows | True, 12))


@pytest.mark.parametrize("chunk", [None, 25, 7])
def test_no_way_of_counting_steps_crosses_a_gap(chunk):
    field = FIELD.chunk(time=chunk) if chunk else FIELD
    som = gs.SOM((2, 2), topology="time").fit(field)
    nodes, follows = np.asarray(som.labels_), np.arange(39) != 24
    for data in (None, field, gs.read_vectors(field), field.sortby("time", ascending=False)):
        found = gs.analysis.transitions(som, data=data)
        np.testing.assert_allclose(found, cross_tabulation(nodes, follows, 4))
    some = som.map_.rewire("time", gs.read_vectors(field)[[0, 1, 2, 9, 10, 11]])
    assert some.edges.counts.sum() == 4
    assert gs.TimeSOM((2, 2)).fit(field).map_.edges.counts.sum() == 38


def test_gaps_follow_the_usual_step_in_any_calendar_or_else_max_gap():
    months = xr.date_range("2001-01", periods=200, freq="MS", calendar="noleap", use_cftime=True)
    of_model = FIELD.assign_coords(time=months[:30].append(months[-10:]))
    assert gs.read_sequences(of_model).lengths.tolist() == [30, 10]
    assert gs.read_vectors(of_model).ids[1] == "2001-02-01 00:00:00"
    assert gs.read_sequences(FIELD.drop_vars("time")).lengths.tolist() == [40]
    assert gs.read_sequences(FIELD, max_gap="400D").lengths.tolist() == [40]
    with pytest.raises(InputError, match=r"time 2020-01-02.* more than once"):
        gs.read_sequences(FIELD[[0, 1, 1]])


@given(st.integers(0, 999), st.permutations(["time", "level", "lat", "lon"]))
def test_each_cell_comes_back_to_its_place_whatever_the_mask_and_the_dimensions(seed, dims):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((2, 3, 4)) < 0.3, np.nan, rng.normal(size=(3, 2, 3, 4)))
    coordinates = {"level": ["low", "high"], "height": (("lon", "lat"), rng.random((4, 3)))}
    field = xr.DataArray(values, coordinates, ("time", "level", "lat", "lon"))
    rows = gs.read_vectors(field.transpose(*dims))
    som = gs.SOM((3,), init=rows.to_numpy(), sigma=0.01, epochs=1).fit(rows)
    patterns = som.map_.to_xarray().drop_vars("node").rename(node="time")
    xr.testing.assert_allclose(patterns, field.transpose(*patterns.dims))
    assert som.predict(field).tolist() == [0, 1, 2]


def test_a_new_field_is_matched_cell_by_cell(som):
    patterns = som.map_.to_xarray()
    other_mask = FIELD.fillna(99).where(FIELD.lon > 0.15)
    squares = ((other_mask - patterns) ** 2).sum(["lat", "lon"])
    for each in (other_mask, gs.read_vectors(other_mask), other_mask.chunk(time=9)):
        assert np.array_equal(np.asarray(som.predict(each)), squares.argmin("node"))
    in_single = FIELD.assign_coords(lon=FIELD.lon.astype(np.float32))
    assert som.predict(in_single.isel(time=3)).tolist() == [som.labels_[3]]
    assert som.predict(VALUES[:, SEA]).tolist() == som.labels_.tolist()
    assert som.map_.assign(FIELD).id.tolist() == DAYS.tolist()


@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
def test_area_weights_count_each_cell_by_its_band_of_the_globe(metric, power):
    som = gs.SOM((2, 2), metric=metric).fit(gs.read_vectors(FIELD, area_weights=True))
    bands = xr.DataArray(-np.diff(np.sin(np.radians([90, 75, 45, 15]))), dims="lat")
    areas = bands * FIELD.notnull().any("time")
    sums = (abs(FIELD - som.map_.to_xarray()) ** power * areas).sum(["lat", "lon"])
    expected = (sums.min("node") * SEA.sum() / areas.sum()) ** (1 / power)
    np.testing.assert_allclose(som.map_.place(FIELD).errors, expected)
    with pytest.raises(InputError, match="area weights need one dimension of latitudes"):
        gs.SOM().fit(gs.read_vectors(FIELD.rename(lat="y"), area_weights=True))


def test_coordinates_along_time_are_labels_and_metadata():
    field = FIELD.assign_coords(warmth=("time", np.nanmean(FIELD, axis=(1, 2))))
    rows = gs.read_vectors(field.fillna(-999), label="warmth", missing=-999, area_weights=True)
    assert (rows.shape, rows.metadata.column_names) == ((40, 10), ["time"])
    for each in (rows, gs.read_vectors(field, label="warmth")):
        regressor = gs.SOMRegressor(gs.SOM((2, 2))).fit(each)
        assert regressor.score(FIELD, field.warmth.values) > 0.95
        assert regressor.map_.to_xarray().shape == (4, 3, 4)


def test_the_command_fits_a_folder_of_files_and_the_stored_map_has_its_patterns(tmp_path):
    (folder := tmp_path / "fields").mkdir()
    both = xr.Dataset({"sst": FIELD, "ice": -FIELD})
    both.isel(time=slice(20, None)).to_netcdf(folder / "a.nc")
    early = both.isel(time=slice(20)).transpose("time", "lon", "lat").to_netcdf(engine="scipy")
    (folder / "b.nc.gz").write_bytes(gzip.compress(early))
    store = ("--store", tmp_path / "maps")
    fit = ("fit", "som", folder, "--shape", "2x2", "--clusters", 2, "--name", "m", *store)
    assert run(*fit).error_matches("a.nc has the fields 'sst', 'ice'; name one as variable=")
    done = run(*fit, "--variable", "sst", "--area-weights")
    assert "Using 10 cells of sst, and leaving out 2" in done.err

    som = gs.SOM((2, 2), n_clusters=2).fit(gs.read_vectors(FIELD, area_weights=True))
    patterns = gs.open_store(store[1]).load("m").map_.to_xarray()
    xr.testing.assert_identical(patterns, som.map_.to_xarray())
    assert (patterns.name, patterns.units) == ("sst", "K")
    assert patterns.cluster.values.tolist() == som.clusters_.tolist()
    assert run("assign", "m", folder, "--out", tmp_path / "o.csv", *store).status == 0
    assert pd.read_csv(tmp_path / "o.csv").node.tolist() == som.labels_.tolist()


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        (FIELD.isel(lon=[0, 1]), "it has 3 lat × 2 lon, and the .* has 3 lat × 4 lon"),
        (FIELD.sortby("lat"), "its 'lat' has 30.0 where the .* has 90.0"),
    ],
)
def test_a_file_on_another_grid_is_named(som, tmp_path, other, fault):
    FIELD.to_netcdf(tmp_path / "a.nc")
    other.to_netcdf(tmp_path / "b.nc")
    for use in (lambda: som.predict(tmp_path / "b.nc"), lambda: gs.SOM().fit(tmp_path)):
        with pytest.raises(InputError, match=f"b.nc: the field is on another grid: {fault}"):
            use()


def test_cells_along_one_dimension_and_a_file_for_each_time(som, tmp_path):
    mesh = FIELD.stack(node=("lat", "lon"))
    patterns = gs.SOM((2, 2)).fit(mesh).map_.to_xarray()
    assert (patterns.dims, patterns.lat.values[4]) == (("map_node", "node"), 60)
    np.testing.assert_allclose(patterns, som.map_.to_xarray().values.reshape(4, 12))
    for day in range(3):
        FIELD[day].to_netcdf(tmp_path / f"{day}.nc")
    assert som.predict(tmp_path).tolist() == som.labels_[:3].tolist()


def test_other_bad_fields(tmp_path):
    FIELD.to_netcdf(path := tmp_path / "a.nc")
    FIELD[5:].to_netcdf(tmp_path / "b.nc")
    with pytest.raises(InputError, match=r"b.nc repeats the time 2020-01-06"):
        gs.read_vectors(tmp_path)
    with pytest.raises(InputError, match=r"a.nc has no variable 'z'; it has .*'sst'"):
        gs.read_vectors(path, variable="z")
    with pytest.raises(InputError, match="no value in any cell"):
        gs.read_vectors(FIELD * np.nan)
    with pytest.raises(InputError, match="not fitted on a field"):
        gs.Map.from_prototypes([[0.0], [1.0]]).to_xarray()


@pytest.mark.parametrize("engine", ["netcdf4", "scipy"])
@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_a_file_that_is_cut_short_is_refused(tmp_path, engine, unlimited):
    FIELD.to_netcdf(path := tmp_path / "a.nc", engine=engine, unlimited_dims=unlimited)
    assert np.array_equal(gs.read_vectors(path), VALUES[:, SEA])
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"a.nc (cannot be read|is cut short)"):
        gs.read_vectors(path)


def test_without_its_extra_a_file_says_which_to_install(tmp_path, monkeypatch):
    FIELD.to_netcdf(tmp_path / "a.nc")
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    with pytest.raises(InputError, match=r"a.nc needs an extra: pip install 'graphsom\[netcdf\]'"):
        gs.read_vectors(tmp_path)


def write_netcdf(
    path,
    values,
    kind="f4",
    units="days since 2000-01-01",
    calendar="standard",
    form="NETCDF4",
    **attrs,
):
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, size in zip(("time", "lat"), values.shape, strict=True):
            file.createDimension(name, size)
            file.createVariable(name, "f8", name)[:] = np.arange(size)
        file["time"].setncatts({"units": units, "calendar": calendar})
        (variable := file.createVariable("t", kind, ("time", "lat"))).setncatts(attrs)
        variable[:] = values
    return path


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize(
    ("kind", "attrs"),
    [
        ("f4", {}),
        ("f8", {}),
        ("i2", {}),
        ("i2", {"scale_factor": 0.5}),
        ("f4", {"valid_range": [0, 50]}),
        ("f4", {"valid_min": 0}),
    ],
)
def test_cells_are_missing_where_netcdf4_masks_them(tmp_path, form, kind, attrs):
    values = np.ma.masked_greater(np.arange(24.0).reshape(8, 3), 21)
    given = values.filled(-999) if any("valid" in name for name in attrs) else values
    path = write_netcdf(tmp_path / "t.nc", given, kind, form=form, **attrs)
    np.testing.assert_array_equal(gs.read_vectors(path), values.filled(np.nan))
    with xr.open_dataset(path) as dataset:
        np.testing.assert_array_equal(gs.read_vectors(dataset), values.filled(np.nan))
        with xr.set_options(keep_attrs=True):
            assert gs.read_vectors(dataset.t - 100)[0].tolist() == [-100, -99, -98]


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("lost", [4, 3000])
def test_a_classic_file_that_is_cut_short(tmp_path, form, lost):
    path = write_netcdf(tmp_path / "t.nc", np.ones((500, 3)), form=form)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(InputError, match=r"t.nc is cut short"):
        gs.read_vectors(path)


def test_calendars_that_cannot_be_joined_or_decoded(tmp_path):
    write_netcdf(tmp_path / "a.nc", np.ones((5, 3)))
    write_netcdf(
        tmp_path / "b.nc", np.ones((5, 3)), units="days since 2001-01-01", calendar="noleap"
    )
    with pytest.raises(InputError, match="differ in their calendars: 'noleap', 'standard'"):
        gs.read_vectors(tmp_path)
    path = write_netcdf(tmp_path / "c.nc", np.ones((5, 3)), units="months since 1960-01-01")
    with pytest.raises(InputError, match="'months since 1960-01-01', which have no fixed length"):
        gs.read_vectors(path)
    with xr.open_dataset(path, decode_times=False) as dataset:
        assert gs.read_vectors(dataset).shape == (5, 3)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (FIELD.assign_attrs(units="degC").assign_coords(level=500), "is in 'degC'"),
        (FIELD.assign_coords(level=850), "its 'level' has 850"),
    ],
)
def test_fields_in_other_units_or_at_another_level_do_not_mix(tmp_path, other, message):
    first = FIELD.assign_coords(level=500)
    with gs.open_store(tmp_path / "maps") as store:
        store.save("map", gs.SOM((2, 2)).fit(first))
        som = store.load("map")
    with pytest.raises(InputError, match=message):
        som.predict(other)
    som.predict(first.assign_attrs(units="degrees Kelvin").assign_coords(member=3))
    assert som.map_.to_xarray().level == 500
    first[:20].to_netcdf(tmp_path / "a.nc")
    other[20:].to_netcdf(tmp_path / "b.nc")
    with pytest.raises(InputError, match=f"b.nc: .*{message}"):
        gs.read_vectors(tmp_path / "*.nc")


@pytest.mark.parametrize(
    "latitudes", [[-60, -50, -40, 40, 50, 60], [70, 60, 50, -20], [0, 10, 30, 40]]
)
def test_a_gap_between_latitudes_gives_no_cell_more_area(latitudes):
    field = xr.DataArray(np.ones((3, len(latitudes))), {"time": DAYS[:3], "lat": latitudes})
    cosines = np.cos(np.radians(latitudes))
    np.testing.assert_allclose(gs.read_vectors(field).grid.areas(), cosines / cosines.mean())
