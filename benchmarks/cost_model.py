"""The cost model of docs/guides/distributed.md: measure, check and extrapolate it."""

from typing import NamedTuple

from benchmarks.measure import timed
from benchmarks.section import figure, percent, seconds


class Costs(NamedTuple):
    """Seconds on one thread: ``task`` for a task, ``wait`` for a pass, the others for a row."""

    read: float
    start: float
    search: float
    task: float
    wait: float
    partition_rows: int

    @classmethod
    def measure(cls, file, shape, task, wait):
        """From one file in this process, with nothing taken from the fits to be predicted."""
        import graphsom as gs

        vectors = gs.read_vectors(file)
        read = timed(vectors.blocks.gather).seconds
        rows = vectors.to_numpy()
        # A fit of one epoch searches twice, and from given prototypes does nothing else.
        from_pca = timed(lambda: gs.SOM(shape, sigma=1, epochs=1).fit(rows))
        given = from_pca.result.map_.prototypes
        two_searches = timed(lambda: gs.SOM(shape, sigma=1, epochs=1, init=given).fit(rows)).seconds
        totals = read, max(0, from_pca.seconds - two_searches), two_searches / 2
        return cls(*(total / len(rows) for total in totals), task, wait, len(rows))

    def fit(self, n_rows, n_threads, epochs, kept=False):
        """The time of a whole fit."""
        from graphsom.engine.partitions import runs_of_parts

        passes, n_parts = epochs + 3, round(n_rows / self.partition_rows)
        a_row = (1 if kept else passes) * self.read + self.start + (epochs + 1) * self.search
        a_pass = self.wait + self.task * len(runs_of_parts(n_parts, n_threads))
        return -(-n_parts // n_threads) * self.partition_rows * a_row + passes * a_pass

    def report(self, section, fits, epochs):
        """Set the model beside fits as ``(rows, threads, kept, seconds)``; give its worst error."""
        a_million = {name: seconds(1e6 * getattr(self, name)) for name in self._fields[:3]}
        section.text(
            "### The cost model\n\n"
            "The constants of the [model](../guides/distributed.md#what-a-fit-costs) "
            "are measured apart from "
            "the fits above. On one file and one thread, a million rows cost "
            "`read` = {read}, `start` = {start} and `search` = {search}. ".format(**a_million)
            + f"Empty tasks on the two workers give `task` = {seconds(self.task)} "
            + f"and `wait` = {seconds(self.wait)}."
        )
        table, errors = [], []
        for n_rows, n_threads, kept, took in fits:
            model = self.fit(n_rows, n_threads, epochs, kept)
            errors.append(model / took - 1)
            case = f"{n_rows:,}{', kept' if kept else ''}", n_threads
            table.append((*case, seconds(model), seconds(took), percent(errors[-1])))
        section.table(("rows", "threads", "model", "measured", "error"), table)
        section.text(
            "Carried to a billion such rows (64 GB) and 20 epochs, with storage that keeps up. "
            "These times are the model's, and were not measured."
        )
        section.table(
            ("threads", "read in every pass", "kept in memory", "storage must deliver"),
            [
                (
                    n,
                    *(f"≈ {figure(self.fit(1e9, n, 20, kept) / 60)} min" for kept in (False, True)),
                    f"{figure(64 * 23 / self.fit(1e9, n, 20))} GB/s",
                )
                for n in (2, 16, 64, 256)
            ],
        )
        return max(map(abs, errors))
