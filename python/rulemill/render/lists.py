"""Short names for long lists of categories, each of which then prints once, under the rules."""

from rulemill.model import Model
from rulemill.model.formatting import format_category, format_name

MOST_INLINE = 12


class NamedLists:
    """The long lists of one model."""

    def __init__(self, model: Model) -> None:
        self._names: dict[str, tuple[str, str]] = {}
        for term in model.terms:
            for condition in term.conditions:
                listed = condition.value
                if isinstance(listed, tuple) and len(listed) > MOST_INLINE:
                    name = f"list {len(self._names) + 1}"
                    about = f"{len(listed):,} values of {format_name(condition.column.name)}"
                    self._names.setdefault(", ".join(map(format_category, listed)), (name, about))

    def shorten(self, words: str) -> str:
        """Return a rule's words with each long list as its name."""
        for listed, (name, _) in self._names.items():
            words = words.replace(f"{{{listed}}}", name)
        return words

    def paragraphs(self) -> list[str]:
        """Return each list in full, after its name."""
        return [f"{name} ({about}): {listed}" for listed, (name, about) in self._names.items()]
