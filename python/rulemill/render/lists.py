"""The display of a rule list."""

from collections.abc import Iterator, Sequence
from typing import Any

from rulemill.model import RuleList
from rulemill.model.formatting import format_name, format_number, percent, short_or
from rulemill.render.display import Cell, Display, Line
from rulemill.table import spell


class ListDisplay(Display[RuleList]):
    """Each rule's class and its probability. Of over two classes, a table gives the others."""

    kind, noun, importance_name = "A list", "rule", "share of training rows decided"
    is_ordered = True

    def title(self) -> str:
        return f"{format_name(self.model.target)}, by the first rule that holds:"

    def lead(self) -> str:
        return f"The lowest-numbered rule that holds gives {format_name(self.model.target)}."

    def headings(self) -> list[str]:
        return ["Predicts"]

    def outcome_heading(self) -> str:
        return "Right"

    def effects(self) -> list[list[Cell]]:
        pairs = zip(map(format_name, self.model.rule_classes), self._shares(), strict=True)
        return [[Cell(name, name, (f"probability {share}",), "label")] for name, share in pairs]

    def statistics(self, term: Any) -> str:
        return f"{percent(term.support)} of rows, {percent(term.accuracy)} right"

    def as_text(self, blocks: list[list[Line]]) -> tuple[list[str], list[list[Line]]]:
        lines = []
        for at, (line, share) in enumerate(zip(blocks[0], self._shares(), strict=True)):
            words = line.words if self.model.terms else "always"
            words = words if self.model.family.is_binary else f"{at + 1}. {words}"
            lines.append(Line(words, [*line.effects, Cell(share)], at))
        return ["then", "probability"], [lines]

    def appendix(self, statistics: bool) -> list[Sequence[str]]:
        if self.model.family.is_binary:
            return []
        rules = self.model.rules
        shares = (
            [f"p({format_name(label)})", *(_format_share(rule.shares[at]) for rule in rules)]
            for at, label in self.model.family.labels.items()
        )
        return [["rule", *map(str, range(1, len(rules) + 1))], *shares]

    def columns(self) -> dict[str, Any]:
        rules, labels = self.model.rules, self.model.family.labels.items()
        return {
            "term": self.model.rule_names,
            "prediction": self.model.rule_classes,
            "support": [rule.support for rule in rules],
            "accuracy": [rule.accuracy for rule in rules],
            **{f"p_{spell(label)}": [rule.shares[at] for rule in rules] for at, label in labels},
            "importance": [rule.support for rule in rules],
        }

    def _blocks(self) -> Iterator[list[Line]]:
        words = [*(f"if {rule.label}" for rule in self.model.terms), "otherwise"]
        yield list(map(Line, words, self.effects(), range(len(words))))

    def _shares(self) -> list[str]:
        return [_format_share(rule.shares[rule.class_index]) for rule in self.model.rules]

    def _training_notes(self) -> list[str]:
        if not (weights := self.model.decision_weights):
            return super()._training_notes()
        given = f"the largest of these probabilities: {self._by_class(weights)}"
        if self.model.family.is_binary:
            label = format_name(self.model.classes[weights.index(max(weights))])
            given = f"{label} where its probability is above {min(weights) / sum(weights):.3g}"
        note = f"So that rare classes are not missed, a rule gives {given}."
        return [note, *super()._training_notes()]


def _format_share(share: float) -> str:
    return format_number(short_or(share, round(share, 3)))
