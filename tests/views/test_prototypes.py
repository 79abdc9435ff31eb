"""What a node stands for, in pictures and in words."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom import plot
from graphsom.cli import app
from graphsom.views import colours

pytestmark = pytest.mark.filterwarnings("error")

LAYERS = {"size": ["mass", "height"], "site": ["island"]}


@pytest.fixture
def ax():
    return Figure(dpi=50).subplots()


@pytest.fixture(scope="module")
def birds():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"mass": rng.lognormal(7, 1, 200), "height": rng.normal(50, 9, 200)})
    table["island"] = rng.choice(["Ash", "Birch"], 200)
    table.loc[::7, "height"] = np.nan
    return gs.SOM((4, 3), layers=LAYERS, log=["mass"], scale=True, n_clusters=3).fit(table), table


def corners(collection):
    return np.array([path.vertices for path in collection.get_paths()])


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_a_wedge_or_a_bar_spans_its_columns_range_after_the_logarithm(birds, ax):
    som, _ = birds
    values = som.map_.prototypes.copy()
    values[:, 0] = np.log(values[:, 0])
    levels = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    wedges = corners(plot.stars(som, ax=ax).collections[-1]).reshape(12, 4, -1, 2)
    assert wedges[:, 0, 0] == pytest.approx(som.map_.positions[:, ::-1])
    rims = wedges[:, :, 1] - wedges[:, :, 0]
    clockwise = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])
    assert rims == pytest.approx(0.4 * levels[..., None] * clockwise)
    assert [*map(to_hex, ax.collections[1].get_facecolors())] == [
        colours.of_groups(3)[cluster] for cluster in som.clusters_
    ]

    heights = np.ptp(corners(plot.bars(som, "island", ax=ax).collections[-1])[..., 1], axis=1)
    assert np.corrcoef(heights, levels[:, 2:].ravel())[0, 1] == pytest.approx(1)
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == ["island=Ash", "island=Birch", "cluster 0", "cluster 1", "cluster 2"]


def test_the_tree_is_the_minimum_one_and_more_hits_make_a_larger_node(birds, ax):
    som, _ = birds
    branches, discs, *_ = plot.stars(som, space="tree", ax=ax).collections
    low, high = corners(discs).min(axis=1), corners(discs).max(axis=1)
    ends = cdist(np.concatenate(branches.get_segments()), (low + high) / 2).argmin(axis=1)
    vectors = som.map_.codebook.vectors
    tree = nx.minimum_spanning_tree(nx.from_numpy_array(cdist(vectors, vectors)))
    assert set(map(frozenset, ends.reshape(-1, 2).tolist())) == set(map(frozenset, tree.edges))
    hits = np.bincount(som.labels_, minlength=12)
    assert np.corrcoef((high - low)[:, 1], np.sqrt(hits))[0, 1] > 0.999


def test_the_heat_map_has_the_means_of_each_clusters_rows(birds, ax):
    som, table = birds
    plot.heat_map(som, data=table, ax=ax)
    by_cluster = pd.get_dummies(table).groupby(som.clusters_[som.labels_])
    means = by_cluster.mean()
    written = np.reshape([float(text.replace(",", "")) for text in texts(ax)], (3, 4))
    assert written == pytest.approx(means.to_numpy(), rel=0.005, abs=0.005)
    shares = [f"{name} · {size / 200:.1%}" for name, size in by_cluster.size().items()]
    assert [label.get_text() for label in ax.get_yticklabels()] == shares
    heights = som.map_.prototypes[:, 1]
    levels = (means.height - heights.min()) / np.ptp(heights)
    assert ax.images[0].get_array()[:, 1].tolist() == pytest.approx(levels.clip(0, 1).tolist())
    logs = np.log(som.map_.prototypes[:, 0])
    levels = (by_cluster.mass.agg(lambda own: np.log(own).mean()) - logs.min()) / np.ptp(logs)
    assert ax.images[0].get_array()[:, 0].tolist() == pytest.approx(levels.clip(0, 1).tolist())
    assert not ax.get_xlabel()


def test_a_heat_map_without_data_marks_its_geometric_means(birds, ax):
    som, _ = birds
    plot.heat_map(som, ["mass", "height"], ax=ax)
    logs = pd.Series(np.log(som.map_.prototypes[som.labels_, 0]))
    written = [float(text.replace(",", "")) for text in texts(ax)[::2]]
    expected = np.exp(logs.groupby(som.clusters_[som.labels_]).mean())
    assert written == pytest.approx(expected.tolist(), rel=0.005)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["mass*", "height"]
    assert "not the arithmetic mean" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("setting", "transform"),
    [({"log": True}, np.log), ({"arcsinh": 5}, lambda x: np.arcsinh(x / 5))],
)
def test_a_plane_is_coloured_on_the_scale_of_training(setting, transform, ax):
    som = gs.SOM((4, 3), **setting).fit(np.random.default_rng(0).lognormal(3, 2, (300, 2)))
    [plane] = plot.components(som, 0, ax=ax)
    cells, trained = plane.collections[1], transform(som.map_.prototypes[:, 0])
    np.testing.assert_allclose(cells.get_array(), som.map_.prototypes[:, 0])
    levels = (trained - trained.min()) / np.ptp(trained)
    np.testing.assert_allclose(cells.norm(cells.get_array()), levels, atol=1e-9)
    np.testing.assert_allclose(cells.norm(cells.colorbar.get_ticks()), [0.1, 0.5, 0.9], atol=0.08)


@pytest.mark.parametrize(
    ("limits", "levels", "arrows"),
    [
        ({"vmin": 0, "vmax": 8}, [-1 / 8, 0, 1 / 2], "min"),
        ({"vmax": 1}, [0, 1 / 2, 5 / 2], "max"),
        ({"centre": 0}, [3 / 8, 1 / 2, 1], "neither"),
        ({"centre": 0, "vmax": 8}, [7 / 16, 1 / 2, 3 / 4], "neither"),
        ({"vmin": -1, "centre": 0, "vmax": 8}, [0, 1 / 2, 3 / 4], "neither"),
    ],
)
def test_values_take_a_colour_map_limits_and_a_centre(limits, levels, arrows, ax):
    chain = gs.Map.from_prototypes([[0.0], [1.0], [2.0]])
    cells = plot.values(chain, [-1, 0, 4], cmap="magma", ax=ax, **limits).collections[1]
    assert cells.norm(cells.get_array()).tolist() == pytest.approx(levels)
    assert (cells.cmap.name, cells.colorbar.extend) == ("magma", arrows)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vmin": 1, "centre": 0}, "in the order vmin < centre"),
        ({"vmax": np.nan}, "vmax must be a finite number"),
        ({"cmap": "plaid"}, "cmap must be .* not 'plaid'"),
        ({"space": "data"}, "space must be"),
    ],
)
def test_values_refuse_a_scale_by_name(settings, message, ax):
    with pytest.raises(gs.InputError, match=message):
        plot.values(gs.Map.from_prototypes([[0.0], [1.0]]), [0, 1], ax=ax, **settings)


def test_values_lie_on_the_tree_of_the_stars(birds, ax):
    som, _ = birds
    branches, discs = plot.values(som, np.arange(len(som.map_)), "tree", ax=ax).collections
    stars = plot.stars(som, space="tree", ax=Figure().add_subplot()).collections
    np.testing.assert_array_equal(branches.get_segments(), stars[0].get_segments())
    np.testing.assert_array_equal(corners(discs), corners(stars[1]))
    assert discs.get_array().tolist() == [*range(len(som.map_))]


def sites():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(rng.lognormal(1, 1, (60, 3))) + 1.0, columns=[*"abc"])
    return table.assign(depth=np.r_[np.nan, rng.random(59)], soil=rng.choice(["peat", "sand"], 60))


@pytest.mark.parametrize("kind", ["vectors", "median", "matrix"])
def test_planes_and_heat_maps_show_columns_that_were_not_trained_on(kind, ax):
    table = sites()
    data = gs.read_vectors(table, [*"abc"])
    som = gs.SOM((3, 3)) if kind == "vectors" else gs.MedianSOM((3, 3), metric="braycurtis")
    if kind == "matrix":
        matrix = cdist(data.to_numpy(), data.to_numpy(), "braycurtis")
        som, data = (
            gs.MedianSOM((3, 3)),
            gs.read_dissimilarities(
                matrix, ids=table.index, metadata=table.reset_index(names="id")
            ),
        )
    som.set_params(n_clusters=2).fit(data)
    chosen = ["depth", "soil"] + ["b"] * (kind != "vectors")
    rows = pd.get_dummies(table)[["depth", "soil_peat", "soil_sand", *chosen[2:]]]

    planes = plot.components(som, chosen, data=data, ax=Figure().add_subplot())
    drawn = [plane.collections[1].get_array().filled(np.nan) for plane in planes]
    np.testing.assert_allclose(drawn, rows.groupby(som.labels_).mean().reindex(range(9)).T)
    written = [*map(float, texts(plot.heat_map(som, chosen, data=data, ax=ax)))]
    means = rows.groupby(som.clusters_[som.labels_]).mean().to_numpy()
    assert written == pytest.approx(means.ravel().tolist(), rel=0.01)


def test_a_median_map_of_rows_shows_its_species(ax):
    table = sites()[[*"abc"]]
    som = gs.MedianSOM((3, 3), metric="braycurtis").fit(table)
    [plane] = plot.components(som, "b", ax=ax)
    assert plane.collections[1].get_array().tolist() == table.b[som.medians_].tolist()
    planes = plot.components(som, data=table, ax=Figure().add_subplot())
    assert [each.get_title() for each in planes] == [*"abc"]


@pytest.mark.parametrize(
    ("data", "written"),
    [(None, ["1.00", "9.00"]), ([[1.0]], ["1.00"]), (csr_array([[0.0], [3.0]]), ["1.50"])],
)
def test_a_heat_map_of_prototypes_and_of_a_group_without_rows(data, written, ax):
    chain = gs.Map.from_prototypes([[0.0], [2.0], [9.0]])
    assert texts(plot.heat_map(chain, data=data, groups=["a", "a", "b"], ax=ax)) == written


@pytest.mark.parametrize(
    "arrange",
    [lambda field: field, lambda field: field[:, ::-1].transpose("time", "lon", "lat")],
    ids=["as usual", "turned"],
)
def test_patterns_have_north_at_the_top_and_one_scale(weather, arrange, ax):
    som = gs.SOM((2, 3)).fit(arrange(weather[1]))
    plot.patterns(som, ax=ax)
    wanted = som.map_.to_xarray().transpose("node", "lat", "lon").sortby("lat", ascending=False)
    np.testing.assert_array_equal([each.get_array().filled(np.nan) for each in ax.images], wanted)
    reach = float(abs(wanted).max())
    assert {each.get_clim() for each in ax.images} == {(-reach, reach)}
    middles = [np.reshape(each.get_extent(), (2, 2)).mean(axis=1) for each in ax.images]
    assert np.round(middles).tolist() == som.map_.positions[:, ::-1].tolist()
    assert texts(ax)[4] == f"4 · {np.mean(som.labels_ == 4):.1%}"
    assert ax.child_axes[0].get_ylabel() == "wind (m/s)"


def test_a_field_with_levels_is_cut_at_one(weather, ax):
    field = weather[1].expand_dims(level=[850, 500], axis=1) * np.array([1, 3])[:, None, None]
    som = gs.SOM((2,)).fit(field)
    with pytest.raises(gs.InputError, match="cut it to two dimensions"):
        plot.patterns(som, ax=ax)
    with pytest.raises(gs.InputError, match="no level 700; it has '850', '500'"):
        plot.patterns(som, at={"level": 700}, ax=ax)
    picture = plot.patterns(som, at={"level": 500}, centred=True, ax=ax).images[1].get_array()
    wanted = som.map_.to_xarray().sel(level=500)
    wanted = wanted[1] - wanted[som.labels_].mean("node")
    np.testing.assert_allclose(picture.filled(np.nan), wanted[::-1])
    [plane] = plot.components(som, "level 500, lat 40, lon 5", ax=ax)
    cell = som.map_.to_xarray().sel(level=500, lat=40, lon=5)
    assert plane.collections[-1].get_array().tolist() == cell.values.tolist()


def test_curves_share_a_scale(ax):
    spectra = np.array([[0.0, 4.0, 1.0], [2.0, 2.0, 8.0]])
    curves = plot.patterns(gs.Map.from_prototypes(spectra), ax=ax).collections[-1].get_segments()
    assert np.corrcoef(np.ravel(np.array(curves)[..., 1]), spectra.ravel())[0, 1] < -0.999999
    assert ax.yaxis_inverted()
    assert ax.get_xlabel() == "x0 to x2; values from 0 to 8"


def test_the_patterns_of_a_median_map_are_its_sequences(walks, ax):
    sequences = [each[: 10 + number] for number, each in enumerate(walks[1])]
    median = gs.MedianSOM((2,), metric="dtw").fit(sequences)
    curves = plot.patterns(median, ax=ax).collections[-1].get_segments()
    wanted = np.concatenate([item.T.ravel() for item in median.map_.prototypes])
    assert np.corrcoef(np.concatenate(curves)[:, 1], wanted)[0, 1] < -0.999999
    with pytest.raises(gs.InputError, match="this map has none"):
        plot.patterns(gs.MedianSOM((2,)).fit(1 - np.eye(3)), ax=ax)


def test_a_field_and_layers_are_described_as_such(weather, birds, tmp_path, capsys):
    def info(model):
        with gs.open_store(tmp_path) as store:
            store.save("a", model, replace=True)
        app(["info", "a", "--store", str(tmp_path), "--format", "json"], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    told = info(weather[0])
    assert told["field"] == "wind on 3 lat × 4 lon, with 1 masked"
    assert (told["transform"], "columns" in told) == ("weighted by area", False)
    told = info(birds[0])
    assert told["layers"] == "mass, height | island (2 categories)"
    assert told["transform"] == "logarithm, standardized, weighted by layer"
    assert info(gs.Map.from_prototypes([[0.0]]))["columns"] == ["x0"]
