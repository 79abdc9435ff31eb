"""``graphsom demo``: the first experiment of Somervuo's paper, from data to report."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from graphsom.cli.app import app, example
from graphsom.cli.options import Format
from graphsom.cli.output import print_table, remark
from graphsom_storage import MissingEngineError

_QUERY = """MATCH (a:Node {map: 'demo'})-[e:LINK]->(b:Node) WHERE a.id <> b.id
RETURN a.id, b.id, e.count ORDER BY e.count DESC, a.id, b.id LIMIT 5"""
_EDGES = {"lattice": "Lattice", "neural-gas": "Neural gas", "time": "Time topology"}
_SECTORS = ("NE", "NW", "SW", "SE")


@app.command(epilog=example("graphsom demo --out my-demo"))
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for all that it writes.")] = Path(
        "graphsom-demo"
    ),
) -> None:
    """Train, store, query and draw a map of made-up trajectories."""
    import graphsom as gs

    remark("Training on trajectories that run from the origin to the unit circle")
    rays = gs.read_sequences(_radial_trajectories(), "ray", "step", label="heading")
    # A narrow last neighbourhood lets the prototypes settle on the rays.
    settings: dict[str, Any] = {"epochs": 60, "time_epochs": 0, "schedule": "exponential"}
    line = gs.TimeSOM((100,), sigma=(30, 0.3), **settings).fit(rays)
    sheet = gs.TimeSOM((10, 10), sigma=(4, 0.3), **settings).fit(rays)

    out.mkdir(parents=True, exist_ok=True)
    with gs.open_store(out / "maps") as store:
        store.save("demo", sheet, data=rays, replace=True)
        remark(f"Saved as 'demo' in {out / 'maps'}")
        try:
            busiest = store.query(_QUERY)
        except MissingEngineError as error:
            remark(f"Skipped the query. {error}")
        else:
            remark(f"Its busiest edges:\n{_QUERY}")
            print_table(busiest, Format.table)
        _draw([line.map_, sheet.map_], rays, out / "edges.png")
        remark(f"Drew the three kinds of edges in {out / 'edges.png'}")
        gs.write_report(store, "demo", out / "report.html")
    remark(f"Open {out / 'report.html'} in a browser to explore the map")


def _radial_trajectories(n_rays: int = 16, takes: int = 10, n_steps: int = 24) -> Any:
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    ray, step = np.divmod(np.arange(n_rays * takes * n_steps), n_steps)
    turns = (ray % n_rays + 0.5) / n_rays
    radius = (step + rng.random(len(step))) / n_steps
    points = radius * np.exp(2j * np.pi * (turns + rng.normal(0, 0.001, len(step))))
    heading = np.take(_SECTORS, (4 * turns).astype(int))
    return pd.DataFrame(
        {"ray": ray, "step": step, "heading": heading, "x": points.real, "y": points.imag}
    )


def _draw(maps: list[Any], rays: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    import graphsom as gs
    from graphsom.atomic import whole_file
    from graphsom.views import colours

    figure = Figure(figsize=(12, 6.6), layout="constrained")
    grid = figure.add_gridspec(len(maps), 1 + len(_EDGES))
    ax = figure.add_subplot(grid[:, 0], title="The data: rays, travelled outwards")
    for ray in rays:
        ax.plot(*ray.T, color=colours.DATA, alpha=0.3, linewidth=0.8)
    for row, som in enumerate(maps):
        for column, (topology, title) in enumerate(_EDGES.items(), 1):
            ax = figure.add_subplot(grid[row, column])
            gs.plot.edges(som.rewire(topology, rays), "data", by="count", colour_bar=False, ax=ax)
            ax.set_title(f"{title}, {len(som.lattice.shape)}-D map")
    for ax in figure.axes:
        ax.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal")
        ax.set_axis_off()
    with whole_file(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
