"""The mouse and fingers on the report's map, and what the screen then shows."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import graphsom as gs
from graphsom.views import colours

GRID = np.moveaxis(np.indices((6, 6), float), 0, -1)
SHEET = gs.Map.from_prototypes(GRID)


def cell_width(reader):
    return reader.pixel(15)[0] - reader.pixel(14)[0]


def test_the_tooltip_names_the_node_under_the_mouse(read):
    reader = read(SHEET)
    assert [reader.tip(node) for node in (0, 35)] == [f"Node {n} · Distance: 1" for n in (0, 35)]
    tip, whole = (reader.page.locator(name).bounding_box() for name in ("#map-tip", "#map"))
    assert tip["x"] + tip["width"] < whole["x"] + whole["width"]
    reader.page.mouse.move(0, 0)
    assert not reader.page.locator("#map-tip").is_visible()


def test_ctrl_and_the_wheel_zoom_about_the_mouse_and_a_reload_keeps_that(read):
    reader = read(SHEET)
    place, width = reader.pixel(14), cell_width(reader)
    reader.page.mouse.move(*place)
    reader.page.keyboard.down("Control")
    reader.page.mouse.wheel(0, -360)
    reader.page.keyboard.up("Control")
    reader.page.wait_for_function("() => history.state?.state.camera.zoom > 1")
    reader.page.reload()
    reader.settle()
    assert reader.pixel(14) == pytest.approx(place, abs=1.5)
    assert cell_width(reader) == pytest.approx(2 * width, rel=0.05)


def test_the_wheel_alone_scrolls_the_page(read):
    reader = read(SHEET)
    width = cell_width(reader)
    reader.page.mouse.move(*reader.pixel(14))
    reader.page.mouse.wheel(0, 100)
    reader.page.wait_for_function("() => scrollY > 0")
    assert cell_width(reader) == pytest.approx(width)


def test_the_area_that_is_being_selected_is_shown(read):
    reader = read(SHEET)
    first, last = np.add(reader.pixel(14), 9), np.subtract(reader.pixel(0), 9)
    reader.page.mouse.move(*first)
    reader.page.mouse.down()
    reader.page.mouse.move(*last, steps=2)
    area = reader.page.locator("#map-area")
    assert [*area.bounding_box().values()] == pytest.approx([*last, *(first - last)], abs=1.5)
    reader.page.mouse.up()
    reader.settle()
    assert (reader.texts("#panel h2"), area.is_visible()) == (["9 nodes"], False)


def test_an_edge_and_the_rim_of_a_picked_node_reach_the_screen(read):
    one_edge = SHEET.rewire(lambda context: ([14], [16], [5]))
    reader = read(one_edge)
    reader.click_node(14)
    reader.page.mouse.move(0, 0)
    width, [x, y] = cell_width(reader), reader.pixel(14)
    # The edge bends to its right, which is down, by a fifth of a cell.
    shown = reader.colours_at((x + width, y + 0.19 * width), (x, y - width / 2))
    wanted = [to_rgb(colour) for colour in (colours.EDGES_OUT, colours.INK)]
    assert shown == pytest.approx(255 * np.array(wanted), abs=60)


def test_on_a_phone_one_finger_scrolls_the_page_and_two_zoom_the_map(read):
    reader = read(SHEET, device="phone")
    width, [x, y] = cell_width(reader), reader.pixel(14)
    reader.touch(*([(x - gap, y), (x + gap, y)] for gap in range(30, 61, 10)))
    assert cell_width(reader) == pytest.approx(2 * width, rel=0.02)
    assert reader.pixel(14) == pytest.approx([x, y], abs=3)
    reader.touch(*([(x, y - rise)] for rise in range(0, 81, 20)))
    reader.page.wait_for_function("() => scrollY > 0")
    assert (reader.texts("#panel h2"), cell_width(reader)) == ([], pytest.approx(2 * width, 0.02))


def test_on_a_phone_a_finger_moves_or_selects_once_that_tool_is_chosen(read):
    reader = read(SHEET, device="phone")
    reader.click("#zoom-in")
    reader.click("#drag-move")
    x, y = reader.pixel(14)
    reader.touch(*([(x + step, y + step)] for step in (0, 20, 40)))
    assert reader.pixel(14) == pytest.approx([x + 40, y + 40], abs=1)
    reader.click("#drag-select")
    reader.touch([np.subtract(reader.pixel(7), 9).tolist()], [np.add(reader.pixel(14), 9).tolist()])
    assert reader.texts("#panel h2") == ["4 nodes"]
