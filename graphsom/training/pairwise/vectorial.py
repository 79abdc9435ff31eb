"""The vectorial start (Kohonen and Somervuo): train an ordinary map on a Sammon mapping."""

import numpy as np
from scipy.optimize import minimize

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.engine import require_memory
from graphsom.space import metrics
from graphsom.training.pairwise.scaling import ClassicalScaling, pivots
from graphsom.training.som import SOM

# The settings of Fiannaca et al., whose widths are for a lattice of side 20.
_DIMENSIONS = 50
_LEARNING_RATE = (0.75, 0.15)
_FIRST_SIGMA_SHARE = 4 / 20
_SAMMON_STEPS = 60


def vectorial_medians(matrix: Dissimilarities, span: float, som: SOM) -> np.ndarray:
    """The item nearest to each prototype of ``som``, once it is trained online on the mapping.

    ``som`` gives the lattice, whose longest way across is ``span``, and the seed.
    """
    require_memory(
        56 * len(matrix) ** 2,
        f"the Sammon mapping of {len(matrix):,} items",
        "choose another initialization",
    )
    points = sammon(matrix.to_numpy(), _DIMENSIONS)
    som.set_params(
        init="sample",
        sigma=(max(_FIRST_SIGMA_SHARE * span, 1), 1),
        learning_rate=_LEARNING_RATE,
        schedule="exponential",
    )
    nearest, _ = metrics.nearest(som.fit(points).map_.prototypes, points, "euclidean", False)
    return nearest.astype(np.int64)


def sammon(matrix: np.ndarray, dimensions: int) -> np.ndarray:
    """Points whose distances e make Sammon's stress, ``Σ (d − e)² / d / Σ d``, small.

    The search starts from classical scaling. The unit of length is the largest dissimilarity,
    and pairs at zero are left out.
    """
    # Rounded, or the matrix's scale would steer the search.
    wanted = (matrix / np.float64(matrix.max() or 1)).astype(np.float32).astype(np.float64)
    chosen = pivots(len(wanted))
    scaling = ClassicalScaling.of(wanted[np.ix_(chosen, chosen)], dimensions)
    start = scaling.place(wanted[:, chosen]) * scaling.unit
    weights = np.divide(1, wanted, out=np.zeros_like(wanted), where=wanted > 0)
    found = minimize(
        _stress,
        start.ravel(),
        (wanted, weights),
        "L-BFGS-B",
        jac=True,
        options={"maxiter": _SAMMON_STEPS},
    )
    return found.x.reshape(start.shape)


def _stress(flat: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The stress, without its constant divisor, and its gradient."""
    points = flat.reshape(len(wanted), -1)
    norms = np.square(points).sum(axis=1)
    lengths = points @ (-2 * points.T)
    lengths += norms
    lengths += norms[:, None]
    np.sqrt(np.maximum(lengths, 1e-18, out=lengths), out=lengths)
    misfits = lengths - wanted
    pulls = misfits * weights
    stress = np.vdot(pulls, misfits) / 2
    pulls /= lengths
    return float(stress), 2 * (pulls.sum(axis=1)[:, None] * points - pulls @ points).ravel()
