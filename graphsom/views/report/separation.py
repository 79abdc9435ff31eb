"""How well the classes separate: by which columns, and which items lie among another class."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array, eye_array

from graphsom.views.layout import BESIDE
from graphsom.views.report.layers import is_quantity
from graphsom.views.report.packing import Json
from graphsom.views.report.subject import Subject
from graphsom_storage.schema import as_text

_FEWEST_OTHERS, _CLEAR_MAJORITY = 5, 2 / 3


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
    known = np.flatnonzero(codes >= 0)
    members = csr_array((np.ones(len(known)), (codes[known], known)), (codes.max() + 1, len(rows)))
    shares = np.array([_share_between(members, column) for column in rows.T])
    ranked = [(names[at], round(shares[at], 3)) for at in np.argsort(-shares, kind="stable")]
    return {"noun": noun, "columns": ranked}


def misplaced_items(subject: Subject) -> np.ndarray | None:
    """For each item among another class, the first item of that class; -1 for the others.

    More than two thirds of the other items of its node have that one label. A node with fewer
    than five others counts together with its lattice neighbours.
    """
    stays = subject.stays
    if stays is None or subject.of_sequences or subject.labels is None:
        return None
    codes = _classes(subject)
    if is_quantity(subject.labels) or codes.max() < 1:
        return None
    known, size = np.flatnonzero(codes >= 0), len(subject.nodes)
    counts = csr_array(
        (np.ones(len(known)), (stays.nodes[known], codes[known])), (size, codes.max() + 1)
    )
    lower, higher = subject.maps[0].lattice.pairs_within(BESIDE)
    beside = csr_array((np.ones(len(lower)), (lower, higher)), (size, size))
    is_thin = diags_array((counts.sum(axis=1) <= _FEWEST_OTHERS).astype(float))
    around = (eye_array(size) + is_thin @ (beside + beside.T)) @ counts
    top = np.ravel(around.argmax(axis=1))
    is_clear = around.max(axis=1).toarray().ravel() > _CLEAR_MAJORITY * (around.sum(axis=1) - 1)
    is_misplaced = (is_clear[stays.nodes] & (top[stays.nodes] != codes)) & (codes >= 0)
    is_misplaced &= around.sum(axis=1)[stays.nodes] > 2
    examples = known[np.unique(codes[known], return_index=True)[1]]
    return np.where(is_misplaced, examples[top[stays.nodes]], -1)


def _classes(subject: Subject) -> np.ndarray:
    """The class of each record, or -1. Labels that are measurements are cut into tenths."""
    assert subject.labels is not None
    if is_quantity(subject.labels):
        numbers = subject.labels.to_pandas().astype(float)
        return pd.qcut(numbers, 10, labels=False, duplicates="drop").fillna(-1).to_numpy(int)
    texts = as_text(subject.labels).to_pandas()
    return pd.factorize(texts.mask(np.asarray(subject.labels.is_null(nan_is_null=True))))[0]


def _share_between(members: csr_array, column: np.ndarray) -> float:
    """The correlation ratio, squared. ``members`` has each class's weight on each value."""
    is_known = ~np.isnan(column)
    sizes = members @ is_known
    if not sizes.any():
        return 0.0
    offsets = np.where(is_known, column, 0).astype(np.float64)
    offsets = is_known * (offsets - (members @ offsets).sum() / sizes.sum())
    total = (members @ np.square(offsets)).sum()
    between = (np.square(members @ offsets)[sizes > 0] / sizes[sizes > 0]).sum()
    return float(between / total) if np.ptp(column[is_known]) and total else 0.0
