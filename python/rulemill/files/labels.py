"""The value labels of a statistics package's coded column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulemill.errors import RulemillWarning, warn
from rulemill.table import Column
from rulemill.table.categories import UNSEEN, Matcher, spell


@dataclass(frozen=True)
class ValueLabels:
    """What a column's codes stand for.

    Attributes
    ----------
    texts : dict
        The label of each code that has one.
    ordered : bool
        Whether the file says that the codes' order is that of the categories.
    """

    texts: Mapping[Any, str]
    ordered: bool = False

    def make_categories(self, name: str, codes: pa.ChunkedArray) -> bool:
        """Return whether the codes are categories. Ages with a label for 99 alone are not."""
        if codes.type == pa.string():
            return True
        present = _distinct(codes)
        labelled = [code for code in present if code in self.texts]
        if 0 < len(labelled) < len(present):
            topic = f"column {name!r} is read without its labels, since only some values have one"
            warn(RulemillWarning(topic, f"{spell(labelled[0])} for {self.texts[labelled[0]]!r}"))
        return 0 < len(labelled) == len(present)

    def are_used_by(self, column: Column) -> bool:
        """Return whether a model's column knows the labels, rather than the codes."""
        known = Matcher.of(column.categories)
        n_codes, n_labels = (
            sum(known.code(value) != UNSEEN for value in values)
            for values in (self.texts, self.texts.values())
        )
        is_text = column.kind == "category" and not column.has_number_categories
        return is_text and n_labels >= n_codes

    def apply(self, codes: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return codes as categories. One without a label is its own name."""
        known = sorted({*self.texts, *_distinct(codes)})
        names = pa.array([self.texts.get(code) or spell(code) for code in known], pa.string())
        levels = names.dictionary_encode()  # Two codes may share a label.
        rows = levels.indices.take(pc.index_in(codes, pa.array(known, codes.type)))
        categories = pa.DictionaryArray.from_arrays(
            rows.combine_chunks(), levels.dictionary, ordered=self.ordered
        )
        return pa.chunked_array([categories])


def _distinct(codes: pa.ChunkedArray) -> list[Any]:
    return pc.unique(codes).drop_null().to_pylist()
