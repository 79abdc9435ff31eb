"""Makes the pictures in docs/images from synthetic data: ``python -m tests.pictures``."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image

import graphsom as gs
from graphsom.views import colours
from tests.browser import Reader, chromium

IMAGES = Path(__file__).parents[1] / "docs" / "images"
EDGES = {"lattice": "Lattice", "neural-gas": "Neural gas", "time": "Time topology"}
GESTURES = {"circle": (1, 1), "eight": (1, 2), "knot": (2, 3)}


def gestures(takes=40, n_steps=60):
    """A pen draws three Lissajous figures, each on a part of the page of its own."""
    rng, tables = np.random.default_rng(0), []
    for place, (name, beats) in enumerate(GESTURES.items()):
        centre = 1.3 * np.exp(2j * np.pi * place / len(GESTURES))
        for take in range(takes):
            phase = np.linspace(0, 2 * np.pi, n_steps * max(beats)) + rng.uniform(0, 0.2)
            size = rng.normal(1, 0.07)
            pen = centre + size * (np.cos(beats[0] * phase) + 1j * np.sin(beats[1] * phase))
            x, y = rng.normal([pen.real, pen.imag], 0.04)
            columns = {"stroke": f"{name}-{take}", "gesture": name, "x": x, "y": y}
            tables.append(pd.DataFrame(columns).rename_axis("step").reset_index())
    return gs.read_sequences(pd.concat(tables), "stroke", "step", label="gesture")


def draw_plots(som, strokes, path):
    figure = Figure(figsize=(12.6, 6), layout="compressed")
    axes = iter(figure.subplots(2, 3).flat)
    gs.plot.u_matrix(som, ax=next(axes))
    gs.plot.labels(som, strokes, ax=next(axes))
    gs.plot.components(som, "x", ax=next(axes))
    gs.plot.edges(som, ax=next(axes))
    gs.plot.path(som, strokes[45], ax=next(axes))
    gs.plot.communities(som, ax=next(axes))
    figure.savefig(path, dpi=100)


def draw_nodes(path):
    """Cells of five kinds, and a wave of pressure that drifts."""
    rng, markers = np.random.default_rng(0), ["CD3", "CD4", "CD8", "CD19", "CD56", "CD14"]
    kinds = np.array([[1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0], *np.eye(6)[3:]])
    events = rng.normal(4 * rng.choice(kinds, 5000, p=[0.35, 0.25, 0.15, 0.1, 0.15]), 0.5)
    cells = pd.DataFrame(5 * np.sinh(events), columns=markers)
    som = gs.SOM((7, 7), arcsinh=5, n_clusters=5).fit(cells)
    grid = {"time": np.arange(500), "lat": np.arange(30, 75, 2), "lon": np.arange(-60, 30, 2)}
    phase, size = rng.uniform(0, (7, 20), (500, 2)).T[..., None, None]
    waves = size * np.sin(grid["lon"] / 15 - phase) * np.hanning(23)[:, None]
    weather = gs.SOM((3, 4)).fit(xr.DataArray(waves, grid, name="anomaly", attrs={"units": "hPa"}))

    figure = Figure(figsize=(13, 6.4), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(4, 3))
    above, below = right.subfigures(2, 1)
    gs.plot.stars(som, space="tree", ax=left.add_subplot())
    gs.plot.heat_map(som, data=cells, ax=above.add_subplot())
    gs.plot.patterns(weather, ax=below.add_subplot())
    figure.savefig(path, dpi=100)


def rays(n_rays=16, takes=10, n_steps=24):
    """The first experiment of Somervuo's paper: trajectories from the origin to the unit circle."""
    rng = np.random.default_rng(0)
    ray, step = np.divmod(np.arange(n_rays * takes * n_steps), n_steps)
    turns = (ray % n_rays + 0.5) / n_rays
    radius = (step + rng.random(len(step))) / n_steps
    points = radius * np.exp(2j * np.pi * (turns + rng.normal(0, 0.001, len(step))))
    return list(np.c_[points.real, points.imag].reshape(-1, n_steps, 2))


def map_of_rays(shape):
    """A narrow last neighbourhood lets the prototypes settle on the rays."""
    sigma = (30 if len(shape) == 1 else 4, 0.3)
    som = gs.TimeSOM(shape, sigma=sigma, epochs=60, time_epochs=0, schedule="exponential")
    return som.fit(rays()).map_


def draw_edges(path):
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    grid = figure.add_gridspec(2, 1 + len(EDGES))
    ax = figure.add_subplot(grid[:, 0], title="The data: rays, travelled outwards")
    for ray in rays():
        ax.plot(*ray.T, color=colours.DATA, alpha=0.3, linewidth=0.8)
    for row, som in enumerate(map(map_of_rays, [(100,), (10, 10)])):
        for column, (topology, title) in enumerate(EDGES.items(), 1):
            ax = figure.add_subplot(grid[row, column])
            gs.plot.edges(som.rewire(topology, rays()), "data", by="count", colour_bar=False, ax=ax)
            ax.set_title(f"{title}, {len(som.lattice.shape)}-D map")
    for ax in figure.axes:
        ax.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal")
        ax.set_axis_off()
    figure.savefig(path, dpi=110)


def draw_logs(demo, path):
    store, log = gs.open_store(demo / "maps"), demo / "today.csv"
    finder, detector = store.load("states"), store.load("faults")
    figure = Figure(figsize=(13, 5.6), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 4))
    above, below = right.subfigures(2, 1, height_ratios=(2, 3))
    gs.plot.timeline([finder, detector], log, ax=left.add_subplot())
    gs.plot.alarm(detector, log, ax=above.add_subplot())
    gs.plot.states(finder, ax=below.add_subplot())
    figure.savefig(path, dpi=100)


def _photograph_views(reader, path):
    """The page from its top to the end of the timeline."""
    bottom = reader.page.evaluate("scrollTo(0, 0), views.getBoundingClientRect().bottom")
    clip = {"x": 0, "y": 0, "width": 1280, "height": bottom + 8}
    reader.page.screenshot(path=path, full_page=True, clip=clip)


def photograph_reports(som, strokes, folder):
    gs.plot.report(som, strokes, title="gestures").save(folder / "gestures.html")
    with chromium() as browser:
        reader = Reader(browser, {"viewport": {"width": 1280, "height": 812}})
        reader.open(folder / "report.html").click("#alarms .row")
        reader.page.mouse.move(0, 0)
        _photograph_views(reader, folder / "demo.png")
        reader.open(folder / "gestures.html")
        for place in (1, 12):
            reader.click(f"#records li:nth-child({place}) .keep")
        reader.click("#legend .entry[title=eight]")
        reader.page.mouse.move(0, 0)
        _photograph_views(reader, folder / "report.png")


def main(folder):
    subprocess.run([sys.executable, "-m", "graphsom", "demo", "--out", folder], check=True)
    strokes = gestures()
    som = gs.TimeSOM((12, 13), lattice="hexagonal", sigma=(5, 0.6), time_epochs=0).fit(strokes)
    draw_edges(folder / "edges.png")
    draw_plots(som, strokes, folder / "plots.png")
    draw_nodes(folder / "nodes.png")
    draw_logs(folder, folder / "logs.png")
    photograph_reports(som, strokes, folder)
    for picture in folder.glob("*.png"):
        image = Image.open(picture).convert("RGB")
        few_colours = image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=100)
        few_colours.save(IMAGES / picture.name, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
