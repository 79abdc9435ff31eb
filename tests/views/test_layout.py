from itertools import combinations

import matplotlib
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import Grid
from graphsom.views import colours
from graphsom.views.layout import lay_out
from graphsom.views.regions import Regions

shapes = st.lists(st.integers(1, 4), min_size=1, max_size=5) | st.tuples(st.integers(1, 300))
planes = st.tuples(st.integers(2, 7), st.integers(2, 7))
kinds = st.sampled_from(["square", "hexagonal"])


def touching(layout):
    nodes, sides = np.nonzero(layout.across >= 0)
    return {(a, b) for a, b in zip(nodes, layout.across[nodes, sides], strict=True) if a < b}


def neighbours(lattice):
    return set(zip(*lattice.pairs_within(1), strict=True))


@given(shapes, st.booleans())
def test_cells_never_overlap_and_touch_only_their_neighbours(shape, wrap):
    lattice = Grid(shape, wrap=wrap)
    layout = lay_out(lattice)
    assert layout.centres.shape == (len(lattice), 2)
    assert pdist(layout.centres).min(initial=1) > 1 - 1e-9
    assert touching(layout) <= neighbours(lattice)


@given(planes, kinds)
def test_on_a_plane_all_neighbours_touch(shape, kind):
    assert touching(lay_out(Grid(shape, kind))) == neighbours(Grid(shape, kind))


def test_a_slice_is_named_by_its_index():
    layout = lay_out(Grid((5, 2, 4, 3)))
    nodes = np.arange(120).reshape(5, 2, 4, 3)
    [caption] = [each for each in layout.captions if each.text == "[:, 1, :, 2]"]
    cells = layout.centres[nodes[:, 1, :, 2]]
    assert cells[..., 0].mean() == pytest.approx(caption.centre[0])
    assert 0 < cells[0, 0, 1] - caption.centre[1] < 1.5
    assert np.allclose(np.diff(cells, axis=0), (0, 1))


@pytest.mark.parametrize("kind", ["square", "hexagonal"])
def test_lines_take_the_short_way_round_a_torus(kind):
    lattice = Grid((6, 5), kind, wrap=True)
    sources, targets = np.divmod(np.arange(900), 30)
    lines, pairs = lay_out(lattice).ways(sources, targets)
    lengths = np.hypot(*(lines[:, 1] - lines[:, 0]).T)
    assert lengths == pytest.approx(lattice.between(sources, targets)[pairs])
    assert np.bincount(pairs)[[1, 4]].tolist() == [1, 2]


def test_a_graph_keeps_its_own_edges_as_threads():
    tree = nx.balanced_tree(2, 3)
    layout = lay_out(GraphLattice(15, np.array(tree.edges)))
    assert set(map(tuple, layout.threads)) == set(tree.edges)


@given(planes, kinds, st.integers(0, 99))
def test_each_region_has_one_spot_and_no_two_overlap(shape, kind, seed):
    lattice = Grid(shape, kind)
    layout, groups = lay_out(lattice), np.random.default_rng(seed).integers(2, size=len(lattice))
    alike = nx.empty_graph(len(lattice))
    alike.add_edges_from((a, b) for a, b in neighbours(lattice) if groups[a] == groups[b])
    regions = Regions.of(groups)
    spots = regions.spots(layout)
    for region in nx.connected_components(alike):
        assert sum(node in region for node, _ in spots) == 1
    for (first, room), (second, other_room) in combinations(spots, 2):
        apart = np.hypot(*(layout.centres[first] - layout.centres[second]))
        assert apart >= (room + other_room) / 2 - 1e-5
    assert len(regions.borders(layout)) == len(neighbours(lattice)) - len(alike.edges)


def test_of_43_groups_no_two_look_alike():
    regions = Regions.of([None, *(f"family {n}" for n in range(43)), "family 39"])
    assert regions.groups[0][:2] == ("family 39", "1")
    assert regions.fills()[0] == colours.EMPTY
    assert pdist(to_rgba_array(regions.fills()[:-1])).min() > 0.1


def test_of_hundreds_of_groups_the_rarest_share_a_grey_that_no_other_has():
    regions = Regions.of(range(300))
    assert regions.groups[-1].name == "44 more"
    fills = regions.fills().tolist()
    assert (fills.count(colours.OTHER), len(set(fills))) == (44, 257)


def test_the_colours_are_viridis_and_petroffs():
    viridis = matplotlib.colormaps["viridis"](range(256))
    assert to_rgba_array(colours.ramp(colours.VALUES)) == pytest.approx(viridis, abs=0.025)
    petroff = to_rgba_array(matplotlib.color_sequences["petroff10"])
    assert to_rgba_array(colours.of_groups(10)) == pytest.approx(petroff, abs=0.002)


@pytest.mark.parametrize("stops", [colours.VALUES, colours.EDGES, colours.TIME])
def test_a_ramp_can_be_read_by_lightness_alone(stops):
    luminance = to_rgba_array(colours.ramp(stops, 32))[:, :3] ** 2.2 @ (0.2126, 0.7152, 0.0722)
    assert len(set(np.sign(np.diff(luminance)))) == 1
