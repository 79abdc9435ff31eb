"""igraph has one random generator for the process, and it is the user's."""

import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import igraph
import numpy as np
import pytest

import graphsom as gs


class Wrapper:
    """NumPy's generator behind igraph's interface, as single-cell libraries set it."""

    def __init__(self, seed):
        self.source = np.random.RandomState(seed)
        self.random, self.gauss = self.source.random, self.source.normal

    def randint(self, low, high):
        return int(self.source.randint(low, high + 1, dtype=np.uint64))


def python_module(seed):
    random.seed(seed)
    return random


@pytest.fixture(autouse=True)
def default_generator():
    yield
    igraph.set_random_number_generator(random)


def use_a_map():
    som = gs.SOM(lattice=igraph.Graph.Ring(12), epochs=1).fit(np.arange(24.0).reshape(12, 2))
    found = gs.analysis.communities(som, random_state=3).community
    return SimpleNamespace(positions=som.map_.positions.tolist(), communities=found.tolist())


def in_a_thread():
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(use_a_map).result()


def draw():
    return igraph.Graph.Erdos_Renyi(30, m=20).get_edgelist()


@pytest.mark.parametrize("use", [use_a_map, in_a_thread])
@pytest.mark.parametrize("generator", [random.Random, Wrapper, python_module])
def test_the_users_random_graphs_and_our_results_do_not_depend_on_each_other(generator, use):
    ours = use_a_map()
    igraph.set_random_number_generator(generator(7))
    theirs = [draw(), draw(), draw()]

    igraph.set_random_number_generator(generator(7))
    for expected in theirs:
        assert use() == ours
        assert draw() == expected
