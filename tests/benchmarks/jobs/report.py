"""The report.

A 50×50 map of 16 columns with 100,000 time edges, saved with 1,000,000 labelled items.
`write_report` is timed in a fresh process, without its imports. The rest is timed in headless
Chromium at laptop width, from the reader's action until the page has drawn the answer. A search
includes the 150 ms for which the page waits for more typing.
"""

from tests.benchmarks.jobs.store import labelled_map
from tests.benchmarks.measure import ours, timed_once
from tests.benchmarks.section import megabytes, seconds

ORDER = 92
PEERS = ()


def write(folder, shape, n_edges, n_items):
    import graphsom as gs

    store, write_report = gs.open_store(folder / "maps"), gs.write_report
    store.save("large", *labelled_map(shape, n_edges, n_items))
    took = timed_once(lambda: write_report(store, "large", folder / "large.html")).seconds
    nodes = store.table("large", "items")["node"].to_numpy()
    return took, int(nodes[-1]), int((nodes == nodes[-1]).sum())


def run(section):
    from tests.browser import Reader, chromium

    shape, n_edges, n_items = section.size(((50, 50), 100_000, 10**6), ((12, 10), 2000, 1000))
    writing, node, hits = ours(write, section.scratch, shape, n_edges, n_items)
    page, last = section.scratch / "large.html", str(n_items - 1)
    with chromium() as browser:
        reader, steps = Reader(browser), {}

        def time(step, action, argument):
            steps[step] = timed_once(lambda: action(argument)).seconds

        time("open the page", reader.open, page)
        time("colour by a column", reader.colour_by, "x3")
        time("click a node", reader.click_node, node)
        section.agree(reader.texts("#records h3")[0].startswith(f"{hits:,} item"), "a node's items")
        time("first search, which unpacks every item", reader.search, last)
        section.agree(reader.texts("#records .figure") == [f"node {node}"], "the last item's node")
        time("a later search", reader.search, str(n_items // 2))
        time("a search that finds most of the items", reader.search, "down")
        section.agree(not reader.complaints, f"the browser's console: {reader.complaints}")

    section.text(f"The file has {megabytes(page.stat().st_size)}.")
    rows = {"`write_report`": writing, **steps}
    section.table(("step", "time"), [(step, seconds(took)) for step, took in rows.items()])
    section.at_most("opening the page", steps["open the page"], 3, show=seconds)
    section.at_most("a click", steps["click a node"], 0.5, show=seconds)
