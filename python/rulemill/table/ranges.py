"""Where a column's numbers usually lie, and the warning for a batch that lies far from there.

Zeros are ignored where training had them, since zero is the same in any unit.
"""

import math
from dataclasses import replace

import numpy as np

from rulemill.errors import RulemillWarning, warn
from rulemill.table.columns import Column, Floats, Table, spread_rows

SAMPLE_ROWS = 500
TAIL, LEAST_TAIL_ROWS = 0.05, 5
"""The values that lie beyond each end of a range, so that no end discloses a person's value."""
LEAST_BATCH = 10
"""Fewer values may all be outliers."""
FAR = 3.0
"""Tukey's factor for a value that is far out."""


def with_usual_ranges(table: Table) -> Table:
    """Return a table whose number columns have their `usual_range`, if they have enough values."""
    columns, rows = list(table.columns), spread_rows(table.n_rows, SAMPLE_ROWS)
    for at, column in enumerate(columns):
        if column.kind != "number" or column.two_values:
            continue
        sample = column.read(table.values[at][rows])
        nonzero = np.sort(sample[np.isfinite(sample) & (sample != 0)])
        if len(nonzero) >= 4 * LEAST_TAIL_ROWS:
            tail = max(int(TAIL * len(nonzero)), LEAST_TAIL_ROWS)
            ends = _rounded_outwards(nonzero.item(tail), nonzero.item(-1 - tail))
            columns[at] = replace(column, usual_range=ends, has_zeros=not sample.all())
    return replace(table, columns=tuple(columns))


def _rounded_outwards(low: float, high: float) -> tuple[float, float] | None:
    """Round to the first digit of the range's width or, for an end that is smaller, of that end."""
    width = high - low or abs(low)
    if not 1e-300 < min(abs(low), abs(high), width) <= max(-low, high) < 1e300:
        return None

    def down(end: float) -> float:
        exponent = math.floor(math.log10(min(width, abs(end))))
        return float(f"{math.floor(round(end / 10.0**exponent, 9))}e{exponent}")

    return down(low), -down(-high)


class RangeCheck:
    """Warns if most of a batch's values in a column lie far outside its `usual_range`."""

    def __init__(self, column: Column) -> None:
        assert column.usual_range is not None
        self._column, (low, high) = column, column.usual_range
        reach = FAR * (high - low or abs(low))
        # Values of one sign are also far off if they are too small by this factor.
        self._low = max(low - reach, low / FAR) if low > 0 else low - reach
        self._high = min(high + reach, high / FAR) if high < 0 else high + reach

    def check(self, values: Floats) -> None:
        """Look at a batch of at least `LEAST_BATCH` rows."""
        # Two ordinary values clear nearly every batch, in a tenth of the time that NumPy takes.
        third, low, high = len(values) // 3, self._low, self._high
        one, other = values.item(third), values.item(2 * third)
        if one and other and low <= one <= high and low <= other <= high:
            return
        column = self._column
        sample = column.read(values[spread_rows(len(values), SAMPLE_ROWS)].astype(float))
        sample = sample[np.isfinite(sample) & ((sample != 0) | (not column.has_zeros))]
        far = sample[(sample < low) | (sample > high)]
        if len(sample) >= LEAST_BATCH and len(far) > len(sample) / 2:
            usual = " to ".join(f"{end:,.15g}" for end in column.usual_range or ())
            topic = (
                f"column {column.name!r} was usually {usual} in training, so check its unit: "
                "most of its values now lie far outside that"
            )
            warn(RulemillWarning(topic, f"{np.sort(far)[len(far) // 2]:,.6g}"))
