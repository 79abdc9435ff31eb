"""Picking things in the report, taking them out, and finding the way back."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphsom as gs
from graphsom.io.writing import write_delimited
from graphsom.views import colours
from tests.browser import DRAWING, LAPTOP, numbers

_CELL_WIDTH = f"{DRAWING}.camera.unit"


def test_search_goes_by_field_and_whole_value_and_words_narrow_it(read):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=120),
            "class": rng.choice(["1", "2", "12", "20"], 120),
            "family": "Enterobacteriaceae",
            "genus": rng.choice(["Enterobacter", "Escherichia", "Candidatus Moranella"], 120),
        }
    )
    data = gs.read_vectors(table, "x", label="class")
    reader = read(gs.SOM((3,)).fit(data), data)
    is_two, is_genus = table["class"] == "2", table.genus == "Enterobacter"
    for query, found in {
        "ENTEROBACTER": is_genus,
        "genus: enterobacter": is_genus,
        "class 2": is_two,
        "label:2 enterobacter": is_two & is_genus,
        "id:2": table.index == 2,
        "candidatus moranella": table.genus == "Candidatus Moranella",
        '2 genus:"Candidatus Moranella"': is_two & (table.genus == "Candidatus Moranella"),
        "genus:e*a": table.genus == "Escherichia",
        "cheri": table.genus == "Escherichia",
        "genus:Entero": table.index < 0,
        ".*": table.index < 0,
        "2": is_two,
    }.items():
        reader.search(query)
        assert reader.texts("#panel h2")[0].startswith(f"{found.sum()} item"), query
        assert numbers(reader.texts("#records .id")) == np.flatnonzero(found)[:30].tolist(), query
    assert reader.texts("#reading .chip") == ["id is 2", "contains 2"]
    reader.click("#reading .chip")
    assert (reader.all_ids(), reader.page.input_value("#search")) == (["2"], "id:2")


@pytest.mark.parametrize("values", [False, True])
def test_a_selection_is_downloaded_and_set_against_the_rest(read, plants, values):
    som, data, table = plants
    reader = read(som, data, values=values)
    columns = ["height", "width"]
    seen = (
        table[columns] if values else pd.DataFrame(som.map_.prototypes[table.node], None, columns)
    )

    def check(chosen):
        rows = pd.read_csv(reader.download("#download-rows")).set_index("id")
        expected = table[chosen].set_index("id")
        assert sorted(rows.index) == sorted(expected.index)
        exact = ["kind", "site", "node", "mass", *columns * values]
        pd.testing.assert_frame_equal(rows.loc[expected.index, exact], expected[exact], rtol=1e-15)
        assert ("width" in rows) == values
        means = pd.DataFrame([seen[chosen].mean(), seen[~chosen].mean()])
        order = (means.diff().iloc[1] / seen.std()).abs().sort_values(ascending=False).index
        assert reader.texts("#contrast li .link") == order.tolist()
        shown = numbers(reader.texts("#contrast li .figure"))
        assert shown == pytest.approx(means[order].T.to_numpy().ravel(), rel=0.01, abs=0.01)

    (x0, y0), (x1, y1) = reader.pixel(0), reader.pixel(4)
    reader.drag((x0 - 5, y0 - 5), (x1 + 5, y1 + 5))
    check(table.node.isin([0, 1, 3, 4]))
    reader.page.keyboard.down("Shift")
    for node, title in ((11, "5 nodes"), (0, "4 nodes")):
        reader.page.mouse.click(*reader.pixel(node))
        reader.page.wait_for_selector(f"#panel h2:text-is('{title}')")
    reader.page.keyboard.up("Shift")
    check(table.node.isin([1, 3, 4, 11]))
    reader.click("#legend .entry[title=tall]")
    check(table.kind == "tall")


def test_shift_adds_to_what_the_legend_or_a_search_selected(read, plants):
    som, data, table = plants
    reader, names = read(som, data), set()

    def shift_click(node):
        reader.page.keyboard.down("Shift")
        reader.tap(reader.pixel(node))
        reader.page.keyboard.up("Shift")

    def check(chosen):
        names.add((path := reader.download("#download-rows")).name)
        assert sorted(pd.read_csv(path).id) == sorted(table.id[chosen])

    assert numbers(reader.texts("#legend .size")) == table.groupby("kind").size().tolist()
    is_tall, is_south = table.kind == "tall", table.site == "South"
    node = table.node[~is_tall & ~is_south].mode()[0]
    reader.click("#legend .entry[title=tall]")
    shift_click(node)
    check(is_tall | (table.node == node))
    reader.search("south")
    shift_click(node)
    reader.click("#legend .entry[title=tall]", "Shift")
    check(is_south | is_tall | (table.node == node))
    shift_click(node)
    check(is_south | is_tall)
    assert len(names) == 3


def test_nodes_and_clusters_are_found_by_number_and_by_name(read, plants):
    _, data, table = plants
    odd = '=odd, "one"'
    numbered = gs.SOM((4, 3), scale=True, n_clusters=3).fit(data).map_
    nodes = numbered.assign(data).node.to_numpy()
    clusters = numbered.clusters[nodes]
    reader = read(numbered.with_clusters({1: odd}), data, values=False)
    for query, found in {
        "node:11": nodes == 11,
        "cluster:2": clusters == 2,
        "cluster 0 site:south": (clusters == 0) & (table.site == "South"),
        odd: clusters == 1,
    }.items():
        reader.search(query)
        rows = pd.read_csv(reader.download("#download-rows"))
        assert sorted(rows.id) == sorted(table.id[found]), query
    assert set(rows.cluster) == {f"'{odd}"}
    assert reader.drawn("outlined") == np.flatnonzero(numbered.clusters == 1).tolist()
    reader.colour_by("Cluster")
    assert reader.texts("#legend .name") == [odd, "0", "2"]
    assert numbers(reader.texts("#legend .size")) == np.bincount(clusters)[[1, 0, 2]].tolist()


def test_text_stays_text_in_the_file_and_on_the_clipboard(read):
    texts = ["=1+1", " +cmd", "-x", "@a", "\tb", 'say "a,b"\nc', "日本"]
    table = pd.DataFrame({"id": texts, "=note": texts, "debt": -np.arange(1, 8), "x": 0.0})
    reader = read(gs.Map.from_prototypes([[0.0]]), gs.read_vectors(table, "x", id="id"))
    reader.click_node(0)
    table = table.rename(columns={"=note": "meta_=note"}).drop(columns="x")
    write_delimited([pa.Table.from_pandas(table)], expected := io.BytesIO())
    expected = pd.read_csv(io.BytesIO(expected.getvalue()))
    assert expected.id[0] == "'=1+1"
    rows = pd.read_csv(reader.download("#download-rows"))
    pd.testing.assert_frame_equal(rows[expected.columns], expected)

    reader.page.context.grant_permissions(["clipboard-read"])
    reader.click("#copy-ids")
    copied = io.StringIO(reader.page.evaluate("navigator.clipboard.readText()"))
    assert pd.read_csv(copied, sep="\t", header=None)[0].tolist() == expected.id.tolist()


def steps_of(path):
    return {(a, b) for a, b in np.c_[path[:-1], path[1:]].tolist() if a != b}


def test_back_retraces_each_step_and_a_reload_keeps_the_view(read, walks):
    som, sequences = walks
    reader, path = read(som, sequences), som.map_.encode(sequences).paths[7]

    def view():
        is_drawn = steps_of(path) <= reader.drawn_edges() and "Path" in reader.texts("#legend h3")
        return reader.texts("#panel h2"), reader.page.input_value("#search"), is_drawn

    reader.page.locator("#search").press_sequentially("id:7", delay=170)
    reader.settle()
    reader.click("#records .row")
    reader.click_node(path[0])
    reader.page.fill("#edge-share", "5")
    reader.colour_by("Hits")
    reader.click("#zoom-in")
    width = reader.page.evaluate(_CELL_WIDTH)
    assert view() == ([f"Node {path[0]}"], "id:7", True)

    reader.page.reload()
    reader.settle()
    assert view() == ([f"Node {path[0]}"], "id:7", True)
    assert reader.page.evaluate(_CELL_WIDTH) == pytest.approx(width)
    assert reader.texts("#layer :checked") == ["Hits"]
    reader.click(".back")
    assert view() == (["7"], "id:7", True)
    reader.click(".back")
    assert view() == (["1 sequence found"], "id:7", False)
    reader.page.go_back()
    reader.page.wait_for_selector("#panel h2", state="detached")
    assert view() == ([], "", False)


def test_kept_paths_stay_in_their_own_colours(read, walks):
    som, sequences = walks
    reader, paths = read(som, sequences), som.map_.encode(sequences).paths
    reader.click("#records li:nth-child(2) .keep")
    reader.click("#records li:nth-child(5) .row")
    reader.click(".actions .keep")
    reader.click(".back")
    reader.click_node(5)
    drawn = [reader.drawn_edges(colour) for colour in colours.PATHS[:2]]
    assert drawn == [steps_of(paths[1]), steps_of(paths[4])]
    reader.click("#legend .link")
    assert [reader.drawn_edges(colour) for colour in colours.PATHS[:2]] == [set(), drawn[1]]


def test_the_keyboard_does_it_all_and_keeps_its_place(read, plants):
    som, data, table = plants
    reader = read(som, data)
    focused = reader.page.locator(":focus-visible")

    def tab_to(selector):
        for _ in range(40):
            if reader.page.locator(f"{selector}:focus").count():
                return
            reader.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    reader.press("Tab")
    assert focused.get_attribute("id") == "search"
    tab_to("#map")
    assert reader.drawn("cursor") == 0
    reader.press("ArrowRight", "ArrowRight", "Enter")
    assert (reader.texts("#panel h2"), focused.get_attribute("id")) == (["Node 2"], "map")
    reader.press("ArrowLeft", "Shift+Enter")
    assert set(reader.all_ids()) == set(table.id[table.node.isin([1, 2])])
    reader.page.focus("#map")
    tab_to("#legend .entry")
    reader.press("Enter")
    assert (reader.texts("#panel h2"), focused.get_attribute("title")) == (
        ["Label: short"],
        "short",
    )
    reader.press("ArrowDown")
    assert focused.get_attribute("title") == "tall"
    reader.press("ArrowUp", "Tab")
    assert reader.page.locator("#legend :focus").count() == 0
    reader.press("/", "Enter")
    assert (focused.get_attribute("id"), reader.page.input_value("#search")) == ("panel", "")
    tab_to("#records .row")
    reader.press("Enter")
    assert focused.text_content() == table.id[table.kind == "short"].iloc[0]
    reader.press("Escape")
    assert (reader.texts("#panel h2"), focused.get_attribute("id")) == ([], "panel")


def test_on_a_phone_the_details_come_into_view_below_the_node(read, plants):
    reader = read(*plants[:2], device="phone")
    reader.click_node(10)
    heading = reader.page.locator("#panel h2").bounding_box()
    assert 0 < reader.pixel(10)[1] < heading["y"] < reader.page.viewport_size["height"] - 200


def test_the_view_follows_a_pick_and_keeps_its_shape(read):
    grid = np.moveaxis(np.indices((12, 12), float), 0, -1)
    reader = read(gs.Map.from_prototypes(grid), grid.reshape(-1, 2))
    for _ in range(4):
        reader.click("#zoom-in")
    reader.click("#drag-move")
    x, y = reader.pixel(65)
    reader.drag((x, y), (x + 40, y + 30))
    assert reader.pixel(65) == pytest.approx([x + 40, y + 30], abs=1)

    def is_in_view(node):
        (x, y), box = reader.pixel(node), reader.page.locator("#map").bounding_box()
        return 0 < x - box["x"] < box["width"] and 0 < y - box["y"] < box["height"]

    assert not is_in_view(0)
    reader.click("#records .row")
    assert is_in_view(0)
    assert reader.drawn("outlined") == [0]
    reader.click("#zoom-all")
    for _ in range(4):
        reader.click("#zoom-in")
    assert is_in_view(0)
    before = reader.page.evaluate(_CELL_WIDTH)
    reader.page.set_viewport_size({"width": 1150, "height": 1100})
    reader.page.wait_for_function(f"() => {_CELL_WIDTH} < {before - 1}")
    # A bitmap of another shape than its box would be stretched.
    canvas = reader.page.locator("#map-canvas")
    box, bitmap = canvas.bounding_box(), canvas.evaluate("own => [own.width, own.height]")
    assert bitmap == pytest.approx([box["width"], box["height"]], abs=1)
    reader.page.set_viewport_size(LAPTOP["viewport"])
