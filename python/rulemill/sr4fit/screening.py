"""Iterated sure independence screening, so that a wide sparse matrix is never made dense.

Each column has a score test against the residuals, as a number and as zero or not. The search sees
only the columns that pass, and cannot know how many there were, so the tests control the false
discovery rate. The normal approximation is far off for a column of a few entries, so their tails
come from the saddlepoint approximation.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulemill import _core
from rulemill._core import (
    FALSE_DISCOVERY_RATE,
    FULL_SHARE,
    MOST_FULL,
    MOST_SCREENED,
    SCREENED_FROM,
    SCREENING_ROUNDS,
)
from rulemill._frozen import amended
from rulemill.guidance import PARAMETERS
from rulemill.limits import MAX_SPARSE_CELLS
from rulemill.model import RuleEnsemble
from rulemill.problem import Response
from rulemill.table import Floats
from rulemill.table.sources import is_sparse, open_source
from rulemill.table.sparse import LazySource, SparseTable
from rulemill.training import Training

_NAMING = (*PARAMETERS, "monotone", "required_rules", "derived_features")
_TILTS = np.sinh(np.linspace(-6, 6, 121)) / 8
"""Where the scores' cumulant generating function is tabulated."""

Positions = NDArray[np.intp]


def lazy_if_wide(X: Any) -> Any:
    """Return `X`, marked to stay sparse if it is a matrix that is to be screened."""
    if not is_sparse(X) or X.ndim != 2 or X.dtype.kind not in "fiub":
        return X
    is_wide = X.shape[1] > SCREENED_FROM or X.shape[0] * X.shape[1] > MAX_SPARSE_CELLS
    return LazySource(open_source(X).data) if is_wide else X


def screened(
    training: Training, response: Response, estimator: Any, old: RuleEnsemble | None
) -> Training:
    """Return the training data with only some columns dense, and the others ignored."""
    table = training.table
    assert isinstance(table, SparseTable)
    values = table.values
    named = {*_named(estimator, old), *values.coded, *training.reserved}
    wanted = np.array(sorted(at for at in named if at in range(len(values))), np.intp)
    barred = [*training.ignored, *training.reserved]
    most = min(MOST_SCREENED, MAX_SPARSE_CELLS // table.n_rows)
    kept = {*wanted.tolist(), *_passing(values.matrix, response, wanted, barred, most).tolist()}

    note = f"Screening kept {len(kept):,} of the {len(values):,} sparse columns for the search."
    return amended(
        training,
        table=table.dense_in(kept),
        ignored=frozenset(range(len(values))).difference(kept),
        notes=(*training.notes, note),
    )


def _named(estimator: Any, old: RuleEnsemble | None) -> Iterator[int]:
    """Yield the positions that parameters name. Their readers will refuse any that is wrong."""
    keys: list[Any] = [column.name for column in old.used_columns] if old else []
    for given in (getattr(estimator, name) for name in _NAMING):
        keys += [*given] if isinstance(given, Collection) and not isinstance(given, str) else []
    for key in keys:
        text = f"x{key}" if isinstance(key, int | np.integer) else getattr(key, "label", key)
        yield from map(int, re.findall(r"\bx(\d+)", str(text)))


def _passing(
    matrix: Any, response: Response, wanted: Positions, barred: list[int], most: int
) -> Positions:
    """Return at most `most` columns: the fullest, and those that add to the ones before them."""
    from scipy.special import ndtri
    from scipy.stats import false_discovery_control, rankdata

    views, n_rows = _views(matrix), matrix.shape[0]
    counts = np.diff(views[0].indptr)
    counts[barred] = 0
    fullest = np.argsort(-counts, kind="stable")[: min(MOST_FULL, most)]
    kept = fullest[counts[fullest] >= FULL_SHARE * n_rows]

    weights, residuals = _core.null_residuals(response)
    weights = np.ones(n_rows) if weights is None else weights
    # Normal scores, so that a heavy tail hides nothing.
    targets = [ndtri(rankdata(own) / (n_rows + 1)) for own in residuals]
    for _ in range(SCREENING_ROUNDS):
        known = np.setdiff1d(np.union1d(kept, wanted), barred)
        untested = np.setdiff1d(np.flatnonzero(counts), known)
        if not len(untested) or len(kept) == most:
            break
        scores = _unexplained(targets, [view[:, known] for view in views], weights)
        tests = [_p_values(view, own)[untested] for view in views for own in scores]
        p_values = np.minimum(np.min(tests, axis=0) * len(tests), 1.0)
        n_passing = (false_discovery_control(p_values) <= FALSE_DISCOVERY_RATE).sum()
        if not n_passing:
            break
        kept = np.append(kept, untested[np.argsort(p_values, kind="stable")[:n_passing]])[:most]
    return kept


def _views(matrix: Any) -> list[Any]:
    """Return whether each entry is other than zero and, if that is not all, the numbers."""
    from scipy.sparse import csc_array

    numbers = csc_array(matrix, dtype=np.float64, copy=True)
    numbers.sum_duplicates()
    numbers.eliminate_zeros()
    places = numbers.indices, numbers.indptr
    present = csc_array((np.ones(numbers.nnz), *places), numbers.shape)
    # A missing value then differs from zero in one view, and from the numbers in the other.
    numbers.data[~np.isfinite(numbers.data)] = 0.0
    largest = np.repeat(abs(numbers).max(axis=0).toarray().ravel(), np.diff(numbers.indptr))
    numbers.data /= np.where(largest > 0, largest, 1.0)  # Squares must not overflow.
    return [present] if (numbers.data == 1).all() else [present, numbers]


def _unexplained(targets: list[Floats], known: list[Any], weights: Floats) -> list[Floats]:
    """Return each target's weighted residuals from least squares on some columns, of variance 1."""
    from scipy.sparse import diags_array, hstack
    from scipy.sparse.linalg import lsqr

    roots = np.sqrt(weights)
    design = diags_array(roots) @ hstack([*known, np.ones((len(roots), 1))], "csr")
    # Columns of one length make the solver converge in a few steps.
    lengths = np.sqrt((design * design).sum(axis=0))
    design = design @ diags_array(1 / np.where(lengths > 0, lengths, 1.0))
    scores = []
    for target in targets:
        left = roots * (roots * target - design @ lsqr(design, roots * target, iter_lim=100)[0])
        # What a perfect fit leaves is rounding error, which must not pass for an effect.
        is_spent = left.std() <= 1e-4 * (weights * target).std() or np.ptp(target) == 0
        scores.append(np.zeros(len(left)) if is_spent else (left - left.mean()) / left.std())
    return scores


def _p_values(matrix: Any, scores: Floats) -> Floats:
    """Return the two-sided p-value of each column's sum of products with standardised scores."""
    from scipy.special import logsumexp, ndtr

    n_rows, sums = len(scores), matrix.T @ scores
    means = matrix.sum(axis=0) / n_rows
    variances = (matrix * matrix).sum(axis=0) - n_rows * means**2
    variances[variances < 1e-9] = np.inf  # A constant has no evidence.
    z = np.abs(sums) / np.sqrt(variances)

    # Nearer the middle, the normal approximation is good enough to say that a column fails.
    far = np.flatnonzero(z > 2.5)
    if len(far):
        counts, edges = np.histogram(scores, 512)
        levels = np.histogram(scores, edges, weights=scores)[0][counts > 0] / counts[counts > 0]
        cumulants = logsumexp(np.outer(_TILTS, levels), axis=1, b=counts[counts > 0] / n_rows)
        # The function over its argument squared is nearly flat, and so interpolates well.
        curve = np.divide(cumulants, _TILTS**2, out=np.full(len(_TILTS), 0.5), where=_TILTS != 0)
        part = matrix[:, far]
        sizes = np.diff(part.indptr)
        owners = np.repeat(np.arange(len(far)), sizes)
        centred = part.data - means[far][owners]

        def cumulant(tilts: Floats) -> Floats:
            return tilts**2 * np.interp(tilts, _TILTS, curve)

        def exponent(tilts: Floats) -> Floats:
            entries = np.bincount(owners, cumulant(tilts[owners] * centred), len(far))
            return tilts * sums[far] - entries - (n_rows - sizes) * cumulant(-tilts * means[far])

        # The normal's saddlepoint is near the true one, which has the greatest exponent.
        normal = sums[far] / variances[far]
        exponents = [exponent(normal * factor) for factor in np.geomspace(1 / 16, 2, 11)]
        z[far] = np.sqrt(2 * np.max(exponents, axis=0).clip(0))
    return 2 * ndtr(-z)
