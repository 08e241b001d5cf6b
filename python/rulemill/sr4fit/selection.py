"""What SR3 saw and decided, kept for inspection."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rulemill.model import RuleEnsemble
from rulemill.model.terms import from_kernel
from rulemill.table import Column, Floats


class Candidates:
    """Terms, each as its label or as the parts of a kernel's term.

    They are kept pickled: few are ever looked at, and as objects they would be most of an
    estimator's memory and, in a batch, of the garbage collector's work.
    """

    def __init__(self, terms: Sequence[Any], columns: Sequence[Column]) -> None:
        self._packed, self._columns = pickle.dumps(terms), columns

    def labels(self) -> list[str]:
        """Return each in words."""
        terms = pickle.loads(self._packed)
        return [it if isinstance(it, str) else from_kernel(it, self._columns).label for it in terms]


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


class Learned(NamedTuple):
    """A model, SR3's part in it, and how the fit that chose its terms ended."""

    model: RuleEnsemble
    selection: Selection
    objective: float | None
    n_iter: int
    converged: bool
    penalty: float = 0.0
