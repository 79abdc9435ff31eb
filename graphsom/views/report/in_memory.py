"""The tables that a store would have of a model and some data, made in memory."""

from collections import defaultdict

import pyarrow as pa

from graphsom.data.dataset import Data
from graphsom.monitoring.frame_view import FrameView
from graphsom.store.placement import Occupancy, write_sequences
from graphsom.views.models import Models
from graphsom.views.timeline import Timeline
from graphsom_storage.snapshot import Draft


class _InMemory(Draft):
    """Collects the tables that a store would write."""

    def __init__(self) -> None:
        self.parts: dict[str, list[pa.Table]] = defaultdict(list)

    def append(self, table: str, rows: pa.Table) -> None:
        parts = self.parts[table]
        parts.append(rows.cast(parts[0].schema) if parts else rows)


def graph_tables(
    models: Models, data: Data | None, timeline: Timeline | None
) -> tuple[dict[str, pa.Table], dict[str, object]]:
    """The tables and the summary. Unlike in a store, a log gets visits and node labels."""
    from graphsom.store.findings import write_history  # These load scikit-learn.
    from graphsom.store.graph import write_graph

    draft = _InMemory()
    summary = write_graph(draft, models.first, None if models.of_log else data)
    if models.monitor and not timeline:
        write_history(draft, models.monitor)
    if models.of_log and timeline:
        log, [nodes] = timeline.log, draft.parts["nodes"]
        bmus = FrameView(models.of_log).nodes(timeline.values, log.starts)
        write_sequences(draft, log)
        draft.append("visits", pa.table(timeline.runs(bmus, "node")))
        if (labels := timeline.frames.labels) is not None:
            by_node = Occupancy.of(bmus, labels, len(nodes)).columns(len(nodes))
            draft.parts["nodes"] = [nodes.append_column("label", by_node["label"])]
    return {name: pa.concat_tables(parts) for name, parts in draft.parts.items()}, summary
