import re
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

import graphsom as gs
from graphsom.views import colours
from graphsom.views.plot.axes import colour_map
from graphsom.views.report import layers, page, records
from tests.browser import DRAWING, LAPTOP, MARKS, PHONE, numbers
from tests.store.every_kind import fitted

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_it_opens_with_the_quality_in_words(read, plants):
    som, data, table = plants
    reader = read(som, data)
    purity = table.groupby("node").kind.agg(lambda kinds: kinds.value_counts().max()).sum() / 300
    assert reader.texts(".findings h2") == ["Fit", "Order", "Use", "Labels"]
    assert reader.texts(".findings strong") == [
        f"{table.error.mean():.3g}",
        "100%",
        f"{table.node.nunique() / 12:.0%}",
        f"{purity:.0%}",
    ]
    assert reader.page.locator("#map").bounding_box()["y"] < 300
    assert reader.texts(".notice") == []


def test_a_twisted_map_is_said_to_be_so(read):
    reader = read(gs.Map.from_prototypes([[0.0], [10.0], [1.0], [11.0], [11.5]]))
    assert re.match("40% .* often lie apart", *reader.texts(".findings p"))


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_a_click_shows_the_nodes_items_and_prototype(read, plants, device):
    som, data, table = plants
    reader = read(som, data, device=device)
    for node in (1, 11, 0):
        reader.click_node(node)
        assert reader.all_ids() == table[table.node == node].sort_values("error").id.tolist()
        shown = numbers(reader.texts("#prototype li > :last-child"))
        assert shown == pytest.approx(som.map_.prototypes[node], rel=0.005, abs=1e-3)
    assert (
        reader.page.evaluate("document.documentElement.scrollWidth")
        == reader.page.viewport_size["width"]
    )


def test_it_colours_by_any_column(read, plants):
    som, data, table = plants
    reader = read(som, data)
    assert {"Distance", "Hits", "Label", "Community"} < set(reader.texts("#layer option"))
    by_node = table.groupby("node")
    expected = {
        "Distance": gs.analysis.u_matrix(som),
        "Hits": by_node.size(),
        "width": som.map_.prototypes[:, 1],
        "mass": by_node.mass.mean(),
    }
    for name, values in expected.items():
        reader.colour_by(name)
        wanted = colormaps["viridis"]((values - values.min()) / np.ptp(values))[:, :3] * 255
        assert reader.cell_colours() == pytest.approx(wanted, abs=8)
    reader.colour_by("site")
    sites = [reader.tip(node).partition(": ")[2] for node in range(12)]
    assert sites == by_node.site.agg(lambda each: each.mode()[0]).tolist()
    reader.colour_by("seen (minute)")
    assert reader.texts("#legend .name") == ["2024-05-01 12:00"]


def test_dates_are_counted_by_period_and_never_averaged(read):
    days = pd.date_range("2012-01-01", "2019-12-31", freq="5D", tz="Asia/Tokyo")
    table = pd.DataFrame({"day": days[days.month.isin([1, 2, 11, 12])]})
    table["x"] = np.where(table.day.dt.month.isin([1, 12]), 0.0, 9.0)
    reader = read(gs.Map.from_prototypes([[0.0], [9.0]]), gs.read_vectors(table, "x"))
    reader.click_node(0)
    dates = table.day[table.x == 0].dt
    for at, periods in enumerate((dates.year, dates.month)):
        shown = np.reshape(numbers(reader.texts(f"#periods-{at} li > span")), (-1, 2))
        assert shown.tolist() == periods.value_counts().sort_index().reset_index().values.tolist()
    assert not [name for name in reader.texts("#panel dt") if "day" in name]
    reader.colour_by("day (month)")
    reader.click("#legend .entry")
    [month, *_] = numbers(reader.texts("#legend .name"))
    rows = pd.read_csv(reader.download("#download-rows"))
    assert rows.day.tolist() == table.day[table.day.dt.month == month].map(str).tolist()


def test_columns_of_any_type_can_be_coloured_by_and_searched(read):
    table = pd.DataFrame(
        {
            "x": [0.0, 0.1, 9.0],
            "price": [1.5, 2.0, np.nan],
            "batch": [3.0, np.nan, 4.0],
            "sold": [True, None, False],
            "raw": [b"\xff", b"\xff", b""],
            "took": pd.to_timedelta([1, 2, None], "s"),
        }
    )
    reader = read(
        gs.Map.from_prototypes([[0.0], [9.0]]), gs.read_vectors(table, "x", label="price")
    )
    assert "Labels" not in reader.texts(".findings h2")
    reader.click_node(0)
    shown = dict(zip(reader.texts("#panel dt"), reader.texts("#panel dd"), strict=True))
    assert [shown[name] for name in ("Label", "batch", "sold")] == ["1.75", "3", "true"]
    for name in reader.texts("#layer option"):
        reader.colour_by(name)
    for name, ids in {"batch": ["0"], "sold": ["2"], "raw": ["2"], "took": ["0"]}.items():
        reader.colour_by(name)
        reader.click("#legend .entry")
        assert reader.all_ids() == ids
    reader.search("xff")
    assert reader.all_ids() == ["0", "1"]


def test_zooming_in_brings_out_marks_that_were_too_small(read):
    grid = np.moveaxis(np.indices((30, 30), float), 0, -1)
    table = pd.DataFrame(grid.reshape(-1, 2), columns=["a", "b"])
    table["kind"] = np.where((table.a + table.b) % 2, "odd", "even")
    reader = read(gs.Map.from_prototypes(grid), gs.read_vectors(table, ["a", "b"], label="kind"))
    assert reader.marks() == []
    for _ in range(3):
        reader.click("#zoom-in")
    reader.click_node(465)
    assert set(reader.marks()) == {"odd", "even"}


def test_marks_are_fitted_again_when_the_window_shrinks(read):
    chain = np.arange(20.0)[:, None]
    table = pd.DataFrame({"x": chain[:, 0], "kind": ["odd", "even"] * 10})
    reader = read(gs.Map.from_prototypes(chain), gs.read_vectors(table, "x", label="kind"))
    assert len(reader.marks()) == 20
    reader.page.set_viewport_size(PHONE["viewport"])
    reader.page.wait_for_function(f"() => {MARKS}.length < 20")
    reader.page.set_viewport_size(LAPTOP["viewport"])
    reader.page.wait_for_function(f"() => {MARKS}.length == 20")


def test_the_filter_draws_the_edges_of_at_least_a_weight(read, walks):
    som, sequences = walks
    reader = read(som, sequences)
    edges, sizes = gs.analysis.edges(som).query("source != target"), []
    for share in ("8", "15", "100"):
        reader.page.fill("#edge-share", share)
        reader.settle()
        limit = float(reader.texts("#edge-status")[0].partition("weight ≥ ")[2])
        strong = edges[edges.weight >= limit * 0.9995]
        assert reader.drawn_edges() == set(zip(strong.source, strong.target, strict=True))
        sizes.append(len(strong))
    assert sizes[0] <= sizes[1] < sizes[2] == len(edges)
    reader.click_node(1)
    assert (reader.page.input_value("#edge-share"), len(reader.drawn_edges())) == (
        "100",
        len(edges) + 1,  # With its self-loop.
    )


def test_a_node_lists_its_edges_and_the_sequences_through_it(read, walks):
    som, sequences = walks
    reader = read(som, sequences)
    assert reader.page.input_value("#edge-share") != "0"
    reader.click_node(1)
    assert reader.page.input_value("#edge-share") == "0"
    every = gs.analysis.edges(som).set_index(["source", "target"])
    edges = every.query("source != target")["count"]
    assert reader.texts("#edges-out .headings span") == ["to node", "steps", "weight"]
    loop = every.loc[1, 1]
    assert reader.texts(".loop .figure") == [f"{loop['count']:.0f}", f"{loop.weight:.0%}"]
    for colour, ends in {
        colours.EDGES_OUT: {(1, node) for node in numbers(reader.texts("#edges-out .id"))},
        colours.EDGES_IN: {(node, 1) for node in numbers(reader.texts("#edges-in .id"))},
        colours.INK: {(1, 1)},
    }.items():
        assert reader.drawn_edges(colour) == ends
    assert reader.texts("#legend .name")[:3] == [
        "out of it",
        "into it",
        "staying on it (self-loop)",
    ]
    assert reader.texts("#edge-status")[0].startswith(f"{len(reader.drawn_edges()) - 1} of ")
    for name, own in (("out", edges[1]), ("in", edges[:, 1])):
        listed = [int(node) for node in reader.texts(f"#edges-{name} .id")]
        assert own[listed].tolist() == own.nlargest(6).tolist()
    frames = pd.Series([(path == 1).sum() for path in som.map_.encode(sequences).paths])
    visitors = frames[frames > 0].sort_values(ascending=False, kind="stable")
    assert numbers(reader.all_ids()) == visitors.index.tolist()


def test_a_picked_sequence_shows_its_path(read, walks):
    som, sequences = walks
    reader = read(som, sequences)
    reader.click("#records li:nth-child(8) .row")
    path = som.map_.encode(sequences).paths[7]
    stays = [(*text.split("×"), 1)[:2] for text in reader.texts("#path li button")]
    assert np.repeat(*np.array(stays, int).T).tolist() == path.tolist()
    assert reader.drawn_edges() == {(a, b) for a, b in np.c_[path[:-1], path[1:]] if a != b}


def test_one_long_log_is_drawn_with_each_step_once(read):
    log = np.tile([0.0, 1.0, 2.0], 50_000)[:, None]
    reader = read(gs.Map.from_prototypes(log[:3]).rewire("time", [log]), [log])
    reader.click("#records .row")
    assert reader.texts("#panel dd")[0] == "150,000"
    assert len(reader.drawn("lines")) == 3


def test_users_text_stays_text(read):
    odd = "a\x1e\x1d\x1fb\n$$x$$ {{7*7}} @{tip} 日本"
    table = pd.DataFrame({MARKUP: [0.0, 1.0], "id": [MARKUP, odd], "kind": MARKUP})
    table[f"{MARKUP}2"] = MARKUP
    data = gs.read_vectors(table, [MARKUP], label="kind", id="id")
    reader = read(gs.SOM((2,), sigma=0.1).fit(data), data, name=MARKUP)
    assert reader.texts("h1") == [reader.page.title()] == [MARKUP]
    assert reader.texts("#legend .name") == reader.texts(".plane .name") == [MARKUP]
    assert set(reader.texts("#records .id")) == {MARKUP, odd}
    reader.click_node(0)
    assert reader.texts("#prototype li > :first-child") == [MARKUP]
    assert reader.tip(0) == f"Node 0 · Label: {MARKUP}"
    reader.search(MARKUP)
    reader.click("#records .row")
    assert reader.texts("#panel h2, #panel dd")[:3] == [MARKUP] * 3
    assert reader.page.locator("img").count() == 0


def test_a_median_map_shows_its_items_without_the_users_metric(read):
    words = ["a", "bb", "ccc", "dddddddd", "eeeeeeeee", "ffffffffff"]
    median = gs.MedianSOM((2,), metric=lambda a, b: abs(len(a) - len(b))).fit(words)
    reader = read(median, words)
    reader.click_node(1)
    assert reader.texts("#prototype code") == [median.map_.prototypes[1]]
    assert sorted(numbers(reader.all_ids())) == np.flatnonzero(median.labels_ == 1).tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": (1,)},
        {"shape": (3, 2, 2, 2)},
        {"shape": (4, 4), "wrap": True},
        {"lattice": nx.petersen_graph()},
    ],
    ids=["one node", "4-D", "torus", "graph"],
)
def test_a_map_saved_without_data_on_any_lattice(read, walks, settings):
    som = gs.TimeSOM(epochs=2, **settings).fit(walks[1])
    reader = read(som)
    assert reader.texts(".findings strong")[0] == f"{som.history_[-1]:.3g}"
    reader.click_node(len(som.map_) - 1)
    shown = numbers(reader.texts("#prototype li > :last-child"))
    # The page keeps five digits of a column's range, so a value near 0 has fewer than three.
    assert shown == pytest.approx(som.map_.prototypes[-1], rel=0.005, abs=1e-4)
    reader.search("node:0")
    assert reader.texts("#panel h2") == ["Node 0"]


@pytest.mark.parametrize(
    ("settings", "words", "node", "apart"),
    [
        ({"shape": (4, 5), "wrap": True}, "top row joins .* left side joins", 0, [4, 15]),
        ({"shape": (4, 5), "wrap": (False, True)}, "^The left side joins", 19, [15]),
        ({"shape": (4, 4, 3)}, "slices before and after", 1, [0, 2]),
    ],
)
def test_it_says_how_a_lattice_joins_and_marks_the_neighbours_there(
    read, plants, settings, words, node, apart
):
    reader = read(gs.SOM(epochs=1, **settings).fit(plants[1]), values=False)
    assert re.search(words, reader.texts("#joins")[0].strip())
    reader.click_node(node)
    assert sorted(reader.drawn("dashed")) == numbers(reader.texts("#panel dd .chip")) == apart


def test_a_classifiers_maps_stand_side_by_side(read, walks):
    classifier = gs.PathClassifier().fit(walks[1], ["yes", "no"] * 6)
    reader = read(classifier, walks[1])
    assert {"no", "yes"} <= set(reader.marks())
    reader.click_node(len(classifier.maps_[0]))
    shown = numbers(reader.texts("#prototype li > :last-child"))
    assert shown[:2] == pytest.approx(classifier.maps_[1].prototypes[0, :2], rel=0.005)


@pytest.mark.parametrize(
    "kind",
    [
        "median of sequences",
        "relational",
        "som classifier",
        "som with layers",
        "templates on a map",
        "symbols",
    ],
)
def test_other_kinds_of_model_show_their_data(read, kind):
    model, data = fitted(kind)
    reader = read(model, data)
    assert reader.texts("#records .id")
    assert set(reader.texts("#records .id")) <= set(data.ids)
    reader.click_node(0)
    assert reader.texts("#prototype h3")[0] in ("Typical values", "Median item", "Nearest item")


def test_what_a_page_leaves_out_is_said(read, plants, monkeypatch):
    monkeypatch.setattr(records, "MOST_RECORDS", 100)
    monkeypatch.setattr(layers, "MOST_PROTOTYPE_CELLS", 12)
    monkeypatch.setattr(page, "MOST_EDGES", 10)
    reader = read(plants[0].map_.rewire("complete"), plants[1])
    assert "lists 100 of 300 items" in reader.texts("#records")[0]
    [about] = reader.texts("footer dl")
    assert re.search(
        r"66 .* both ways.* holds the strongest \d\d\b.* holds the 1 that vary", about, re.S
    )
    reader.search("plant")
    assert reader.texts("#panel h2") == ["100 items found"]


def test_a_spanning_tree_is_drawn_whole(read, plants):
    som = gs.SOM((4, 3), topology="minimum-spanning-tree").fit(plants[1])
    reader = read(som)
    edges = gs.analysis.edges(som).query("source < target")
    assert reader.drawn_edges() == set(zip(edges.source, edges.target, strict=True))
    assert reader.texts("#edge-status")[0].startswith("11 of 11,")


def test_borders_stay_under_a_measurement_and_the_picture_stands_by_itself(read, plants):
    reader = read(*plants[:2])
    borders = reader.drawn("borders")
    reader.colour_by("width")
    assert reader.drawn("borders") == borders != []
    assert set(reader.marks()) == {"short", "tall"}
    with reader.recording_text() as written:
        pixels = np.asarray(Image.open(reader.download("#save-map")).convert("RGB"), int)
    assert {"map", "width", "tall", *reader.texts(".ends span")} < set(written)
    for part in (pixels[:, :-600], pixels[:, -600:]):  # The map, and the scale.
        for end in (0.0, 1.0):
            assert (np.abs(part - colormaps["viridis"](end, bytes=True)[:3]).max(axis=2) < 4).any()


def test_what_stands_out_is_on_the_first_screen(read):
    rng = np.random.default_rng(0)
    kinds = np.repeat(["a", "b", "c"], 60)
    table = pd.DataFrame(rng.normal(size=(180, 3)), columns=["noise", "weak", "strong"])
    table += np.repeat([0, 1, 2], 60)[:, None] * [0, 1, 20]
    kinds[[3, 70]] = "c", "a"
    som = gs.SOM((6, 2), n_clusters=3).fit(table)
    reader = read(som, table, y=kinds)
    between = table.groupby(kinds).transform("mean").var() / table.var()
    assert reader.texts("#separating .link:not(.more)") == ["strong", "weak", "noise"]
    shown = numbers(text[:-1] for text in reader.texts("#separating .figure"))
    assert shown == pytest.approx(100 * between[::-1], rel=0.05, abs=0.05)
    assert sorted(reader.texts("#misplaced .id")) == ["3", "70"]
    assert reader.texts(".plane .name") == ["strong", "weak", "noise"]
    reader.click(".planes li:nth-child(2) .plane")
    assert reader.texts("#legend h3") == ["weak"]
    # The store has only the prototypes, which would overstate every share.
    assert read(som, table).texts("#separating") == []


def test_items_that_disagree_with_their_node_are_apart_from_those_of_a_lone_node(read):
    on_nodes = ["aaaaaaab", "c", "aaaaaa", "ab", "bbbbbbbbbba", "bbbbaa", "cccccc"]
    table = pd.DataFrame([(at, k) for at, own in enumerate(on_nodes) for k in own], None, [*"xy"])
    reader = read(gs.Map.from_prototypes(np.arange(7.0)[:, None]), table[["x"]], y=table.y)
    assert reader.texts("#isolated .row .quiet") == [
        "c, but 13 of the 15 on and around its node are a"
    ]
    reader.click("#misplaced > .link:not(.more)")
    commonest = table.groupby("x").y.transform(lambda own: own.mode()[0])
    assert sorted(numbers(reader.all_ids())) == np.flatnonzero(table.y != commonest).tolist()
    assert reader.texts("#records .row .quiet") == [
        "a, but 10 of the 11 on its node are b",
        "b, but 7 of the 8 on its node are a",
        *["a, but 4 of the 6 on its node are b"] * 2,
        "b, but 1 of the 2 on its node are a",
    ]


def test_a_figure_is_saved_as_svg_with_its_search_and_with_text_as_text(read, plants):
    som, data, table = plants
    reader = read(som, data, y=table.kind + "\x01", title=MARKUP)
    reader.search("site:south")
    path, fills = reader.download("#save-map-svg"), reader.drawn("fills")
    assert path.name == "script-img-src-x-onerror-alert-1-map-Label-search-site-south.svg"
    svg = ElementTree.parse(path)
    texts = [each.text for each in svg.iterfind(".//{*}text")]
    assert texts[0] == MARKUP
    assert f"Selected: {(table.site == 'South').sum()} items where site is “south”." in texts
    assert {"tall\ufffd", str((table.kind == "tall").sum())} < set(texts)
    painted = [each.get("fill") for each in svg.iterfind(".//{*}path")]
    assert [fill for fill in painted if fill not in (None, "none")][: len(fills)] == fills
    assert svg.find(".//{*}image") is svg.find(".//{*}img") is None


def test_it_opens_on_the_clusters_and_warns_of_a_column_that_decides_alone(read, plants):
    table = plants[2][["height", "width"]].set_axis([MARKUP, "error"], axis=1)
    som = gs.SOM((4, 3), n_clusters=3).fit(table)
    reader, clusters = read(som, table, values=True), som.clusters_[som.labels_]
    assert reader.texts("#imbalance")[0].startswith(f"The column “{MARKUP}” has >99% of the")
    assert reader.texts("#layer :checked") == ["Cluster"]
    drawn = gs.plot.clusters(som, ax=Figure().subplots()).collections[1].get_facecolors()
    assert reader.cell_colours() == pytest.approx(255 * drawn[:, :3])
    between = table.groupby(clusters).transform("mean").var() / table.var()
    shown = numbers(text[:-1] for text in reader.texts("#separating .figure"))
    assert shown == pytest.approx(100 * between, rel=0.05, abs=0.05)
    reader.click("#legend li:nth-child(2) .entry")
    rows = pd.read_csv(reader.download("#download-rows"))
    assert list(rows) == ["id", "node", "cluster", "error", MARKUP, "data_error"]
    assert (set(rows.cluster), set(rows.id)) == ({1}, set(np.flatnonzero(clusters == 1)))


def test_a_field_is_shown_as_patterns_and_its_cells_by_their_coordinates(read, weather):
    som, field = weather
    reader = read(som, field)
    assert "field of wind on 3 lat × 4 lon, with 1 masked" in reader.texts("#about")[0]
    assert "weighted by area" in reader.texts("footer dd")
    assert reader.texts("#layer optgroup[label=Columns] option")[0] == "lat 10, lon 5"
    assert "lon 0 to 15 from left to right, and lat 10 to 70" in reader.texts("#legend p")[0]
    width, height = reader.page.evaluate(f"{DRAWING}.camera.units")
    north_east = [np.add(reader.pixel(node), (0.35 * width, -0.3 * height)) for node in range(6)]
    on_the_map = reader.colours_at(*north_east)
    reader.page.mouse.move(*north_east[2])
    assert reader.texts("#map-tip")[0].endswith(" at lat 70, lon 15")
    reader.click_node(2)
    assert reader.texts(".field span") == ["10", "lat", "70", "0", "lon", "15"]
    pixels = reader.page.locator("#prototype canvas").evaluate(
        "canvas => [...canvas.getContext('2d').getImageData(0, 0, 4, 3).data]"
    )
    patterns = som.map_.to_xarray()
    north_up = patterns[2].sortby("lat", ascending=False) / abs(patterns).max()
    wanted = colour_map(colours.SIGNED, colours.OTHER)((north_up + 1) / 2)
    assert np.reshape(pixels, (3, 4, 4)) == pytest.approx(255 * wanted, abs=4)
    corners = patterns.sel(lat=70, lon=15) / abs(patterns).max()
    wanted = colour_map(colours.SIGNED, colours.OTHER)((corners + 1) / 2)
    assert on_the_map == pytest.approx(255 * wanted[:, :3], abs=4)


def test_a_small_report_is_a_small_file(plants):
    assert len(gs.plot.report(*plants[:2]).html.encode()) < 200_000


def test_zooming_out_again_leaves_no_trace(read, plants):
    reader = read(plants[0])
    before = reader.page.locator("#map").screenshot()
    for tool in ("#zoom-in", "#zoom-in", "#zoom-all"):
        reader.click(tool)
    assert reader.page.locator("#map").screenshot() == before


def test_the_report_loads_no_matplotlib_or_igraph_of_its_own():
    views = Path(gs.views.__file__).parent
    sources = [each for each in views.rglob("*.py") if each.parent.name != "plot"]
    assert len(sources) > 10
    slow = re.compile(r"^(from|import) (matplotlib|igraph|graphsom\.views\.plot)", re.M)
    assert [each.name for each in sources if slow.search(each.read_text("utf-8"))] == []


def test_a_notebook_shows_the_page_in_a_frame_of_its_own(readers, plants, tmp_path):
    som, data, table = plants
    cell = gs.plot.report(som, data, title=MARKUP)._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{cell}", "utf-8")
    page = readers["laptop"].page
    page.goto((tmp_path / "notebook.html").as_uri())
    frame, steps = page.frame_locator("iframe"), page.evaluate("history.length")
    frame.locator("#legend .entry").first.click()
    frame.locator("#records .row").first.click()
    frame.locator("#panel h2", has_text="plant").wait_for()
    frame.locator(".back").click()
    frame.locator("#panel h2", has_text="Label: short").wait_for()
    with page.expect_download() as started:
        frame.locator("#download-rows").click()
    assert len(pd.read_csv(started.value.path())) == (table.kind == "short").sum()
    assert frame.locator("h1").text_content() == MARKUP
    assert (page.evaluate("history.length"), page.locator("img").count()) == (steps, 0)
