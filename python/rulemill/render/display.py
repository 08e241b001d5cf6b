"""A model as one table, from which the text, the frame, the notebook and the page are set."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rulemill.model import Condition, Model, Term
from rulemill.model.formatting import (
    format_category,
    format_name,
    format_number,
    format_value,
    percent,
)
from rulemill.table.derived import Derived

MOST_INLINE = 12
"""A longer list of categories gets a short name, and prints once, under the rules."""

AnyModel = TypeVar("AnyModel", bound=Model)


class Cell(NamedTuple):
    """Text, the value that it sorts by, smaller lines below it, and its style on a page."""

    text: str = ""
    key: float | str = ""
    notes: tuple[str, ...] = ()
    tone: str = ""


class Line(NamedTuple):
    """When a line applies, what it then does, and its position in `Model.rules` if it is there.

    Attributes
    ----------
    table, short : str
        If the text sets it in a table, the heading of that, and the words that then suffice.
    support : float or None
        The share of training rows that meet a table's base, which is no rule.
    """

    words: str
    effects: Sequence[Cell]
    position: int | None = None
    table: str = ""
    short: str = ""
    support: float | None = None


class Display(ABC, Generic[AnyModel]):
    """What is shown of a model. Each kind of model has its own, which `display_of` finds.

    Attributes
    ----------
    kind, noun : str
        What the model is, and what each of its lines is.
    importance_name : str
        What its terms' importances are.
    is_ordered : bool
        Whether the first line that holds decides, so that lines are numbered and none is weighed.
    """

    kind: ClassVar[str]
    noun: ClassVar[str]
    importance_name: ClassVar[str]
    is_ordered: ClassVar[bool] = False

    def __init__(self, model: AnyModel) -> None:
        self.model = model
        self.support_unit = "exposure" if model.family.exposure else "rows"

    @abstractmethod
    def title(self) -> str:
        """Return the start of the text."""

    @abstractmethod
    def lead(self) -> str:
        """Return how to read the table on a page."""

    @abstractmethod
    def headings(self) -> list[str]:
        """Return the headings of the `effects` on a page."""

    @abstractmethod
    def effects(self) -> list[list[Cell]]:
        """Return what each of the model's `rules` does."""

    @abstractmethod
    def _blocks(self) -> Iterable[Iterable[Line]]: ...

    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """Return the columns of the frame."""

    def blocks(self) -> list[list[Line]]:
        """Return the lines in order, in the blocks that the text sets apart."""

        def shortened(line: Line) -> Line:
            words, table, short = map(self._shorten, (line.words, line.table, line.short))
            return line._replace(words=words, table=table, short=short)

        return [[*map(shortened, block)] for block in self._blocks()]

    def as_text(self, blocks: list[list[Line]]) -> tuple[list[str], list[list[Line]]]:
        """Return any headings of the effects in the text, and the lines as it has them."""
        return [], blocks

    def appendix(self, statistics: bool) -> list[Sequence[str]]:
        """Return the columns of any table that follows the text's lines, each with its heading."""
        return []

    def totals(self) -> list[tuple[str, str]]:
        """Return a scorecard's totals and their risks: each total or, of many, round ones."""
        return []

    def outcome_heading(self) -> str:
        """Return the heading over the rules' outcomes."""
        return self.model.family.outcome_heading

    def remark(self, line: Line) -> str:
        """Return the training figures that the text gives beside a line."""
        if line.support is not None:
            return f"{percent(line.support)} of {self.support_unit}"
        return "" if line.position is None else self.statistics(self.model.rules[line.position])

    def statistics(self, term: Term) -> str:
        """Return a term's support and outcome in words."""
        support = f"{percent(term.support)} of {self.support_unit}"
        if term.form == "segment":
            (factor,) = term.numeric_factors
            low, high = (format_value(factor.column, knot) for knot in factor.knots)
            return f"{support} from {low} to {high}"
        if term.outcome:
            return f"{support}, {self.model.family.describe_outcome(term.outcome)}"
        return f"{support} in range" if term.has_support else ""

    def notes(self) -> list[str]:
        """Return what a reader must know besides the lines."""
        model = self.model
        notes = [] if model.terms else ["No rule was found that holds up beyond chance."]
        notes += [*model.family.notes(), *self._decision_notes(), *self._sentinel_notes()]
        return [*notes, *self._input_notes(), *self._training_notes(), *model.notes]

    def lists(self) -> list[str]:
        """Return each long list of categories in full, after its name."""
        return [f"{name} ({about}): {listed}" for listed, (name, about) in self._lists.items()]

    def _decision_notes(self) -> list[str]:
        if (threshold := self.model.threshold) is None:
            return []
        return [f"The threshold is {format_number(threshold)}, so {self._decision()}."]

    def _decision(self) -> str:
        return f"{self.model.class_family.positive_name} is predicted from that probability up"

    def _sentinel_notes(self) -> list[str]:
        meaning = "They count as missing, and meet a range only if it says so."
        listed = self._listed_sentinels()
        return [f"Sentinel values: {listed}. {meaning}"] if listed else []

    def _listed_sentinels(self) -> str:
        sharing: dict[tuple[float, ...], list[str]] = {}
        for column in self.model.used_columns:
            if column.special:
                sharing.setdefault(column.special, []).append(format_name(column.name))
        return "; ".join(
            f"{', '.join(map(format_number, sentinels))} in {', '.join(names)}"
            for sentinels, names in sharing.items()
        )

    def _input_notes(self) -> list[str]:
        if not any(isinstance(own, Derived) and own.operation == "/" for own in self.model.inputs):
            return []
        return ["Dividing by zero gives infinity, and zero by zero a missing value."]

    def _training_notes(self) -> list[str]:
        if (weights := self.model.class_weights) is None:
            return []
        weighted = f"Classes were {weights.how} ({self._by_class(weights.factors)})"
        return [f"{weighted}; shares and probabilities are under those weights."]

    def _by_class(self, factors: Sequence[float]) -> str:
        labels = self.model.class_family.labels.items()
        return ", ".join(f"{format_name(label)} x {factors[at]:.3g}" for at, label in labels)

    @cached_property
    def _lists(self) -> dict[str, tuple[str, str]]:
        """The name and description of each long list, by its text."""
        lists: dict[str, tuple[str, str]] = {}
        for condition in self._listed():
            if isinstance(listed := condition.value, tuple) and len(listed) > MOST_INLINE:
                about = f"{len(listed):,} values of {format_name(condition.column.name)}"
                text = ", ".join(map(format_category, listed))
                lists.setdefault(text, (f"list {len(lists) + 1}", about))
        return lists

    def _listed(self) -> Iterable[Condition]:
        """Return the conditions whose categories the lines name."""
        return (condition for term in self.model.terms for condition in term.conditions)

    def _shorten(self, words: str) -> str:
        for listed, (name, _) in self._lists.items():
            words = words.replace(f"{{{listed}}}", name)
        return words
