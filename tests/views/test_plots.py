from dataclasses import replace
from itertools import combinations

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from scipy.spatial.distance import cdist, pdist

import graphsom as gs
from graphsom import plot
from graphsom.views.plot.text import FittedText
from tests.pictures import map_of_rays

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.random.default_rng(0).normal(size=(150, 3)) * (3, 2, 1)
SIDES = np.where(ROWS[:, 0] > 0, "right", "left")
LATTICES = {
    "one node": {"shape": (1,)},
    "row": {"shape": (7,)},
    "chain": {"shape": (45,)},
    "ring": {"shape": (9,), "wrap": True},
    "square": {"shape": (5, 4)},
    "hexagonal torus": {"shape": (4, 5), "lattice": "hexagonal", "wrap": True},
    "3-D": {"shape": (3, 3, 2)},
    "4-D": {"shape": (3, 2, 2, 2)},
    "graph": {"lattice": nx.balanced_tree(2, 3)},
}


@pytest.fixture
def ax():
    return Figure(dpi=50).subplots()


@pytest.fixture(scope="module")
def som():
    return gs.SOM((5, 4), scale=True).fit(ROWS)


def drawn(figure):
    FigureCanvasAgg(figure).draw()


def only(kind, ax):
    """The last collection of just this class."""
    return [each for each in ax.collections if type(each) is kind][-1]


def ends(ax):
    return np.array([line[[0, -1]] for line in only(LineCollection, ax).get_segments()])


def counted(shape, sources, targets, counts):
    grid = np.moveaxis(np.indices(shape, float), 0, -1)
    return gs.Map.from_prototypes(grid).rewire(lambda context: (sources, targets, counts))


@pytest.mark.parametrize("settings", LATTICES.values(), ids=LATTICES)
def test_every_plot_draws_on_every_lattice(settings):
    som = gs.TimeSOM(epochs=3, time_epochs=0, **settings).fit([ROWS])
    figure = Figure(dpi=30)
    axes = iter(figure.subplots(3, 4).flat)
    on_cells = [
        plot.u_matrix(som, ax=next(axes)),
        plot.hits(som, ax=next(axes)),
        plot.labels(som, ROWS, SIDES, ax=next(axes)),
        plot.communities(som, ax=next(axes)),
        plot.edges(som, ax=next(axes)),
        plot.path(som, ROWS[:20], ax=next(axes)),
        *plot.components(som, 0, ax=next(axes)),
    ]
    plot.edges(som, "data", data=ROWS, ax=next(axes))
    plot.path(som, ROWS[:20], "data", ax=next(axes))
    plot.stars(som, ax=next(axes))
    plot.bars(som, space="tree", ax=next(axes))
    plot.patterns(som, ax=next(axes))
    drawn(figure)
    assert {len(only(PolyCollection, ax).get_paths()) for ax in on_cells} == {len(som.map_)}


def test_the_u_matrix_has_row_0_at_the_top(ax):
    plot.u_matrix(gs.Map.from_prototypes([[[0], [1], [3]], [[0], [1], [9]]]), ax=ax)
    cells = only(PolyCollection, ax)
    assert cells.get_array().tolist() == pytest.approx([0.5, 1, 4, 0.5, 3, 7])
    assert cells.get_paths()[5].vertices[:4].mean(axis=0) == pytest.approx([2, 1])
    assert ax.yaxis_inverted()


def test_hits_are_written_and_dead_nodes_blank(ax):
    plot.hits(gs.Map.from_prototypes([[0], [5], [9]]), [[0], [1], [9]], ax=ax)
    assert only(PolyCollection, ax).get_array().tolist() == [2, None, 1]
    assert [(text.get_text(), text.get_position()[0]) for text in ax.texts] == [("2", 0), ("1", 2)]


def test_components_are_in_the_users_units(som, ax):
    planes = plot.components(som, ax=ax)
    assert [plane.get_title() for plane in planes] == ["x0", "x1", "x2"]
    assert planes[0].figure.axes == planes
    shown = np.stack([only(PolyCollection, plane).get_array() for plane in planes], axis=1)
    assert np.array_equal(shown, som.map_.prototypes)


def test_of_many_columns_those_that_vary_most_are_drawn(ax):
    wide, figure = gs.Map.from_prototypes(np.outer([0, 1], np.arange(40))), ax.figure
    assert [plane.get_title() for plane in plot.components(wide, ax=ax)] == [
        f"x{column}" for column in range(24, 40)
    ]
    said = [text.get_text() for plane in figure.axes for text in plane.texts]
    assert said == ["16 of 40 columns"]


def test_values_go_to_the_nodes_of_a_series_that_lacks_some(ax):
    chain = gs.Map.from_prototypes([[0], [5], [9]])
    means = pd.Series([1, 3, 7, 9]).groupby([2, 2, 0, -1], sort=False).mean()
    plot.values(chain, means, ax=ax)
    assert only(PolyCollection, ax).get_array().tolist() == [7, None, 2]
    flags = plot.values(chain, pd.Series({1: True}), ax=ax)
    assert only(PolyCollection, flags).get_array().tolist() == [None, 1, None]


def test_a_maps_clusters_have_borders_on_a_plane(ax):
    chain = replace(gs.Map.from_prototypes([[0], [1], [9]]), clusters=np.array([0, 0, 1]))
    assert ends(plot.u_matrix(chain, ax=ax))[..., 0] == pytest.approx(np.array([[1.5, 1.5]]))


def test_a_cell_has_the_legends_colour_for_its_label(som, ax):
    legend = plot.labels(som, ROWS, SIDES, ax=ax).get_legend()
    entries = zip(legend.get_patches(), legend.get_texts(), strict=True)
    named = {to_hex(patch.get_facecolor()): text.get_text() for patch, text in entries}
    winners = pd.Series(SIDES).groupby(som.labels_).agg(lambda sides: sides.mode()[0])
    fills = only(PolyCollection, ax).get_facecolors()[winners.index]
    assert [named[to_hex(fill)] for fill in fills] == winners.tolist()


@pytest.mark.parametrize("inches", [4, 9])
def test_marks_do_not_overlap_at_any_size(inches):
    grid = np.moveaxis(np.indices((8, 8), float), 0, -1)
    words = np.random.default_rng(0).choice(["WWW", "seven", "i"], 64)
    ax = Figure(figsize=(inches, inches)).subplots()
    plot.labels(gs.Map.from_prototypes(grid), grid.reshape(-1, 2), words, ax=ax)
    drawn(ax.figure)
    boxes = [text.get_window_extent() for text in ax.texts if isinstance(text, FittedText)]
    assert len(boxes) > 15
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("text", ["$a_b$", r"$\nothing{$", "_first"])
def test_users_text_stays_text(text, monkeypatch):
    table = pd.DataFrame({text: ROWS[:, 0], "other": ROWS[:, 1]})
    som = gs.SOM((3, 3)).fit(gs.read_vectors(table, columns=list(table)))
    matrix = gs.read_dissimilarities(cdist(ROWS[:2], ROWS[:2]), ids=[text, "other"])
    median = gs.MedianSOM((2,), init="graph").fit(matrix)
    calls = [
        lambda ax: plot.components(som, text, ax=ax),
        lambda ax: plot.labels(som, table, [text] * len(table), ax=ax),
        lambda ax: plot.communities(som, [text] * 9, ax=ax),
        lambda ax: plot.values(som, pd.Series(range(9), name=text), ax=ax),
        lambda ax: plot.edges(som, "data", ax=ax),
        lambda ax: plot.stars(som, ax=ax),
        lambda ax: plot.heat_map(som, groups=[text] * 9, ax=ax),
        lambda ax: plot.patterns(som, ax=ax),
        lambda ax: plot.init_graph(median, ax=ax),
    ]
    written = []

    def record(renderer, gc, x, y, words, prop, angle, ismath=False, mtext=None):
        written.append((words, ismath))

    monkeypatch.setattr(RendererAgg, "draw_text", record)
    for call in calls:
        figure = Figure()
        written.clear()
        call(figure.subplots())
        drawn(figure)
        assert {ismath for words, ismath in written if text in words} == {False}


def test_edges_show_direction_and_strength(ax):
    som = counted((2, 2), [0, 1, 3], [1, 3, 0], [1, 30, 5])
    plot.edges(som, by="count", ax=ax)
    assert ends(ax).tolist() == [[[0, 0], [1, 0]], [[1, 1], [0, 0]], [[1, 0], [1, 1]]]
    lines, heads = only(LineCollection, ax), only(Quiver, ax)
    assert (np.diff(lines.get_linewidths()) > 0).all()
    assert (np.diff(lines.get_colors()[:, :3].sum(axis=1)) < 0).all()
    headings = np.angle(heads.U + 1j * heads.V, deg=True)
    assert headings == pytest.approx([0, -135, 90], abs=10)


def test_weak_edges_can_be_left_out(ax):
    som = counted((2, 2), [0, 0, 3], [1, 2, 0], [1, 8, 1])
    plot.edges(som, "data", at_least=0.5, ax=ax)
    assert ends(ax).tolist() == [[[1, 1], [0, 0]], [[0, 0], [1, 0]]]


def test_edges_that_run_both_ways_are_drawn_once_without_heads(som, ax):
    plot.edges(som, "data", columns=["x2", 0], ax=ax)
    points = som.map_.prototypes[:, [2, 0]]
    nodes = cdist(ends(ax).reshape(-1, 2), points).argmin(axis=1).reshape(-1, 2)
    pairs = sorted(zip(*som.map_.lattice.pairs_within(1), strict=True))
    assert sorted(map(tuple, np.sort(nodes))) == pairs
    assert not any(isinstance(each, Quiver) for each in ax.collections)


def test_a_strong_edge_stands_out_of_20000():
    rng = np.random.default_rng(0)
    sources, targets = np.divmod(rng.choice(400**2, 20_000, replace=False), 400)
    counts = rng.geometric(0.5, 20_000)
    sources[0], targets[0], counts[0] = 209, 210, 200
    ax = Figure(figsize=(6, 6)).subplots()
    plot.edges(counted((20, 20), sources, targets, counts), by="count", ax=ax)
    drawn(ax.figure)
    lightness = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3].mean(axis=2) / 255

    def around(x, y, reach):
        column, row = ax.transData.transform((x, y)).astype(int)
        return lightness[row - reach : row + reach, column - reach : column + reach]

    assert np.median(around(9.5, 9.5, 100)) > 0.6
    assert around(9.5, 10.1, 3).mean() < 0.4


def test_a_path_follows_the_edges_not_the_nearest_nodes(ax):
    chain = gs.Map.from_prototypes([[0.0], [1.0], [2.0]])
    plot.path(chain, np.array([[0.0], [0.0], [1.9], [2.0], [2.0]]), ax=ax)
    assert ends(ax)[..., 0].tolist() == [[0, 1], [1, 2]]


def test_history_shades_the_time_epochs(ax):
    som = gs.TimeSOM((3, 2), epochs=4, time_epochs=2).fit([ROWS])
    [line] = plot.history(som, ax=ax).lines
    assert line.get_xydata().tolist() == [[n + 1, error] for n, error in enumerate(som.history_)]
    assert (ax.patches[0].get_x(), ax.patches[0].get_width()) == (4.5, 2)


@pytest.mark.parametrize("estimator", [gs.MedianSOM, gs.RelationalSOM])
def test_a_map_of_items_is_drawn_in_principal_coordinates(estimator, ax):
    matrix = cdist(ROWS[:, :2], ROWS[:, :2])
    som = estimator((4, 3)).fit(matrix)
    plot.edges(som, "data", ax=ax)
    points = ax.collections[1].get_offsets()
    distances = som.map_.codebook.pairwise(np.arange(12))
    assert pdist(points) == pytest.approx(distances[np.triu_indices(12, 1)])
    assert len(plot.components(som, ax=Figure().subplots())) == 4
    assert only(PolyCollection, plot.hits(som, ax=Figure().subplots())).get_array().sum() == 150


def test_init_graph_puts_each_item_on_its_node(ax):
    median = gs.MedianSOM((6, 6), init="graph", random_state=0).fit(cdist(ROWS, ROWS))
    plot.init_graph(median, ax=ax)
    graph = median.init_graph_
    assert [text.get_position()[::-1] for text in ax.texts] == [
        divmod(node, 6) for node in graph.vs["node"]
    ]
    assert len(ends(ax)) == graph.ecount()


def test_a_new_figure_holds_its_legend_and_colour_bar(som):
    matplotlib.use("agg")
    names = np.char.add("a long family name, ", np.arange(150).astype(str))
    chain = gs.SOM((40,)).fit(ROWS)
    for ax in (plot.u_matrix(som), plot.labels(chain, ROWS, names), *plot.components(som)[-1:]):
        ax.figure.canvas.draw()
        box, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
        assert page.contains(*box.min) & page.contains(*box.max)
    pyplot.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda som: plot.hits(som.map_), "pass data"),
        (lambda som: plot.values(som, [1, 2]), "each of the 20 nodes"),
        (lambda som: plot.values(som, pd.Series({20: 1.0})), "with nodes as its index"),
        (lambda som: plot.values(som, pd.Series([1.0, 2.0])), "with nodes as its index"),
        (lambda som: plot.values(som, pd.Series([1], [1]).rename_axis("cluster")), "20 nodes"),
        (lambda som: plot.clusters(som), "n_clusters"),
        (lambda som: plot.stars(som, space="data"), "space"),
        (lambda som: plot.bars(som, []), "1 to 60 columns"),
        (lambda som: plot.heat_map(som, groups=[0]), "each of the 20 nodes"),
        (lambda som: plot.patterns(som, at={"level": 5}), "map of a field"),
        (lambda som: plot.labels(som, ROWS), "no labels"),
        (lambda som: plot.components(som, "age"), "no column 'age'; it has 'x0', 'x1', 'x2'"),
        (lambda som: plot.components(som, ax=Figure().subplots(2)), "3 planes"),
        (lambda som: plot.edges(som, "plane"), "space"),
        (lambda som: plot.edges(som, data=ROWS), "space='data'"),
        (lambda som: plot.edges(som, "data", columns=[0]), "two columns"),
        (lambda som: plot.path(som, [ROWS, ROWS]), "one sequence"),
        (lambda som: plot.history(som.map_), "history_"),
        (lambda som: plot.init_graph(som), "init='graph'"),
    ],
)
def test_bad_input_is_named_and_leaves_no_empty_figure(som, call, message):
    before = pyplot.get_fignums()
    with pytest.raises(gs.InputError, match=message):
        call(som)
    assert pyplot.get_fignums() == before


def test_in_the_picture_of_the_edges_those_of_time_run_outwards_along_the_rays():
    som = map_of_rays((10, 10))
    points = som.prototypes @ (1, 1j)

    def share_outwards(edges):
        starts, ends = points[edges.sources], points[edges.targets]
        moves = (starts != ends) & (abs(starts) > 0.2)
        return np.mean(abs(np.angle((ends - starts)[moves] / starts[moves], deg=True)) < 30)

    assert share_outwards(som.edges) > 0.85
    assert share_outwards(som.rewire("lattice").edges) < 0.3


def test_named_clusters_are_drawn_by_name_in_the_order_given():
    names = {2: "regulatory T cells", 0: "B cells", 1: "natural killers"}
    som = gs.Map.from_prototypes(np.moveaxis(np.indices((6, 6), float), 0, -1))
    som = som.with_clusters(np.arange(36) // 12).with_clusters(names)
    for inches, expected in ((9, names.values()), (3.5, "123")):
        ax = plot.clusters(
            som, ax=Figure(figsize=(inches, inches / 3 + 2 * (inches > 4))).subplots()
        )
        FigureCanvasAgg(ax.figure).draw()
        marks = [each.get_text().replace("\n", " ") for each in ax.findobj(FittedText)]
        assert sorted(marks) == sorted(expected)
        legend = [text.get_text()[4:] for text in ax.get_legend().get_texts()]
        assert legend == [*names.values()]


@pytest.mark.parametrize("n_leaves", [1, 8, 1000])
def test_the_dendrogram_has_k_branches_and_the_evidence_at_the_level_k(ax, n_leaves):
    som = gs.SOM((5, 4), n_clusters=3).fit(ROWS + 20 * (SIDES == "left")[:, None])
    plot.dendrogram(som, n_leaves, ax=ax)
    levels = np.array(only(LineCollection, ax).get_segments())[:, :2, 1]
    shown = np.arange(1, min(n_leaves, 20) + 1)
    assert [np.sum((levels[:, 0] > k) & (levels[:, 1] < k)) for k in shown] == [*shown]
    widths = [bar.get_width() * 3 / len(shown) for bar in ax.containers[0]]
    assert widths == pytest.approx(som.map_.hierarchy.evidence[: len(shown)])
    assert sum(int(each.get_text()) for each in ax.get_xticklabels()[:-3]) == 20
    with pytest.raises(gs.InputError, match="has no hierarchy"):
        plot.dendrogram(gs.SOM((2, 2), n_clusters=2, linkage="ward").fit(ROWS))
