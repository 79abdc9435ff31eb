"""The report.

A 50×50 map of 16 columns with 100,000 time edges, saved with 1,000,000 labelled items.
`write_report` is timed in a fresh process, without its imports. The rest is timed in headless
Chromium at laptop width, from the reader's action until the page has drawn the answer. A search
includes the 150 ms for which the page waits for more typing.

The log is the demo's machine for about 1,000,000 frames of 4 columns, with a state finder, a
detector and the signal. Its writing includes finding the states, the novelty and the alarms.
"""

from benchmarks.jobs.store import labelled_map
from benchmarks.measure import ours, timed_once
from benchmarks.section import megabytes, seconds

ORDER = 92
PEERS = ()


def write(folder, shape, n_edges, n_items):
    import graphsom as gs

    store, write_report = gs.open_store(folder / "maps"), gs.write_report
    store.save("large", *labelled_map(shape, n_edges, n_items))
    took = timed_once(lambda: write_report(store, "large", folder / "large.html")).seconds
    nodes = store.table("large", "items")["node"].to_numpy()
    return took, int(nodes[-1]), int((nodes == nodes[-1]).sum())


def write_log(folder, n_cycles):
    import graphsom as gs
    from graphsom.cli.demo import machine_log

    normal, log = (
        machine_log("2025-01-01", count, seed).drop(columns=["cycle", "phase"])
        for seed, count in enumerate((16, n_cycles))
    )
    log.loc[400:479, "current"] += 2.5
    store, training = gs.open_store(folder / "maps"), gs.read_sequences(normal, order="time")
    store.save("states", gs.StateFinder().fit(training))
    store.save("faults", gs.AnomalyDetector().fit(training))
    write_report, page = gs.write_report, folder / "log.html"
    names = ["states", "faults"]
    return timed_once(lambda: write_report(store, names, page, log, values=True)).seconds


def run(section):
    from tests.browser import Reader, chromium

    shape, n_edges, n_items = section.size(((50, 50), 100_000, 10**6), ((12, 10), 2000, 1000))
    writing, node, hits = ours(write, section.scratch, shape, n_edges, n_items)
    writing_log = ours(write_log, section.scratch, section.size(714, 2))
    log = section.scratch / "log.html"
    page, last = section.scratch / "large.html", str(n_items - 1)
    with chromium() as browser:
        reader, steps = Reader(browser), {}

        def time(step, action, argument):
            steps[step] = timed_once(lambda: action(argument)).seconds

        time("open the page", reader.open, page)
        time("colour by a column", reader.colour_by, "x3")
        time("click a node", reader.click_node, node)
        section.agree(reader.texts("#records h3")[0].startswith(f"{hits:,} item"), "a node's items")
        time("first search", reader.search, last)
        section.agree(reader.texts("#records .figure") == [f"node {node}"], "the last item's node")
        time("a later search", reader.search, str(n_items // 2))
        time("a search that finds most of the items", reader.search, "down")
        section.agree(not reader.complaints, f"the browser's console: {reader.complaints}")
        time("log: open the page", reader.open, log)
        time("log: drag over half of it", lambda ends: reader.drag_frames(*ends), (0.25, 0.75))
        time("log: click a node", reader.click_node, 44)
        time("log: zoom the timeline", reader.click, "#span-in")
        section.agree(not reader.complaints, f"the browser's console: {reader.complaints}")

    sizes = [megabytes(each.stat().st_size) for each in (page, log)]
    section.text(f"The map's file has {sizes[0]}, and the log's {sizes[1]}.")
    rows = {"`write_report`": writing, **steps, "log: `write_report`": writing_log}
    section.table(("step", "time"), [(step, seconds(took)) for step, took in rows.items()])
    section.at_most("opening the page", steps["open the page"], 3, show=seconds)
    section.at_most("a click", steps["click a node"], 0.5, show=seconds)
