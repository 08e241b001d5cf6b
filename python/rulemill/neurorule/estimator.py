"""The scikit-learn estimator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from rulemill._checks import check_choice, check_integer, check_number
from rulemill.derivation import read_offered, with_derived
from rulemill.errors import InputError, Parameter
from rulemill.estimator import RuleClassifier, with_parameters
from rulemill.guidance import PARAMETERS, describe_columns
from rulemill.inspection import inspected, with_findings
from rulemill.neurorule.learn import Settings, learn
from rulemill.neurorule.plot import plot_network
from rulemill.training import Training, read_training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PUBLISHED = {
    "n_hidden": 3,
    "weight_decay": (0.1, 1e-4),
    "chimerge_level": 0.5,
    "accuracy_floor": 0.97,
    "extraction": "layered",
    "class_weight": None,
}
LONG_FIT_CELLS = 100_000
"""From this many cells, a fit takes long enough to deserve a progress bar."""


@with_parameters
class NeuroRuleClassifier(RuleClassifier):
    """An ordered list of rules, extracted from a pruned neural network.

    Columns are coded as bits, and a small network is trained on them and pruned. Its hidden
    activations are rounded to a few values, and rules are read off it (Setiono and Liu, 1995). By
    default they are then refined for log loss, and `fidelity_` says how far they still match it.

    Parameters
    ----------
    max_terms : int, optional
        The most rules, besides the default. This and `max_conditions` cut the list to size without
        changing the network, and `fidelity_` shows what that cost.
    max_conditions : int, optional
        The most conditions in a rule; a range counts as two.
    min_rows : int, optional
        The fewest rows that a rule decides; smaller rules are widened or dropped. By default, any
        number that is beyond chance.
    condition_cost : float, default=1.0
        Scales the penalty on rules and conditions. Higher gives fewer rules.
        Refused with an `accuracy_floor`.
    refine : bool, default=True
        Whether to edit the networks' rules by local search. If not, they match a network exactly on
        the training rows, as they do with an `accuracy_floor` or layered extraction, but they rank
        rows less well. Where the network's class would not be a rule's most probable one, its share
        is then raised until it is.
    max_values : int, optional
        The most values that a hidden unit keeps, at least 2. Fewer tend to give simpler rules.
    n_hidden : int, optional
        Hidden units before pruning. By default, 3 more than there are classes, and at most 16.
    n_starts : int, default=5
        Networks trained from different random weights, of which the best is kept.
    weight_decay : (float, float), optional
        The penalties on the number of weights and on their size. By default they follow the rows.
    chimerge_level : float, optional
        Cut numbers only where `ChiMerge` does at this level. By default, cuts are the round values
        that SR4-Fit uses too, and move among them while the network is pruned.
    accuracy_floor : float, optional
        Train and prune as the paper does, for as long as training accuracy is at least this.
    extraction : {"direct", "layered"}, default="direct"
        Write rules straight from inputs to classes, or through the hidden units as the paper does.
    class_weight : "auto", "balanced", dict or None, default="auto"
        "auto" favours rare classes if one class holds over 90% of the weight and the rules find
        under two thirds of the rest. When it assigns classes to rules, it then weights each by the
        square root of its inverse frequency. The rules and their probabilities stay as they are,
        and the printout states the threshold. None always gives the most probable class.
    pos_label : label, optional
        Of two classes, the one whose probability plots and reports show; by default the second.
    threshold : float, optional
        The probability of that class from which a rule gives it; see `Model.with_threshold`.
    costs : (float, float), optional
        Sets the threshold from the costs of a false positive and of a false negative.
    derived_features : list of str, optional
        Further inputs for the conditions, each of two columns, as in ``["debt / income"]``.
    cuts : dict, optional
        The only cuts that a column may have, as in ``{"age": [25, 40, 65]}``. Otherwise a sharp
        boundary in a column of many values may be placed at the nearest round value, and miss a few
        rows.
    ordered_features : dict, optional
        A column's categories from low to high. Ordered categorical types need no entry.
    special_values : dict, optional
        A column's sentinels, such as 999 for "unknown". Obvious ones are detected in any column
        without an entry. One that gets no rule of its own is treated as missing.
    categorical_features : list of str or int, optional
        Columns to treat as categories whatever they hold.
    random_state : int, RandomState or None, default=0
    n_jobs : int, default=1
        Threads for the starts; -1 uses every core. The model does not depend on it.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar. "auto" shows one for a large table, in a terminal.

    Attributes
    ----------
    model_ : RuleList
    network_ : Network
        The pruned network that the rules came from, which learned from the labels alone. Every
        condition tests one of its inputs. A pickled estimator keeps it, but a saved model does not.
    pruning_path_ : tuple of PruningStep
        The networks of the winning start, largest first.
    fidelity_ : float
        The share of training rows on which the rules match `network_`.
        After `from_network`, the share of held-out rows on which they match the given model.
    refined_ : bool
        Whether refining changed the class of any training row from that of `network_`.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> NeuroRuleClassifier(refine=False).fit(X, y).fidelity(X)
    1.0
    """

    max_terms: int | None = None
    max_conditions: int | None = None
    min_rows: int | None = None
    condition_cost: float = 1.0
    refine: bool = True
    max_values: int | None = None
    n_hidden: int | None = None
    n_starts: int = 5
    weight_decay: tuple[float, float] | None = None
    chimerge_level: float | None = None
    accuracy_floor: float | None = None
    extraction: str = "direct"
    class_weight: Any = "auto"
    pos_label: Any = None
    threshold: float | None = None
    costs: Any = None
    derived_features: Any = None
    cuts: Any = None
    ordered_features: Any = None
    special_values: Any = None
    categorical_features: Any = None
    random_state: Any = 0
    n_jobs: int | None = 1
    verbose: bool | str = "auto"

    @classmethod
    def as_published(cls, **overrides: Any) -> Self:
        """Return an estimator that runs the paper's method, with its settings for Iris.

        1. ChiMerge cuts each number into at most 32 bins (``chimerge_level=0.5``). Cuts do not
           move.
        2. Each network has sigmoid outputs, and one constant input as its only bias
           (``n_hidden=3``, ``weight_decay=(0.1, 1e-4)``).
        3. Small weights are pruned while training accuracy meets ``accuracy_floor=0.97``. Of the
           starts, the network with the fewest connections wins.
        4. Perfect rules from hidden values to classes, and from inputs to hidden values, are
           multiplied out (``extraction="layered"``). A unit of more than seven inputs is explained
           through a sub-network, provided that this learns its values without error, and so on
           while the units get smaller.

        If no start reaches the floor, `fit` raises a ValueError that gives the best accuracy
        reached, so noisier tables need a lower floor. It also raises one if extraction passes
        20,000 conjunctions.

        Parameters
        ----------
        **overrides
            Any parameters to set otherwise.
        """
        return cls(**{**PUBLISHED, **overrides})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train and prune networks, and extract the rules of the best.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            Numbers, text, booleans and dates, with or without missing values.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            The same label for rows that are not independent, such as one patient's visits.
            Evidence is then counted by group, except under an `accuracy_floor`, which asks for
            none. A key among the columns is detected automatically.

        Returns
        -------
        self
        """
        training = read_training(
            X,
            y,
            sample_weight,
            groups,
            task="classification",
            class_weight=None if self._balances_itself() else self.class_weight,
            pos_label=self.pos_label,
            categorical_features=self.categorical_features,
        )
        settings = self._settings()
        if settings.accuracy_floor is None:
            training = inspected(self._with_derived(describe_columns(training, self)))
        n_cells = training.table.n_rows * len(training.table.columns)
        with self._progress(n_cells) as progress:
            learned = learn(training, settings, progress)
        is_default = settings.accuracy_floor is None
        self._adopt(
            with_findings(learned.model, training) if is_default else learned.model,
            training.table.has_text_names,
            network_=learned.network,
            pruning_path_=learned.path,
            fidelity_=learned.fidelity,
            refined_=learned.refined,
        )
        return self

    def plot_network(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the pruned network, and return the matplotlib Axes. Needs the ``plot`` extra."""
        self._fitted_model()
        return plot_network(self.network_, ax)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._settings()

    def _with_derived(self, training: Training) -> Training:
        offered = read_offered(self.derived_features, training)
        if offered.discovers or offered.logarithms:
            raise InputError(
                Parameter("derived_features"),
                " must list inputs of two columns, such as ['debt / income']: NeuroRule seeks "
                "none itself, and a logarithm changes no cut",
            )
        return with_derived(training, offered.inputs)

    def _balances_itself(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "auto"

    def _settings(self) -> Settings:
        def count(name: str, least: int, most: int) -> int | None:
            value = getattr(self, name)
            return None if value is None else check_integer(name, value, least, most)

        def share(name: str) -> float | None:
            value = getattr(self, name)
            return None if value is None else check_number(name, value, 0, 1, above=True)

        check_choice("refine", self.refine, (True, False))
        check_choice("extraction", self.extraction, ("direct", "layered"))
        if self.accuracy_floor is not None:
            self._refuse_idle("with an accuracy_floor", "condition_cost", "refine", "min_rows")
            self._refuse_idle("with an accuracy_floor", "derived_features", *PARAMETERS)
        if self.extraction == "layered":
            self._refuse_idle("with layered extraction", "refine")
        return Settings(
            n_hidden=count("n_hidden", 1, 200),
            n_starts=check_integer("n_starts", self.n_starts, 1, 10_000),
            seed=self._seed(),
            weight_decay=_check_decay(self.weight_decay),
            condition_cost=check_number("condition_cost", self.condition_cost, 0, 1e6, above=True),
            chimerge_level=share("chimerge_level"),
            accuracy_floor=share("accuracy_floor"),
            refine=bool(self.refine),
            layered=self.extraction == "layered",
            max_values=count("max_values", 2, 1_000_000),
            max_terms=count("max_terms", 1, 1_000_000),
            max_conditions=count("max_conditions", 1, 1_000_000),
            min_rows=self._min_rows(),
            threads=self._threads(),
            tuning=self._tuning,
            favours_rare=self._balances_itself() and self.threshold is None and self.costs is None,
        )

    @contextmanager
    def _progress(self, n_cells: int) -> Iterator[Callable[[float], Any] | None]:
        check_choice("verbose", self.verbose, (True, False, "auto"))
        automatic = self.verbose == "auto"
        if not self.verbose or (automatic and n_cells < LONG_FIT_CELLS):
            yield None
            return
        from tqdm import tqdm

        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
        with tqdm(
            desc="NeuroRule",
            total=1,
            bar_format=layout,
            disable=None if automatic else False,
            leave=not automatic,
        ) as bar:
            yield None if bar.disable else lambda share: bar.update(min(share, 1 - bar.n))


def _check_decay(decay: Any) -> tuple[float, float] | None:
    if decay is None:
        return None
    if not isinstance(decay, tuple | list) or len(decay) != 2:
        raise ValueError(f"weight_decay must be a pair of numbers or None, not {decay!r}")
    count, size = (check_number("each of weight_decay", value, 0, 1e6) for value in decay)
    return count, size
