"""Reading files.

From a path to checked data in memory, on one thread. The table has 100,000 rows of 16 columns,
written with all their digits and with four decimals. Arrow is timed on `pyarrow.csv.read_csv`,
which gives columns and checks nothing. The untidy table has a comment as its last line. The
matrix has 2,000 named items, and pandas is timed on `read_csv(index_col=0)`.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from benchmarks.measure import best_in_turns, ours, timed_once
from benchmarks.section import seconds, times

ORDER = 75
PEERS = ()


def timings(path, is_matrix, rounds):
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv

    import graphsom as gs

    pa.set_cpu_count(1)
    with suppress(pd.errors.OptionError):  # Before 3.1 it has one thread anyway.
        pd.set_option("mode.max_threads", 1)
    skipping = pyarrow.csv.ParseOptions(invalid_row_handler=lambda _: "skip")
    if is_matrix:
        calls = {
            "own": lambda: gs.read_dissimilarities(path),
            "peer": lambda: pd.read_csv(path, index_col=0),
        }
    else:
        options = {"parse_options": skipping} if "untidy" in path.name else {}
        calls = {
            "own": lambda: gs.read_vectors(path),
            "peer": lambda: pyarrow.csv.read_csv(path, **options),
        }
    found = best_in_turns({name: partial(timed_once, call) for name, call in calls.items()}, rounds)
    same = np.allclose(found["own"].result, np.asarray(found["peer"].result), rtol=1e-12, atol=0)
    return found["own"].seconds, found["peer"].seconds, same


def run(section):
    import pandas as pd
    from scipy.spatial.distance import pdist, squareform

    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(section.size(100_000, 500), 16))).add_prefix("c")
    cells = squareform(pdist(random.normal(size=(section.size(2000, 50), 5))))
    names = [f"item{number}" for number in range(len(cells))]
    matrix = pd.DataFrame(cells, names, names)
    files = {
        "table, all digits": (table.to_csv(index=False), 1.5),
        "table, four decimals": (table.round(4).to_csv(index=False), 1.5),
        "untidy table": (table.to_csv(index=False) + "# end\n", None),
        "matrix, all digits": (matrix.to_csv(), 1),
        "matrix, four decimals": (matrix.round(4).to_csv(), 1),
    }
    rows = []
    for name, (text, goal) in files.items():
        (path := section.scratch / f"{name}.csv").write_text(text)
        rival = "pandas" if name.startswith("matrix") else "Arrow"
        own, other, same = ours(timings, path, rival == "pandas", section.size(9, 1))
        section.agree(same, f"the values of the {name}")
        rows.append((name, seconds(own), f"{rival} {seconds(other)}", times(own / other)))
        if goal:
            section.at_most(f"{name}: time against {rival}", own / other, goal)
    section.table(("file", "graphsom", "beside it", "ratio of times"), rows)
