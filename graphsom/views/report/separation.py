"""How well the classes separate: by which columns, and which items lie among another class."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from graphsom.views.layout import BESIDE
from graphsom.views.report.layers import is_quantity, texts_of
from graphsom.views.report.packing import Json
from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

_FEW_ITEMS, _CLEAR_MAJORITY = 5, 2 / 3


def separating_columns(subject: Subject) -> Json | None:
    """For each column, the share of its variance that lies between the labels, states or clusters.

    It takes the data's values. The prototypes hide how rows vary at a node, and would overstate it.
    """
    stays, timeline = subject.stays, subject.timeline
    if stays is None or subject.values is None:
        return None
    if subject.labels is not None:
        noun, codes = "labels", _classes(subject)[stays.records]
    elif timeline and timeline.states is not None:
        noun, codes = "states", timeline.states
    elif subject.clusters is not None:
        noun, codes = "clusters", pd.factorize(subject.clusters)[0][stays.nodes]
    else:
        return None
    if codes.max() < 1:
        return None
    names, rows = subject.values
    codes = np.repeat(codes, stays.frames) if noun != "states" else codes
    shares = np.array([_share_between(codes, column) for column in rows.T])
    ranked = [(names[at], round(shares[at], 3)) for at in np.argsort(-shares, kind="stable")]
    return {"noun": noun, "columns": ranked}


def misplaced_items(subject: Subject) -> pd.DataFrame | None:
    """The items that lie ``among`` another label, which ``votes`` of ``voters`` items there have.

    First come those that disagree with the commonest label of their node, the most outnumbered
    first. Then come those that ``agree`` with a node of at most five items, although over two
    thirds of the other items on it and on its lattice neighbours have one other label.
    """
    stays, labels = subject.stays, subject.labels
    if stays is None or subject.of_sequences or labels is None or is_quantity(labels):
        return None
    if (codes := _classes(subject)).max() < 1:
        return None
    known, size = np.flatnonzero(codes >= 0), len(subject.nodes)
    nodes, codes, own = stays.nodes[known], codes[known], as_text(labels).take(known).to_numpy()
    counts = csr_array((np.ones(len(known), np.int32), (nodes, codes)), (size, codes.max() + 1))
    around = (eye_array(size) + subject.maps[0].lattice.adjacency(BESIDE)) @ counts
    of_node = as_text(subject.nodes["label"]).to_numpy()[nodes]
    nearby = own[np.unique(codes, return_index=True)[1]][np.ravel(around.argmax(axis=1))[nodes]]
    agree, hits = own == of_node, counts.sum(axis=1)[nodes]
    tops = [each.max(axis=1).toarray().ravel()[nodes] for each in (around, counts)]
    votes, voters = np.where(agree, *tops), np.where(agree, around.sum(axis=1)[nodes], hits)
    is_outvoted = (own != nearby) & (votes > _CLEAR_MAJORITY * (voters - 1)) & (voters > 2)
    found = {"among": np.where(agree, nearby, of_node), "votes": votes, "voters": voters}
    table = pd.DataFrame({**found, "agree": agree, "dissent": 1 - votes / voters}, known)
    table = table[~agree | (is_outvoted & (hits <= _FEW_ITEMS))]
    return table.sort_values(["agree", "dissent"], kind="stable").drop(columns="dissent")


def _classes(subject: Subject) -> np.ndarray:
    """The class of each record, or -1. Labels that are measurements are cut into tenths."""
    assert subject.labels is not None
    if is_quantity(subject.labels):
        numbers = subject.labels.to_pandas().astype(float)
        return pd.qcut(numbers, 10, labels=False, duplicates="drop").fillna(-1).to_numpy(int)
    return pd.factorize(texts_of(subject.labels).to_pandas())[0]


def _share_between(codes: np.ndarray, column: np.ndarray) -> float:
    """The correlation ratio, squared, over the rows that have a class and a value."""
    is_known = (codes >= 0) & ~np.isnan(column)
    codes, values = codes[is_known], column[is_known].astype(np.float64)
    if not len(values) or not np.ptp(values):
        return 0.0
    values -= values.mean()
    between = np.square(np.bincount(codes, values)) / np.maximum(np.bincount(codes), 1)
    return float(between.sum() / np.square(values).sum())
