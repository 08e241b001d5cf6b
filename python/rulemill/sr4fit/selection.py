"""What SR3 saw and decided, kept for inspection."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field

from rulemill.model.terms import KernelTerm, Term, from_kernel
from rulemill.table import Column, Floats


class Candidates:
    """The kernels' terms.

    They are kept pickled: few are ever looked at, and as objects they would be most of an
    estimator's memory and, in a batch, of the garbage collector's work.
    """

    def __init__(self, terms: Sequence[KernelTerm], columns: Sequence[Column]) -> None:
        self._packed, self._columns = pickle.dumps(terms), columns

    def labels(self) -> list[str]:
        """Return each in words."""
        terms = pickle.loads(self._packed)
        return [Term(from_kernel(term, self._columns)).label for term in terms]


@dataclass(frozen=True, eq=False)
class Selection:
    """SR3's solution, for standardised targets and linear terms.

    Attributes
    ----------
    beta, w : ndarray of shape (n_candidates, n_scores)
        The dense weights that fit the data, and their sparse partners that select terms.
    factors : ndarray of shape (n_candidates,)
        Each candidate's multiple of the penalty: more for long rules and fine cuts.
    lam : float
        The penalty at which they were found.
    n_iter : int
        Coordinate sweeps along the path, or the most alternations for any class.
    """

    beta: Floats
    w: Floats
    factors: Floats
    lam: float
    n_iter: int
    _candidates: Candidates = field(repr=False)

    @property
    def labels(self) -> list[str]:
        """The candidates in words."""
        return self._candidates.labels()
