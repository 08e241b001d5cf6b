"""What a sandwich variance needs where a term rests on few rows or groups.

As Bell and McCaffrey propose, its bias and its degrees of freedom are worked out from the design,
under a linear working model. They need no residuals, so they serve every loss.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rulemill.table import Floats

FEWEST_DEGREES = 0.5
"""With fewer degrees of freedom, a 95% interval spans hundreds of standard errors."""
DENSITY_DEGREES = 3.0


def sandwich_correction(
    values: Floats,
    weights: Floats | None,
    exposures: Floats | None,
    clusters: NDArray[np.intp] | None,
) -> tuple[Floats, Floats]:
    """Return for each term the factor on its standard error, and its degrees of freedom."""
    design, influences = _least_squares(values, weights, exposures)
    if clusters is None:
        variances = influences[:, 1:] ** 2
        spread = (design @ (influences.T @ influences) - 2 * influences) * design
        kept = (1 + spread.sum(axis=1)) @ variances / variances.sum(axis=0)
        degrees = kept * _effective_number(variances)
    else:
        # Each term takes the worse of independent rows, and of half the variance being shared.
        found = np.array([_by_cluster(design, influences, clusters, shared) for shared in (0, 1)])
        kept, degrees = found.min(axis=0)
    return 1 / np.sqrt(kept.clip(1e-12)), degrees


def with_density(degrees: Floats, values: Floats, weights: Floats | None, level: float) -> Floats:
    """Return the degrees of freedom of a quantile's terms, whose errors also rest on a density.

    That is estimated from the rows within a bandwidth of the quantile, which are few in a tail.
    """
    rows = _effective_number(_least_squares(values, weights, None)[1][:, 1:] ** 2)
    near = DENSITY_DEGREES * rows * min(level, 1 - level) / len(values) ** (1 / 3)
    return 1 / (1 / degrees.clip(1e-12) + 1 / near)


def _least_squares(
    values: Floats, weights: Floats | None, exposures: Floats | None
) -> tuple[Floats, Floats]:
    """Return the design with its intercept, and each row's influence on each coefficient."""
    centred = values - values.mean(axis=0)
    design = np.column_stack([np.ones(len(values)), centred / np.abs(centred).max(axis=0)])
    if exposures is not None:
        design *= np.sqrt(exposures / exposures.mean())[:, None]
    weighted = design if weights is None else design * weights[:, None]
    return design, weighted @ np.linalg.pinv(design.T @ weighted, hermitian=True)


def _by_cluster(
    design: Floats, influences: Floats, clusters: NDArray[np.intp], shared: float
) -> tuple[Floats, Floats]:
    """Return the share of each term's variance that a sandwich keeps, and its degrees of freedom.

    Each row's error has a variance of one, and a part of variance `shared` common to its cluster.
    """
    members = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
    correlated = influences + shared * (members @ influences)[clusters]
    covariance, kept, variances = influences.T @ correlated, [], []
    for term in range(1, design.shape[1]):
        members.data = influences[members.indices, term]
        leverages, products = members @ design, members @ correlated
        # Residuals are smaller than errors, by what the fit takes from each cluster.
        taken = ((2 * products - leverages @ covariance) * leverages).sum()
        kept.append(1 - taken / covariance[term, term])
        variances.append(products[:, term])
    return np.array(kept), kept * _effective_number(np.transpose(variances))


def _effective_number(variances: Floats) -> Floats:
    """Return how many equal parts would make each column's sum as steady, by Satterthwaite."""
    shares = variances / variances.sum(axis=0)
    return 1 / (shares**2).sum(axis=0)
