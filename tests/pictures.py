"""Makes the pictures in docs/images from synthetic data: ``python -m tests.pictures``."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import graphsom as gs
from tests.browser import Reader, chromium

IMAGES = Path(__file__).parents[1] / "docs" / "images"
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


def photograph_report(som, strokes, path):
    with gs.open_store(path.with_name("maps")) as store:
        store.save("gestures", som, data=strokes)
        gs.write_report(store, "gestures", path.with_suffix(".html"))
    with chromium() as browser:
        Reader(browser).open(path.with_suffix(".html")).page.screenshot(path=path)


def main(folder):
    subprocess.run([sys.executable, "-m", "graphsom", "demo", "--out", folder], check=True)
    strokes = gestures()
    som = gs.TimeSOM((12, 13), lattice="hexagonal", sigma=(5, 0.6), time_epochs=0).fit(strokes)
    draw_plots(som, strokes, folder / "plots.png")
    photograph_report(som, strokes, folder / "report.png")
    for picture in folder.glob("*.png"):
        image = Image.open(picture).convert("RGB")
        few_colours = image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=100)
        few_colours.save(IMAGES / picture.name, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
