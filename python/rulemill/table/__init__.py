"""Frames, arrays and text as typed columns of float64.

NaN is a missing value, and a category is its code. A `Part`, such as an hour, is worked out from
one column, and a `Derived` input from two.
"""

from rulemill.table.categories import UNSEEN, Scalar, spell
from rulemill.table.columns import Column, Floats, Table
from rulemill.table.conform import conform
from rulemill.table.cuts import roundest_cut
from rulemill.table.infer import read_table

__all__ = [
    "UNSEEN",
    "Column",
    "Floats",
    "Scalar",
    "Table",
    "conform",
    "read_table",
    "roundest_cut",
    "spell",
]
